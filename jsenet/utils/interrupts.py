"""Keeps Ctrl-C from being lost in a library."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


@contextmanager
def interruptible() -> Iterator[None]:
    """A block in which Ctrl-C was pressed ends in `KeyboardInterrupt`, whatever its code does.

    lazrs and pandas report an interrupt as an error of the file, and trimesh swallows it.
    """
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(previous):
        yield  # Python raises no KeyboardInterrupt here.
        return
    was_interrupted = False

    def note_interrupt(number: int, frame: FrameType | None) -> None:
        nonlocal was_interrupted
        try:
            previous(number, frame)
        except KeyboardInterrupt:
            was_interrupted = True
            raise

    signal.signal(signal.SIGINT, note_interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
        if was_interrupted:
            raise KeyboardInterrupt from None
