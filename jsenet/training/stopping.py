"""Being asked to stop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def stop_requests() -> Iterator[list[int]]:
    """Collects Ctrl-C and SIGTERM, so that the loop can save first. A second one acts at once."""
    requests: list[int] = []

    def request(number: int, frame: object) -> None:
        requests.append(number)
        signal.signal(number, previous[number])

    is_main = threading.current_thread() is threading.main_thread()  # Only that one gets signals.
    previous = {
        int(n): signal.signal(n, request) for n in (signal.SIGINT, signal.SIGTERM) if is_main
    }
    try:
        yield requests
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
