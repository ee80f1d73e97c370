"""A user's own folder of point cloud files, or a single scan with its clicks."""
