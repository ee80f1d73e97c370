"""Starts TensorFlow without its notices."""

import gc
import importlib
import os
import sys


def start_tensorflow() -> None:
    """Its libraries write to the standard error as they load, before any log level applies."""
    if "tensorflow" in sys.modules:
        return
    sys.stderr.flush()
    saved = os.dup(2)
    gc.disable()  # It would go through TensorFlow's million objects many times, to free nothing.
    try:
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), 2)
        importlib.import_module("jsenet.ops.gpu")
        has_gpu = bool(importlib.import_module("tensorflow").config.get_visible_devices("GPU"))
    finally:
        os.dup2(saved, 2)
        os.close(saved)
        gc.freeze()
        gc.enable()
    if has_gpu:
        # A card in exclusive mode serves one process. So the checks have to come first.
        importlib.import_module("jsenet.ops").backend()
