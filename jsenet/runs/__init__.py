"""What is stored of a model: its record, its checkpoints, and an export's assets."""
