"""Cells, normals and colours of points, in TensorFlow ops, so that exports can hold them."""
