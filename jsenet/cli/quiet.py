"""Starts TensorFlow without its notices."""

import importlib
import os
import sys


def start_tensorflow() -> None:
    """Its libraries write to the standard error as they load, before any log level applies."""
    sys.stderr.flush()
    saved = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), 2)
        importlib.import_module("tensorflow")
    finally:
        os.dup2(saved, 2)
        os.close(saved)
