"""From raw files to batches: sources, tiles, crops and the stream."""
