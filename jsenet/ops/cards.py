"""Whether TensorFlow's own ops work on the cards that it sees.

It lists a card even if its wheel has no code for it, as for NVIDIA's RTX 50 series. Ops then fail,
or wait for half an hour while the driver compiles them.
"""

import functools
import json
import logging

import tensorflow as tf

from jsenet.ops import checking
from jsenet.utils import cache, files

_log = logging.getLogger(__name__)

_CHECK_SECONDS = 300


def _problem_with(devices: list[str]) -> str | None:
    """Why TensorFlow cannot compute on these devices, if it cannot.

    A success is remembered, and so is a stall. An error is not, since the card may just be busy.
    """
    record = cache.default_folder() / "ops" / f"cards-{checking.machine_key()}.json"
    if not record.exists():
        outcome = checking.run_check("jsenet.ops.card_check", devices, _CHECK_SECONDS)
        works = set(devices) <= set(outcome.passed)
        if not works and not outcome.stalled:
            return outcome.problem
        cache.writable_folder("ops")
        files.write_json(record, None if works else outcome.problem)
    stall = json.loads(record.read_bytes())
    return f"{stall}; to check again, delete {record}" if stall else None


@functools.cache
def hide_unless_working() -> bool:
    """Hides the GPUs from TensorFlow if its own ops fail on them. Returns whether it did."""
    cards = tf.config.get_visible_devices("GPU")
    if not cards:
        return False
    problem = _problem_with([card.name.removeprefix("/physical_device:") for card in cards])
    if not problem:
        return False
    failure = (
        f"TensorFlow {tf.__version__} cannot compute on this GPU ({problem}). "
        "The card may be busy, or newer than this build of TensorFlow"
    )
    try:
        tf.config.set_visible_devices([], "GPU")
    except RuntimeError:  # TensorFlow has run an op, and its devices are fixed.
        _log.warning("%s. To use the CPU, start again with CUDA_VISIBLE_DEVICES=-1", failure)
        return False
    _log.warning("%s. Using the CPU", failure)
    return True
