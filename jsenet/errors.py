"""The error that users can act on."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A file, setting or argument is unusable. The message is one line that says which and why."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest known one, or else all of them."""
    choices = list(known)
    nearest = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(choices)}"
