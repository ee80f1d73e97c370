"""PS2-Net's crops: a fixed number of points from a column of a scene."""
