"""Tells our own faults from bad input, and keeps their tracebacks."""

import platform
import tempfile
import traceback

import jsenet
from jsenet.utils.errors import InputError


class BugError(RuntimeError):
    """A fault in jsenet itself. The message is one line, which says where the traceback is."""


def explain(error: Exception) -> str:
    """One line on any error. For a bug, it names a new file that holds the traceback."""
    if isinstance(error, InputError | BugError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else str(error)
    if is_out_of_memory(error):
        return "there is not enough memory"
    cause = f"{type(error).__name__}: {error}".splitlines()[0]
    return f"this is a bug in jsenet ({cause}). Please report it with {_save_traceback(error)}"


def is_out_of_memory(error: Exception) -> bool:
    # TensorFlow's error goes by its name, as importing it takes seconds.
    return isinstance(error, MemoryError) or type(error).__name__ == "ResourceExhaustedError"


def _save_traceback(error: Exception) -> str:
    """The path of the new file. It is not in the cache, which may be what is broken."""
    versions = f"jsenet {jsenet.__version__}, Python {platform.python_version()}"
    with tempfile.NamedTemporaryFile(
        "w", encoding="utf-8", errors="replace", prefix="jsenet-bug-", suffix=".txt", delete=False
    ) as file:
        print(f"{versions}, {platform.platform()}", file=file)
        traceback.print_exception(error, file=file)
    return file.name
