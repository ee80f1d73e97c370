"""Scores of classes and of edges."""
