"""Scans on disk, cut into tiles: their points, and the grid that the network sees."""
