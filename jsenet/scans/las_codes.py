"""The codes of LAS's classification, as ASPRS defines them in LAS 1.4."""

import re

FIRST_USER_CODE = 64  # The codes from here on are left to the user.

_NAMES = {
    1: ("unclassified", "unassigned", "other"),
    2: ("ground",),
    3: ("low vegetation",),
    4: ("medium vegetation",),
    5: ("high vegetation", "vegetation"),
    6: ("building",),
    7: ("low point", "low noise", "low point noise", "noise"),
    9: ("water",),
    10: ("rail", "railway"),
    11: ("road surface", "road"),
    13: ("wire guard", "wire guard shield", "guard wire", "shield wire"),
    14: ("wire conductor", "wire conductor phase", "conductor", "wire", "power line"),
    15: ("transmission tower", "pylon"),
    16: ("wire structure connector", "insulator"),
    17: ("bridge deck", "bridge"),
    18: ("high noise",),
    19: ("overhead structure",),
    20: ("ignored ground",),
    21: ("snow",),
    22: ("temporal exclusion",),
}


def _plain(name: str) -> str:
    """Without case, spaces, punctuation or a plural's s."""
    return re.sub(r"[\W_]+", "", name.lower()).removesuffix("s")


_CODES = {_plain(name): code for code, names in _NAMES.items() for name in names}


def standard_code(name: str) -> int | None:
    """The code of a class such as "water" or "Bridge deck", or None if ASPRS gives it none."""
    return _CODES.get(_plain(name))
