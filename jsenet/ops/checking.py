"""Runs a check of the GPU in a process of its own, as a fault leaves a process without its GPU."""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import tensorflow as tf

from jsenet.utils import files


class Outcome(NamedTuple):
    passed: list[str]  # the words that the check printed
    problem: str  # its last line of errors
    stalled: bool


def run_check(module: str, arguments: list[str], seconds: float) -> Outcome:
    """Runs `python -m module`, and ends it if it takes more than the `seconds`."""
    command = [sys.executable, "-m", module, *arguments]
    try:
        result = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=seconds
        )
    except subprocess.TimeoutExpired:
        return Outcome([], f"the check did not end in {seconds:g} seconds", stalled=True)
    problem = result.stderr.strip().rpartition("\n")[2] or f"status {result.returncode}"
    return Outcome(result.stdout.split(), problem, stalled=False)


def machine_key() -> str:
    """A key under which to remember an outcome. It changes with TensorFlow, cards and driver."""
    cards = tf.config.get_visible_devices("GPU")
    kinds = sorted({str(tf.config.experimental.get_device_details(card)) for card in cards})
    driver = Path("/proc/driver/nvidia/version")
    driver_version = driver.read_text() if driver.exists() else None
    return files.fingerprint([tf.__version__, tf.__git_version__, kinds, driver_version])
