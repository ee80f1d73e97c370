"""Tables for the terminal."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

from jsenet.utils.text import as_text, printable

MEANS = {
    "miou": "mIoU",
    "overall_accuracy": "accuracy",
    "mean_recall": "mean recall",
    "voxel_accuracy": "voxel accuracy",
    "mmf": "mMF",
    "boundary_f": "boundary F-score",
    "boundary_miou": "boundary mIoU",
    "inner_miou": "inner mIoU",
    "coarse_miou": "coarse mIoU",
    "coarse_mmf": "coarse mMF",
}


def percent(fraction: float | None) -> str:
    return "absent" if fraction is None else f"{100 * fraction:.1f}"


def table(rows: Sequence[Sequence[str]]) -> str:
    """Aligned columns: the first to the left, the others to the right."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    )


def markdown(rows: Sequence[Sequence[str]]) -> str:
    """The same as a Markdown table."""
    rows = [[re.sub(r"([\\|<>`*\[\]&])", r"\\\1", printable(cell)) for cell in row] for row in rows]
    rule = ["---", *["--:"] * (len(rows[0]) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [rows[0], rule, *rows[1:]])


def comma_separated(rows: Sequence[Sequence[str]]) -> str:
    """The same as CSV. A spreadsheet takes no cell for a formula."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [as_text(printable(cell)) for cell in row] for row in rows
    )
    return text.getvalue().rstrip("\n")


def class_rows(metrics: Mapping[str, Any]) -> list[list[str]]:
    """The per-class scores, with a header, from the contents of `metrics.json`."""
    shown = [key for key, mean in (("iou", "miou"), ("mf", "mmf")) if metrics[mean] is not None]
    rows = [[name, *(percent(c[key]) for key in shown)] for name, c in metrics["classes"].items()]
    return [["class", *({"iou": "IoU %", "mf": "MF %"}[key] for key in shown)], *rows]


def mean_rows(metrics: Mapping[str, Any]) -> list[list[str]]:
    """The overall scores that this model has."""
    return [
        [title, percent(metrics[key])]
        for key, title in MEANS.items()
        if metrics.get(key) is not None
    ]
