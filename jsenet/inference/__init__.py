"""Using a trained model: voting, projecting and scoring."""
