"""All that can be checked of the CUDA kernels without a GPU."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tensorflow as tf
from tensorflow.python.framework import kernels

from jsenet import ops
from jsenet.ops import build, checking, dispatch, gpu, native, self_check, twin_features
from tests.ops.gpu_graphs import ON_THE_HOST

needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="there is no nvcc")


def make(*arguments):
    result = subprocess.run(
        ["make", "-C", build.SOURCES, *arguments], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.slow
def test_the_gpu_threads_equal_the_cpu_kernels_on_the_host_under_the_sanitizers(tmp_path):
    """The CPU kernels get the width of vectors that the other tests do not run."""
    has_avx512 = "__AVX512F__" in build._run(recipe := build._cpu_recipe(), *recipe.identity)
    lanes = 8 if has_avx512 else 16
    assert "100 small cases agree" in make(f"BUILD={tmp_path}", f"LANES={lanes}", "host")


@needs_nvcc
def test_nvcc_builds_the_parts_that_only_the_standalone_check_has(tmp_path):
    objects = [tmp_path / "gpu" / "check" / f"{name}.cu.o" for name in ("dense", "on_gpu")]
    make(f"BUILD={tmp_path}", "ARCH=sm_90", *objects)
    assert all(path.stat().st_size for path in objects)


@needs_nvcc
@pytest.mark.slow
def test_the_kernels_link_with_their_wrappers_and_are_registered():
    native.library()
    nvcc = build.nvcc_candidates()[0]
    tf.load_op_library(library := str(build.gpu_library_path(nvcc, [(9, 0)])))
    dynamic = subprocess.check_output(["nm", "--dynamic", library], text=True)
    assert not re.findall(r" _*cuda[A-Z]\w+", dynamic)  # None binds to TensorFlow's runtime.
    for op, names in ON_THE_HOST.items():
        registered = kernels.get_registered_kernels_for_op(f"Jsenet{op}").kernel
        assert {k.device_type: k.host_memory_arg for k in registered} == {"CPU": [], "GPU": names}


def test_the_check_on_first_use_finds_wrong_results_gradients_and_errors(monkeypatch, capsys):
    assert tuple(self_check.passing_ops("CPU:0")) == gpu.OPS
    knn, pool = native.knn, native.neighbor_max
    monkeypatch.setattr(native, "knn", lambda *a: knn(*a)[:, ::-1])
    monkeypatch.setattr(
        native, "neighbor_max", lambda *a: 2 * pool(*a) - tf.stop_gradient(pool(*a))
    )
    monkeypatch.setattr(native, "upsample", lambda x, table: pool(x, -table))
    failing = set(gpu.OPS) - set(self_check.passing_ops("CPU:0"))
    assert failing == {"knn", "neighbor_max", "upsample"}
    assert "knn differs from its twin" in capsys.readouterr().err


@pytest.fixture
def pretended_gpu(monkeypatch, tmp_path):
    """A card that is not there. The CPU's library stands in for its own."""
    assert ops.backend() == "native"
    library = tmp_path / "library.so"
    library.symlink_to(build.library_path())
    monkeypatch.setattr(gpu, "is_visible", lambda: True)
    monkeypatch.setattr(gpu, "visible_cards", lambda: [("pretended", (9, 0))])
    monkeypatch.setattr(gpu, "trusted_ops", gpu.trusted_ops.__wrapped__)
    monkeypatch.setenv("NVCC", sys.executable)  # Any program does, as it is not run.
    monkeypatch.setattr(build, "gpu_library_path", lambda nvcc, capabilities: library)
    monkeypatch.setattr(tf, "load_op_library", lambda path: None)


def pretend_checks(monkeypatch, *passing):
    """The next checks pass these sets of ops in turn, and a further check is an error."""
    outcomes = [checking.Outcome(list(names), "it differs", False) for names in passing]
    monkeypatch.setattr(checking, "run_check", lambda *_: outcomes.pop(0))


def test_nothing_is_trusted_on_a_gpu_that_does_not_work(pretended_gpu, caplog):
    assert not gpu.trusted_ops()
    assert "No CUDA kernel for grid_subsample, radius_neighbors" in caplog.text


