"""Compiles `tf_ops` against the TensorFlow that is running, once."""

import itertools
import logging
import os
import platform
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import tensorflow as tf

from jsenet.utils import cache, files

_log = logging.getLogger(__name__)

# An installed package holds the sources; in a checkout they lie beside it.
_PACKAGE = Path(__file__).resolve().parents[1]
SOURCES = _PACKAGE / "tf_ops" if (_PACKAGE / "tf_ops").is_dir() else _PACKAGE.parent / "tf_ops"

_CUDA_BIN = "/usr/local/cuda/bin"
_COMMON_FLAGS = ["-fPIC", "-fvisibility=hidden", "-fvisibility-inlines-hidden", "-DNDEBUG"]
_THIS_PROCESSOR = "-march=native" if platform.machine() == "x86_64" else "-mcpu=native"
_KERNEL_FLAGS = ["-std=c++17", "-O3", _THIS_PROCESSOR, "-fno-math-errno", "-Wno-psabi"]


class BuildError(Exception):
    """The native ops cannot be compiled here."""


class _Recipe(NamedTuple):
    compiler: list[str]
    identity: list[str]  # The arguments on which the compiler says what code it would make.
    flags: dict[str, list[str]]  # for each pattern of sources
    link_flags: list[str]


def _cpu_recipe() -> _Recipe:
    if sys.platform == "win32":  # Its TensorFlow has MSVC's ABI, and these flags are GCC's.
        raise BuildError("the native ops are not built on Windows (they are in WSL)")
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    if not shutil.which(compiler[0]):
        raise BuildError(f"there is no C++ compiler '{compiler[0]}' (install g++, or set CXX)")
    extra = shlex.split(os.environ.get("JSENET_KERNEL_FLAGS", ""))  # as for `make sanitize`
    flags = {
        "wrappers/*_ops.cc": [*tf.sysconfig.get_compile_flags(), "-O1", "-w"],
        # Fused multiply-adds would round distances otherwise than the twins, and so reorder ties.
        "kernels/geometry/*.cc": [*_KERNEL_FLAGS, "-ffp-contract=off", *extra],
        "kernels/layers/*.cc": [*_KERNEL_FLAGS, "-ffp-contract=fast", *extra],
    }
    # The predefined macros name the compiler's version and this processor's instruction sets, so
    # machines that share a cache never load code that they cannot run.
    identity = [*_KERNEL_FLAGS, "-dM", "-E", "-x", "c++", "-"]
    lookup = ["-undefined", "dynamic_lookup"] if sys.platform == "darwin" else []
    return _Recipe([*compiler, *_COMMON_FLAGS], identity, flags, [*lookup, *extra])


def nvcc_candidates() -> list[str]:
    """Each nvcc, in the order to try them. The variable NVCC leaves only the one that it names.

    A toolkit that is installed on the machine comes before pip's, as it suits the driver.
    """
    name = os.environ.get("NVCC")
    from_pip = [str(Path(folder, "nvidia", "cu13", "bin")) for folder in sys.path]
    by_real_path: dict[Path, str] = {}
    for folder in [*os.get_exec_path(), _CUDA_BIN, *from_pip]:
        if nvcc := shutil.which(name or "nvcc", path=folder):
            by_real_path.setdefault(Path(nvcc).resolve(), nvcc)
    if not by_real_path:
        raise BuildError('there is no nvcc (pip install ".[cuda]", or set NVCC)')
    candidates = list(by_real_path.values())
    return candidates[:1] if name else candidates


def _gpu_recipe(nvcc: str, capabilities: Collection[tuple[int, int]]) -> _Recipe:
    cards = [f"-gencode=arch=compute_{a}{b},code=sm_{a}{b}" for a, b in sorted(set(capabilities))]
    flags = {
        "wrappers/gpu_kernels.cc": [
            *tf.sysconfig.get_compile_flags(),
            "-DGOOGLE_CUDA=1",
            "-O1",
            "-w",
        ],
        "kernels/gpu/*.cu": ["-std=c++17", "-O3", "--extended-lambda", "--expt-relaxed-constexpr"],
        "kernels/geometry/cells.cc": ["-std=c++17", "-O2"],
    }
    # TensorFlow exports the symbols of its own CUDA runtime, which may be of another version.
    # Named before it, nvcc's is linked in, and its symbols are hidden.
    compiler = [nvcc, f"-Xcompiler={','.join(_COMMON_FLAGS)}", *cards]
    libraries = Path(nvcc).parents[1] / "lib"  # The nvcc from pip does not look in its own.
    return _Recipe(compiler, ["--version"], flags, [f"-L{libraries}", "-lcudart_static"])


def _run(recipe: _Recipe, *arguments: str | Path) -> str:
    """Runs the compiler and returns what it printed."""
    command = [*recipe.compiler, *map(str, arguments)]
    result = subprocess.run(command, input="", capture_output=True, text=True, errors="replace")
    if result.returncode == -signal.SIGINT:
        raise KeyboardInterrupt
    if result.returncode:
        errors = [line for line in result.stderr.splitlines() if re.search("error|/ld: ", line)]
        raise BuildError(f"{command[0]} failed: {errors[0] if errors else result.stderr.strip()}")
    return result.stdout


def _cache_key(recipe: _Recipe) -> str:
    identity = sorted(_run(recipe, *recipe.identity).splitlines())
    paths = sorted(path for path in SOURCES.rglob("*") if path.suffix in (".h", ".cc", ".cu"))
    sources = [path.read_text(encoding="utf-8") for path in paths]
    every = itertools.chain(recipe.compiler, *recipe.flags.values(), recipe.link_flags)
    flags = [flag for flag in every if flag.startswith("-") and not flag.startswith("-I")]
    tensorflow = [tf.__version__, tf.__git_version__, dict(tf.sysconfig.get_build_info())]
    return files.fingerprint([tensorflow, flags, identity, sources])


def _build(recipe: _Recipe, library: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = {}
        for pattern, flags in recipe.flags.items():
            for source in sorted(SOURCES.glob(pattern)):
                target = Path(scratch, f"{source.stem}.o")
                jobs[target] = pool.submit(
                    _run, recipe, *flags, f"-I{SOURCES}", "-c", source, "-o", target
                )
        for job in jobs.values():
            job.result()
        link_flags = [*recipe.link_flags, *tf.sysconfig.get_link_flags()]
        with files.atomic(library) as partial:
            _run(recipe, "-shared", *jobs, *link_flags, "-o", partial)


def _library(recipe: _Recipe, title: str) -> Path:
    library = cache.default_folder() / "ops" / _cache_key(recipe) / "jsenet_ops.so"
    failure = library.with_name("failed.txt")
    if not library.exists():
        cache.writable_folder("ops")
        with files.locked(library.parent):
            if not (library.exists() or failure.exists()):
                _log.info("Compiling %s. This happens once and takes about a minute.", title)
                try:
                    _build(recipe, library)
                except BuildError as error:
                    files.write_text(failure, str(error))
    if not library.exists():
        raise BuildError(f"{failure.read_text(encoding='utf-8')} (to try again, delete {failure})")
    return library


def library_path() -> Path:
    """The shared library of the ops, built first if the cache lacks it."""
    return _library(_cpu_recipe(), "the native ops")


def gpu_library_path(nvcc: str, capabilities: Collection[tuple[int, int]]) -> Path:
    """The same for their GPU kernels, from this `nvcc`, for cards of these compute capabilities."""
    return _library(_gpu_recipe(nvcc, capabilities), "the CUDA kernels")
