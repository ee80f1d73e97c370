"""Speed and memory on this machine, beside the twins and outside peers."""
