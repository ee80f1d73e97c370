"""Progress bars."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


class _Bar(tqdm):
    def display(self, msg: str | None = None, pos: int | None = None) -> Any:
        """A message above the bar would have tqdm draw it before its delay, and leave it there."""
        return self.format_dict["elapsed"] >= self.delay and super().display(msg, pos)


def progress(items: Iterable[Any] | None, title: str, unit: str = "", **options: Any) -> tqdm:
    """A bar with the time left, and with counts if they have a `unit`.

    When the output goes to a log, the bar is redrawn only now and then.
    """
    interval = 0.2 if sys.stderr.isatty() else 30
    return _Bar(
        items,
        desc=title,
        unit=unit,
        mininterval=interval,
        maxinterval=60,
        bar_format=None if unit else "{l_bar}{bar}| [{elapsed}<{remaining}]",
        smoothing=0.05,
        dynamic_ncols=True,
        **options,
    )


def delayed_progress(items: Iterable[Any] | None, title: str, **options: Any) -> tqdm:
    """A bar for work that is often quick: it appears only after some seconds, and then goes."""
    return progress(items, title, delay=3, leave=False, **options)
