"""What a file does not say, and its points show: which way is up, and whether it is in metres."""
