"""Using a trained model: voting, labelling files and exporting."""
