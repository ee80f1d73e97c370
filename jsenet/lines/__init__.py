"""From edges on a grid to polylines: edge points, their skeleton, and its straight pieces.

Inside this package, lengths are in voxels.
"""
