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
    "line_f": "line F-score",
    "boundary_f": "boundary F-score",
    "boundary_miou": "boundary mIoU",
    "inner_miou": "inner mIoU",
    "coarse_miou": "coarse mIoU",
    "coarse_mmf": "coarse mMF",
}
EXPLANATIONS = {
    "mIoU": "A class's IoU is its right points over all that are it or were taken for it. "
    "This is the mean over the classes.",
    "accuracy": "The share of all points whose class is right.",
    "mean recall": "The share of a class's points that were found, as a mean over the classes.",
    "voxel accuracy": "The share of the voxels whose class is right.",
    "mMF": "A class's MF is the F1 of its edge points at the best threshold. "
    "This is the mean over the classes.",
    "line F-score": "How well the polylines and the true edges match, within 2.5 grid sizes.",
    "boundary F-score": "How well the borders of the predicted classes match the true ones.",
    "boundary mIoU": "The mIoU of the points within 10 cm of another class.",
    "inner mIoU": "The mIoU of all other points.",
    "coarse mIoU": "The mIoU before the refinement.",
    "coarse mMF": "The mMF before the refinement.",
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
