import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import KDTree

from jsenet import ops
from jsenet.datasets.demo import generate_room
from jsenet.layers import BuildPyramid
from tests.support import batches, seeds, squared_distances

radii = st.sampled_from([0.05, 0.1, 0.3, 2.0])


def cloud_ids(lengths):
    return np.repeat(np.arange(len(lengths)), lengths)


def near(queries, query_lengths, supports, support_lengths, radius):
    squares = squared_distances(queries, supports)
    same_cloud = cloud_ids(query_lengths)[:, None] == cloud_ids(support_lengths)
    return np.where(same_cloud & (squares < np.float32(radius) ** 2), squares, np.inf)


@given(batch=batches(), size=radii, seed=seeds)
def test_grid_subsample_equals_brute_force(backend, batch, size, seed):
    points, lengths = batch
    labels = np.random.default_rng(seed).integers(-2, 3, len(points))
    cells = np.floor(points.astype(np.float64) / float(np.float32(size)))
    keys, voxels = np.unique(np.c_[cloud_ids(lengths), cells], axis=0, return_inverse=True)
    members = [voxels == voxel for voxel in range(len(keys))]

    grid = ops.grid_subsample(points, lengths, size)

    assert_array_equal(grid.voxels, voxels)
    assert_array_equal(grid.lengths, np.bincount(keys[:, 0].astype(int), minlength=len(lengths)))
    means = np.reshape([points[rows].mean(axis=0, dtype=np.float64) for rows in members], (-1, 3))
    assert_allclose(grid.points, means, atol=1e-7)
    assert_allclose(ops.voxel_mean(points, grid), means, atol=1e-5)
    majorities = [np.bincount(labels[rows] + 2).argmax() - 2 for rows in members]
    assert_array_equal(ops.voxel_majority(labels, grid), majorities)


@given(queries=batches(2), supports=batches(2), radius=radii, limit=st.sampled_from([1, 7, 400]))
def test_radius_neighbors_equals_brute_force(backend, queries, supports, radius, limit):
    squares = near(*queries, *supports, radius)
    squares = np.pad(squares, ((0, 0), (0, limit)), constant_values=np.inf)
    order = squares.argsort(axis=1, kind="stable")[:, :limit]
    expected = np.where(np.take_along_axis(squares, order, 1) < np.inf, order, len(supports[0]))

    assert_array_equal(ops.radius_neighbors(*queries, *supports, radius, limit), expected)


@given(queries=batches(2), supports=batches(2), k=st.sampled_from([1, 20, 400]))
def test_knn_equals_brute_force(backend, queries, supports, k):
    squares = np.pad(near(*queries, *supports, 99), ((0, 0), (0, k)), constant_values=np.inf)
    order = squares.argsort(axis=1, kind="stable")[:, :k]
    expected = np.where(np.take_along_axis(squares, order, 1) < np.inf, order, len(supports[0]))

    assert_array_equal(ops.knn(*queries, *supports, k), expected)


def test_knn_takes_the_first_of_a_heap_of_duplicates():
    points = np.zeros((200_000, 3), np.float32)
    assert (ops.knn(points, [len(points)], points, [len(points)], 3).numpy() == [0, 1, 2]).all()


def test_radius_neighbors_equals_scikit_learn(backend):
    points = np.random.default_rng(0).uniform(0, 1, (3000, 3)).astype(np.float32)
    expected, _ = KDTree(points).query_radius(points, 0.1, return_distance=True, sort_results=True)

    table = ops.radius_neighbors(points, [3000], points, [3000], 0.1, 40).numpy()

    assert [row[row < 3000].tolist() for row in table] == [row.tolist() for row in expected]


@given(batch=batches(), radius=radii, seed=seeds, mixed=st.booleans())
def test_edge_labels_equals_brute_force(backend, batch, radius, seed, mixed):
    points, lengths = batch
    labels = np.random.default_rng(seed).integers(-2, 4, len(points))
    labels = labels if mixed else np.where(points[:, 0] > 0, 1, labels.clip(-1, 0))
    balls = [set(labels[row < np.inf]) - {-1} for row in near(*batch, *batch, radius)]
    is_edge = [own != -1 and len(ball) > 1 for own, ball in zip(labels, balls, strict=True)]
    classes = [[e and k in ball for k in range(4)] for e, ball in zip(is_edge, balls, strict=True)]

    edges = ops.edge_labels(points, lengths, labels, radius, 4)

    assert_array_equal(edges.is_edge, is_edge)
    assert_array_equal(edges.edge_classes, np.reshape(classes, (-1, 4)))


