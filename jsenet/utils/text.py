"""Keeps users' text from acting as anything but text."""

import re


def printable(text: str) -> str:
    """Users' text with line breaks and terminal codes spelled out."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def as_text(cell: str) -> str:
    """A spreadsheet takes it for no formula."""
    return re.sub(r"^[=+\-@\t\r]", r"'\g<0>", cell)
