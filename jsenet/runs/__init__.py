"""What is stored of a model: its record, its checkpoints, an export's assets, what ships."""
