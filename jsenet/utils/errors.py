"""The error that users can act on."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from jsenet.utils.interrupts import interruptible


class InputError(ValueError):
    """A file, setting or argument is unusable. The message is one line that says which and why."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest known one, or else all of them."""
    choices = list(known)
    nearest = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(choices)}"


@contextmanager
def parsing(path: Path, kind: str) -> Iterator[None]:
    """Turns whatever a library raises on a damaged file into one line that names it."""
    try:
        with interruptible():
            yield
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except MemoryError:
        raise InputError(f"{path}: its header claims more points than fit in memory") from None
    except BaseException as error:  # A panic in Rust, as in lazrs, is no Exception.
        if isinstance(error, OSError) and error.filename:
            raise
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise InputError(f"{path}: damaged, cut short or not {kind} ({cause})") from None
