"""Batches through `tf.data`, read and augmented while the network works."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import tensorflow as tf

from jsenet.data.crops import Cover, CropPlan
from jsenet.data.fields import FIELDS
from jsenet.data.randomness import Purpose, generator
from jsenet.data.tiles import Fields

NumberedBatch = tuple[int, Sequence[CropPlan]]  # The number seeds the augmentation.


def batch_signature(cropper: Cover) -> dict[str, tf.TensorSpec]:
    """What `Cover.batch` gives, for any number of points and clouds."""
    return {
        "points": tf.TensorSpec((None, 3), tf.float32),
        "features": tf.TensorSpec((None, cropper.config.feature_count), tf.float32),
        "lengths": tf.TensorSpec((None,), tf.int32),
        **{
            name: tf.TensorSpec((None, *field.shape_with(cropper.sizes)), field.batch_dtype)
            for name, field in FIELDS.items()
            if name in cropper.field_names and field.batch_dtype is not None
        },
        "index": tf.TensorSpec((None,), tf.int64),
        "weight": tf.TensorSpec((None,), tf.float32),
        "seed": tf.TensorSpec((2,), tf.int64),
    }


def stream(
    cropper: Cover, planned: Callable[[], Iterable[NumberedBatch]], purpose: Purpose
) -> tf.data.Dataset:
    """The batches that are `planned`, in their order."""

    def batches() -> Iterator[Fields]:
        for number, plans in planned():
            yield cropper.batch(plans, generator(cropper.config.seed, purpose, number))

    signature = batch_signature(cropper)
    return tf.data.Dataset.from_generator(batches, output_signature=signature).prefetch(2)