@given(batch=batches(1), seed=seeds)
def test_mesh_samples_equal_their_twin(batch, seed):
    vertices = batch[0]
    triangles = np.random.default_rng(seed).integers(0, len(vertices) or 1, (len(vertices), 3))
    triangles = triangles[[len(np.unique(vertices[t], axis=0)) == 3 for t in triangles]][:20]
    with ops.use_backend("tensorflow"):
        expected = ops.sample_mesh(vertices, triangles.reshape(-1, 3), 0.0713)
    actual = ops.sample_mesh(vertices, triangles.reshape(-1, 3), 0.0713)
    assert_allclose(actual.points, expected.points, atol=1e-7)
    assert_array_equal(actual.corners, expected.corners)


def test_mesh_samples_cover_a_triangle_evenly_and_know_their_corner(backend):
    vertices = np.array([[9, 9, 9], [0, 0, 1], [2, 0, 1], [0, 1, 1]], np.float32)
    points, corners = map(np.array, ops.sample_mesh(vertices, [[1, 2, 3]], 1 / 64))
    assert len(points) == 64**2
    assert (points[:, 2] == 1).all()
    assert (points[:, 0] / 2 + points[:, 1] <= 1).all()
    assert_array_equal(corners, KDTree(vertices).query(points)[1][:, 0])
    probes = np.random.default_rng(0).dirichlet([1, 1, 1], 2000) @ vertices[1:]
    assert KDTree(points).query(probes)[0].max() < 1.5 / 64
    with pytest.raises(tf.errors.InvalidArgumentError):
        ops.sample_mesh(vertices, [[1, 2, 4]], 0.1)
    with pytest.raises(tf.errors.InvalidArgumentError, match="under 5e8 samples"):
        ops.sample_mesh(vertices, [[1, 2, 3]], 1e-6)


def test_traced_pyramids_are_equal_on_whole_millimetres():
    points = generate_room(0, density=100).points.round(2).astype(np.float32)
    signature = [tf.TensorSpec((None, 3)), tf.TensorSpec((None,), tf.int32)]
    pyramids = []
    for backend in ("native", "tensorflow"):
        with ops.use_backend(backend):
            build = tf.function(BuildPyramid(0.06, [9, 20, 20, 20, 20]).call, signature)
            pyramids.append(tf.nest.flatten(build(points, [5000, len(points) - 5000])))
    for native, twin in zip(*pyramids, strict=True):
        assert_array_equal(native, twin)


def test_shapes_are_known_in_a_graph(backend):
    @tf.function(input_signature=[tf.TensorSpec((None, 3)), tf.TensorSpec((None,), tf.int32)])
    def graph(points, lengths):
        grid = ops.grid_subsample(points, lengths, 0.1)
        table = ops.radius_neighbors(points, lengths, points, lengths, 0.1, 7)
        return grid.points, table, ops.edge_labels(points, lengths, grid.voxels, 0.1, 5)[0]

    outputs = graph.get_concrete_function().structured_outputs
    assert [output.shape.as_list() for output in outputs] == [[None, 3], [None, 7], [None, 5]]


@pytest.mark.parametrize(
    ("points", "lengths", "size", "message"),
    [
        ([[0, 0, 0]], [2], 0.1, "add up"),
        ([[0, 0, 0]], [2, -1], 0.1, "negative"),
        ([[0, 0, 0]], [2**31 - 1, 2**31 - 1, 3], 0.1, "add up"),
        ([[0, np.nan, 0]], [1], 0.1, "finite"),
        ([[0, 0, 0], [1e30, 0, 0]], [2], 0.1, "too many cells"),
        ([[0, 0, 0]], [1], 0.0, "positive"),
        ([[0, 0, 0]], [1], np.inf, "positive"),
    ],
)
def test_bad_values_are_refused(backend, points, lengths, size, message):
    batch = np.array(points, np.float32), lengths
    for call in (
        lambda: ops.grid_subsample(*batch, size),
        lambda: ops.radius_neighbors(*batch, *batch, size, 3),
        lambda: ops.edge_labels(*batch, [0] * len(points), size, 2),
    ):
        with pytest.raises(tf.errors.InvalidArgumentError, match=message):
            call()


def test_bad_arguments_are_named(backend):
    points = np.zeros((2, 3), np.float32)
    with pytest.raises(ValueError, match=r"supports must have shape \(N, 3\), not \(2, 2\)"):
        ops.radius_neighbors(points, [2], points[:, :2], [2], 0.1, 3)
    with pytest.raises(ValueError, match=r"labels must have shape \(2\)"):
        ops.edge_labels(points, [2], [0], 0.1, 3)
    with pytest.raises(tf.errors.InvalidArgumentError, match="labels must lie"):
        ops.edge_labels(points, [2], [0, 3], 0.1, 3)
    with pytest.raises(ValueError, match=r"support_lengths must have shape \(1\)"):
        ops.radius_neighbors(points, [2], points, [1, 1], 0.1, 3)
