"""JSENet's crops: spheres of the grid."""
