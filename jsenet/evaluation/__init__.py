"""Testing a model on a split of a dataset."""
