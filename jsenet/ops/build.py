"""Compiles `tf_ops` against the TensorFlow that is running, once."""

import logging
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tensorflow as tf

from jsenet import files

_log = logging.getLogger(__name__)

# An installed package holds the sources; in a checkout they lie beside it.
_PACKAGE = Path(__file__).resolve().parents[1]
SOURCES = _PACKAGE / "tf_ops" if (_PACKAGE / "tf_ops").is_dir() else _PACKAGE.parent / "tf_ops"

_COMMON_FLAGS = ["-fPIC", "-fvisibility=hidden", "-fvisibility-inlines-hidden", "-DNDEBUG"]
_THIS_PROCESSOR = "-march=native" if platform.machine() == "x86_64" else "-mcpu=native"
_KERNEL_FLAGS = ["-std=c++17", "-O3", _THIS_PROCESSOR, "-fno-math-errno", "-Wno-psabi"]


class BuildError(Exception):
    """The native ops cannot be compiled here."""


def _flags_by_folder() -> dict[str, list[str]]:
    return {
        "wrappers": [*tf.sysconfig.get_compile_flags(), "-O1", "-w"],
        # Fused multiply-adds would round distances otherwise than the twins, and so reorder ties.
        "kernels/geometry": [*_KERNEL_FLAGS, "-ffp-contract=off"],
        "kernels/layers": [*_KERNEL_FLAGS, "-ffp-contract=fast"],
    }


def _compile(*arguments: str | Path) -> str:
    """Runs the compiler and returns what it printed."""
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    if not shutil.which(compiler[0]):
        raise BuildError(f"there is no C++ compiler '{compiler[0]}' (install g++, or set CXX)")
    command = [*compiler, *map(str, arguments)]
    result = subprocess.run(command, input="", capture_output=True, text=True, errors="replace")
    if result.returncode:
        errors = [line for line in result.stderr.splitlines() if "error" in line]
        raise BuildError(f"{compiler[0]} failed: {errors[0] if errors else result.stderr.strip()}")
    return result.stdout


def _cache_key() -> str:
    # The predefined macros name the compiler's version and this processor's instruction sets, so
    # machines that share a cache never load code that they cannot run.
    macros = sorted(_compile(*_KERNEL_FLAGS, "-dM", "-E", "-x", "c++", "-").splitlines())
    sources = [path.read_text(encoding="utf-8") for path in sorted(SOURCES.rglob("*.[ch]*"))]
    flags = [
        [flag for flag in flags if not flag.startswith("-I")]
        for flags in _flags_by_folder().values()
    ]
    tensorflow = [tf.__version__, tf.__git_version__, dict(tf.sysconfig.get_build_info())]
    return files.fingerprint([tensorflow, _COMMON_FLAGS, flags, macros, sources])


def _build(library: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = {}
        for folder, flags in _flags_by_folder().items():
            for source in sorted((SOURCES / folder).glob("*.cc")):
                target = Path(scratch, f"{source.stem}.o")
                jobs[target] = pool.submit(
                    _compile, *_COMMON_FLAGS, *flags, f"-I{SOURCES}", "-c", source, "-o", target
                )
        for job in jobs.values():
            job.result()
        link_flags = tf.sysconfig.get_link_flags()
        if sys.platform == "darwin":
            link_flags += ["-undefined", "dynamic_lookup"]
        with files.atomic(library) as partial:
            _compile("-shared", *jobs, *link_flags, "-o", partial)


def library_path() -> Path:
    """The shared library of the ops, built first if the cache lacks it."""
    library = files.default_cache_dir() / "ops" / _cache_key() / "jsenet_ops.so"
    if not library.exists():
        with files.locked(library.parent):
            if not library.exists():
                _log.info("Compiling the native ops. This happens once and takes about a minute.")
                _build(library)
    return library
