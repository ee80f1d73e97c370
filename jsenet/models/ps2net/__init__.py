"""PS2-Net (Zhao et al., ICPR 2020)."""
