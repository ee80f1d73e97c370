"""JSENet (Hu et al., ECCV 2020)."""
