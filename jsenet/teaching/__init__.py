"""From a few labelled points to a class for every point."""
