import json

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jsenet import ops
from jsenet.benchmark import cases, inputs, peers
from jsenet.benchmark.labelling import labelling
from tests.support import SHARED, needs_shared, read_ply


@pytest.fixture(scope="module")
def batch():
    return inputs.generate_batch()


@pytest.mark.slow
def test_the_json_has_the_headline_figures(cli, tmp_path):
    options = ["--only", "forward/native/1$", "--width", 2, "--json", tmp_path / "speed.json"]
    assert "forward/native/1" in cli("benchmark", *options).out
    figures = json.loads((tmp_path / "speed.json").read_text())
    assert figures["forward_dense_ratio"] == figures["cases"]["forward/native/1"]["dense_ratio"] > 0
    assert (figures["step_dense_ratio"], figures["step_peak_mib"]) == (None, None)


@pytest.mark.parametrize("peer", ["cKDTree", "scikit-learn"])
def test_the_peers_build_the_same_pyramid(batch, peer):
    ours, theirs = (cases.prepare("pyramid", path, batch, 1, 64)() for path in ("native", peer))
    for a, b in zip(ours.points, theirs["points"], strict=True):
        assert_allclose(a, b, atol=1e-6)
    for name in ("neighbors", "pools", "upsamples"):
        for a, b in zip(getattr(ours, name), theirs[name], strict=True):
            assert np.mean(np.sort(a) == np.sort(b)) > 0.999  # They round ties in float64.


@pytest.mark.parametrize("op", inputs.LAYER_OPS)
def test_an_op_and_its_twin_do_the_same_work(batch, op):
    results = []
    for backend in "native", "tensorflow":
        keras.utils.set_random_seed(0)
        with ops.use_backend(backend):
            results.append(cases.prepare(op, backend, batch, 1, 4)())
    for ours, twin in zip(*results, strict=True):
        assert_allclose(ours, twin, atol=1e-4 * np.abs(twin).max())


def test_the_peer_finds_the_same_edges(batch):
    crop = inputs.with_crops(batch, 1)
    ours = cases.ops.edge_labels(crop["points"], crop["lengths"], crop["labels"], 0.05, 13)
    theirs = peers.ckdtree_edge_labels(crop["points"], crop["labels"], 0.05, 13)
    assert_array_equal(theirs, ours.edge_classes)


@needs_shared
def test_dense_time_is_counted_as_the_baselines_count_it():
    batch = inputs.read_batch(SHARED / "bench.npz")
    assert cases.dense_flops(inputs.with_crops(batch, 1), 64) // 10**8 == 152


@pytest.mark.slow
def test_the_labelling_case_goes_from_file_to_file(tmp_path):
    work = labelling("windows", 1, 2, tmp_path)
    (written,), (results,) = work.label(), work.one_pass()
    assert len(read_ply(written)["label"]) == work.points > len(results["edge_scores"]) > 10_000
