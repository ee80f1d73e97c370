"""Training, and importing what the original trained."""
