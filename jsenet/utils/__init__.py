"""Plumbing that knows nothing of point clouds."""
