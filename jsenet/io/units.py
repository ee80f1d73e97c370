"""Units of length, and the names that people give them."""

import math
import re

# Metres per unit of x and y, and per unit of z.
Units = tuple[float, float]

METRES = {
    "m": 1.0,
    "cm": 0.01,
    "mm": 0.001,
    "km": 1000.0,
    "in": 0.0254,
    "ft": 0.3048,
    "us-ft": 1200 / 3937,
}
_SPELLINGS = {
    "m": r"m|met(er|re)s?",
    "cm": r"cm|centimet(er|re)s?",
    "mm": r"mm|millimet(er|re)s?",
    "km": r"km|kilomet(er|re)s?",
    "in": r"in|inch(es)?",
    "ft": r"(i|intl?|international)?(ft|foot|feet)",
    "us-ft": r"(us|s|uss|survey|ussurvey)(ft|foot|feet)|(ft|foot|feet)us",
}
DEGREES = re.compile(r"°|dd|(decimal )?deg(rees?)?", re.IGNORECASE)


def metres_per(unit: str) -> float | None:
    """For a name such as "mm", "Feet" or "US survey foot"; None for any other word."""
    plain = re.sub(r"[\W_]", "", unit.lower())
    return next((METRES[n] for n, spelt in _SPELLINGS.items() if re.fullmatch(spelt, plain)), None)


def same_length(a: float, b: float) -> bool:
    """The two feet differ by two parts in a million, and are told apart."""
    return math.isclose(a, b, rel_tol=1e-7)


def name_of(metres: float) -> str:
    """A unit's short name, or else its length, as in "0.201168 m"."""
    return next((n for n, length in METRES.items() if same_length(length, metres)), f"{metres!r} m")


def parse(unit: str) -> float | None:
    """The reverse of `name_of`, for any spelling."""
    if match := re.fullmatch(r"(\d+\.?\d*) m", unit):
        return float(match[1]) or None
    return metres_per(unit)