def test_without_nvcc_the_log_says_so(pretended_gpu, monkeypatch, caplog):
    monkeypatch.setenv("NVCC", "no-such-nvcc")
    assert dispatch.features("kpconv") is twin_features.kpconv
    assert "there is no nvcc" in caplog.text


def test_only_a_failing_kernel_gives_way_and_the_check_is_remembered(
    pretended_gpu, monkeypatch, caplog
):
    pretend_checks(monkeypatch, set(gpu.OPS) - {"neighbor_max"})
    assert dispatch.features("kpconv") is native.kpconv_with_stock_products
    assert dispatch.features("neighbor_max") is twin_features.neighbor_max
    with ops.on_cpu():
        assert dispatch.features("neighbor_max") is native.neighbor_max
    pretend_checks(monkeypatch, gpu.OPS)
    assert "neighbor_max" not in gpu.trusted_ops()
    Path(re.search(r"to check again, delete (.+)\)", caplog.text)[1]).unlink()
    assert gpu.trusted_ops() == set(gpu.OPS)
    pretend_checks(monkeypatch)
    assert gpu.trusted_ops() == set(gpu.OPS)


def test_a_check_of_the_kernels_that_stalls_is_remembered(pretended_gpu, monkeypatch, caplog):
    monkeypatch.setattr(gpu, "_CHECK_SECONDS", 0.01)
    assert not gpu.trusted_ops()
    caplog.clear()
    pretend_checks(monkeypatch)
    assert not gpu.trusted_ops()
    assert "did not end in 0.01 seconds (to check again, delete" in caplog.text


@pytest.fixture
def compilers(monkeypatch, tmp_path):
    """The only nvccs: two on the path, a toolkit's, and pip's."""
    folders = [tmp_path / name for name in ("first", "second", "toolkit", "nvidia/cu13/bin")]
    for folder in folders:
        folder.mkdir(parents=True)
        (folder / "nvcc").touch(0o755)
    monkeypatch.delenv("NVCC", raising=False)
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, [*folders[:2], folders[0]])))
    monkeypatch.setattr(build, "_CUDA_BIN", str(folders[2]))
    return [str(folder / "nvcc") for folder in folders]


def test_every_nvcc_is_found_once_unless_one_is_named(compilers, monkeypatch, tmp_path):
    assert build.nvcc_candidates() == compilers
    assert f"-L{tmp_path}/nvidia/cu13/lib" in build._gpu_recipe(compilers[3], [(9, 0)]).link_flags
    monkeypatch.setenv("NVCC", compilers[1])
    assert build.nvcc_candidates() == [compilers[1]]


@pytest.mark.parametrize(
    ("checks", "chosen"),
    [([["knn"], gpu.OPS], "toolkit"), ([["knn", "kpconv"], ["knn"], []], "second")],
)
def test_each_nvcc_is_tried_until_one_passes(
    checks, chosen, pretended_gpu, compilers, monkeypatch, caplog
):
    def library_from(nvcc, capabilities):
        if nvcc == compilers[0]:
            raise build.BuildError("it is too old")
        return Path(nvcc).with_name("library.so")

    loaded = []
    monkeypatch.setattr(build, "gpu_library_path", library_from)
    monkeypatch.setattr(tf, "load_op_library", loaded.append)
    pretend_checks(monkeypatch, *checks)
    trusted = gpu.trusted_ops()
    assert trusted == set(max(checks, key=len))
    assert [Path(library).parent.name for library in loaded] == [chosen]
    assert ("it is too old" in caplog.text) == (trusted != set(gpu.OPS))


def test_a_card_that_tensorflow_does_not_see_is_named(monkeypatch, tmp_path, caplog):
    (tmp_path / "nvidia0").touch()
    monkeypatch.setattr(gpu, "_DEVICES", tmp_path)
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda _: [])
    for chosen in "", "0":
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", chosen)
        gpu.say_where_training_runs()
        assert ("tensorflow[and-cuda]" in caplog.text) == bool(chosen)
