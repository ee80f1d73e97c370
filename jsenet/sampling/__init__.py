"""From tiles to batches: spheres, windows, augmentation and `tf.data`."""
