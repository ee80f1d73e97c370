"""Generated buildings, and scanners that cast rays in them. All lengths are in metres."""
