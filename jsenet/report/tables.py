"""Tables for the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any


def percent(fraction: float | None) -> str:
    return "absent" if fraction is None else f"{100 * fraction:.1f}"


def printable(text: str) -> str:
    """Users' text with line breaks and terminal codes spelled out."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def table(rows: Sequence[Sequence[str]]) -> str:
    """Aligned columns: the first to the left, the others to the right."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    )


def score_table(metrics: Mapping[str, Any]) -> str:
    """The per-class scores and their means, from the contents of `metrics.json`."""
    rows = [[name, percent(c["iou"]), percent(c["mf"])] for name, c in metrics["classes"].items()]
    means = {
        "mIoU": "miou",
        "accuracy": "overall_accuracy",
        "mMF": "mmf",
        "boundary F-score": "boundary_f",
    }
    last = "   ".join(f"{title} {percent(metrics[key])}" for title, key in means.items())
    return f"{table([['class', 'IoU %', 'MF %'], *rows])}\n\n{last}"
