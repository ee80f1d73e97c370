import numpy as np
import tensorflow as tf
from numpy.testing import assert_array_equal

from jsenet import ops
from jsenet.ops.tracing import traced_after


def test_it_traces_once_for_each_backend_and_constant_and_gives_the_same():
    graphs = []

    @traced_after(2)
    def barycentres(points, size):
        if tf.inside_function():
            graphs.append((ops.backend(), size))
        return ops.grid_subsample(points, tf.shape(points)[:1], size).points

    rng = np.random.default_rng(0)
    for backend, size in [
        ("native", 0.2),
        *[("native", 0.5), ("native", 0.3), ("tensorflow", 0.3)] * 4,
    ]:
        points = tf.constant(rng.random((rng.integers(1, 99), 3), "f4"))
        with ops.use_backend(backend):
            expected = ops.grid_subsample(points, [len(points)], size).points
            assert_array_equal(barycentres(points, size), expected)
    assert graphs == [("native", 0.5), ("native", 0.3), ("tensorflow", 0.3)]
