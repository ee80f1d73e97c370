import os
import shutil
import subprocess
import sys

import pytest
import tensorflow as tf

from jsenet import ops
from jsenet.ops import build
from tests.support import ROOT


def test_native_is_the_default():
    assert ops.backend() == "native"
    with ops.use_backend("tensorflow"):
        assert ops.backend() == "tensorflow"
    assert ops.backend() == "native"


def test_without_a_compiler_the_twins_run_and_the_log_says_why(tmp_path):
    code = "from jsenet import ops; print(ops.backend(), ops.upsample([[7.0]], [[0]]).numpy())"
    env = {**os.environ, "CXX": "no-such-compiler", "JSENET_BACKEND": ""}
    result = subprocess.run(
        [sys.executable, "-c", code], env=env, cwd=ROOT, capture_output=True, text=True, check=True
    )
    assert result.stdout == "tensorflow [[7.]]\n"
    assert result.stderr.count("install g++") == 1


def test_windows_does_not_try_to_build(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(build.BuildError, match="not built on Windows"):
        build.library_path()


def test_the_cache_key_follows_sources_tensorflow_and_instruction_sets(tmp_path, monkeypatch):
    keys = [build._cache_key(build._cpu_recipe())]
    monkeypatch.setattr(build, "SOURCES", shutil.copytree(build.SOURCES, tmp_path / "tf_ops"))
    assert build._cache_key(build._cpu_recipe()) == keys[0]
    (build.SOURCES / "kernels" / "simd.h").write_text("// changed")
    keys.append(build._cache_key(build._cpu_recipe()))
    monkeypatch.setattr(tf, "__version__", "9.9")
    keys.append(build._cache_key(build._cpu_recipe()))
    monkeypatch.setenv("CXX", "c++ -D__ANOTHER_INSTRUCTION_SET__")
    keys.append(build._cache_key(build._cpu_recipe()))
    assert len(set(keys)) == 4


def test_a_failed_build_gives_the_compilers_error_and_leaves_no_library(tmp_path, monkeypatch):
    (tmp_path / "wrappers").mkdir()
    (tmp_path / "wrappers" / "broken_ops.cc").write_text("#error on purpose")
    monkeypatch.setattr(build, "SOURCES", tmp_path)
    monkeypatch.setenv("JSENET_CACHE_DIR", str(tmp_path / "cache"))
    with pytest.raises(build.BuildError, match="on purpose"):
        build.library_path()
    assert not list(tmp_path.rglob("*.so"))

    built = []
    monkeypatch.setattr(build, "_build", lambda _, library: built.append(library.touch()))
    with pytest.raises(build.BuildError, match=r"on purpose.*to try again, delete"):
        build.library_path()
    assert not built
    next(tmp_path.rglob("failed.txt")).unlink()
    assert build.library_path().exists()
