"""The report of a test: its table, confusion matrix, edge curves and training curves."""

import base64
import io
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from jsenet.metrics.scores import Counts, Scores
from jsenet.report.pages import write_page
from jsenet.report.palette import class_colors
from jsenet.report.tables import EXPLANATIONS, MEANS, class_rows, mean_rows
from jsenet.utils.text import printable

_MOST_NAMED = 30  # With more classes, names would cover the charts.


def _confusion(scores: Counts, names: Sequence[str]) -> Figure:
    counts = scores.confusion.counts[: len(names), : len(names)]
    figure = Figure((6.5, 5.5), layout="constrained")
    axes = figure.subplots()
    shares = 100 * counts / counts.sum(1, keepdims=True).clip(1)
    image = axes.imshow(shares, "Blues", vmin=0, vmax=100)
    figure.colorbar(image, label="% of the true class")
    axes.set(xlabel="predicted", ylabel="true")
    if len(names) <= _MOST_NAMED:
        axes.set_xticks(range(len(names)), names, rotation=60, ha="right")
        axes.set_yticks(range(len(names)), names)
        for row, column in np.argwhere(shares >= 0.5):
            share, size = shares[row, column], min(10, 120 / len(names))
            color = "white" if share > 50 else "black"
            axes.text(column, row, f"{share:.0f}", ha="center", va="center", c=color, size=size)
    return figure


def _edge_curves(scores: Scores, names: Sequence[str]) -> Figure:
    figure = Figure((6.5, 5.5), layout="constrained")
    axes = figure.subplots()
    present, lines = np.flatnonzero(scores.edges.counts[1].any(axis=1)).tolist(), []
    for k in present:
        precision, recall = scores.edges.curve(k)
        _, steps = np.unique(np.ceil(300 * recall), return_index=True)
        lines += axes.plot(
            recall[steps[1:]], precision[steps[1:]], color=class_colors(len(names))[k] / 255
        )
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1))
    if len(present) <= _MOST_NAMED:
        figure.legend(lines, [names[k] for k in present], loc="outside right upper", frameon=False)
    return figure


def _training_curves(logs: Path) -> Figure:
    figure = Figure((13, 4), layout="constrained")
    loss, scores = figure.subplots(1, 2)
    for stage, rows in pd.read_csv(logs / "training.csv").groupby("stage", sort=False):
        smooth = rows["total"].rolling(len(rows) // 50 + 1, min_periods=1).mean()
        loss.plot(rows["step"], smooth, label=f"{stage} stage")
    loss.set(xlabel="step", ylabel="loss")
    loss.legend(frameon=False)
    if (logs / "validation.csv").exists():
        rows = pd.read_csv(logs / "validation.csv")
        for key in rows.columns.intersection(list(MEANS)):
            scores.plot(rows["step"], 100 * rows[key], marker=".", label=MEANS[key])
        scores.set(xlabel="step", ylabel="validation, %")
    scores.set_visible(bool(scores.lines))
    if scores.lines:
        scores.legend(frameon=False)
    return figure


def _as_url(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"


def write_report(path: Path, run_dir: Path, summary: Mapping[str, Any], scores: Counts) -> None:
    names, charts = [printable(name)[:30] for name in summary["classes"]], {}
    # A `$` in a name is no formula, and the browser draws the letters.
    plain: Any = {"text.parse_math": False, "svg.fonttype": "none"}
    with (
        matplotlib.rc_context(plain),
        warnings.catch_warnings(action="ignore", category=UserWarning),
    ):
        if summary["miou"] is not None:
            charts["Confusion matrix"] = _as_url(_confusion(scores, names))
        if isinstance(scores, Scores) and summary["mmf"] is not None:
            charts["Edge precision and recall"] = _as_url(_edge_curves(scores, names))
        if (run_dir / "logs" / "training.csv").exists():
            charts["Training"] = _as_url(_training_curves(run_dir / "logs"))
    classes = class_rows(summary)
    if summary["miou"] is not None:
        points = ["points", *(f"{count:,}" for count in scores.confusion.counts.sum(axis=1))]
        classes = [[*row, cell] for row, cell in zip(classes, points, strict=False)]
    means = [(title, value, EXPLANATIONS[title]) for title, value in mean_rows(summary)]
    tables = {"means": means, "classes": classes}
    title = run_dir.resolve().name
    write_page(path, "report.html", title=title, summary=summary, charts=charts, **tables)
