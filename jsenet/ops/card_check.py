"""Tries a few of TensorFlow's own ops on each device, and prints the names of those that work.

`jsenet.ops.cards` runs it, as `python -m jsenet.ops.card_check GPU:0 GPU:1`.
"""

import sys

import numpy as np
import tensorflow as tf


def _results_on(device: str) -> np.ndarray:
    """Of an op from each of the sources of TensorFlow's kernels: MLIR, cuBLAS, CUDA C++ and CUB."""
    with tf.device(device):
        numbers = tf.constant(np.arange(16, dtype=np.float32).reshape(4, 4))
        products = tf.matmul(numbers * numbers, numbers)
        return tf.reduce_sum(tf.gather(products, [3, 0]), axis=1).numpy()


def _try_stock_ops(device: str) -> None:
    """Prints the device's name if it agrees with the CPU, and otherwise an error."""
    try:
        results = _results_on(device)
    except tf.errors.OpError as error:
        print(" ".join(error.message.split()), file=sys.stderr)
        return
    if np.allclose(results, _results_on("CPU:0"), rtol=1e-2):
        print(device, flush=True)
    else:
        print("its results are wrong", file=sys.stderr)


if __name__ == "__main__":
    tf.config.set_soft_device_placement(False)  # A missing kernel must not pass as the CPU's.
    for name in sys.argv[1:]:
        _try_stock_ops(name)
