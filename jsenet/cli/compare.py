"""Print the scores of tested runs side by side.

A run stands for its test/ folder. Name the folder of any other test to see that one.

Example: jsenet compare runs/full runs/segmentation --classes
"""

from collections.abc import Sequence
from pathlib import Path

from absl import flags

from jsenet.cli import options
from jsenet.cli.quiet import start_tensorflow
from jsenet.evaluation.comparing import pool, read_summary, scoring_note
from jsenet.report.tables import MEANS, comma_separated, markdown, percent
from jsenet.utils.errors import InputError


def define(values: flags.FlagValues) -> None:
    options.choice(values, "format", ["markdown", "csv"], "markdown (default) or csv")
    options.switch(values, "classes", "add each class's IoU and MF")
    options.switch(values, "pool", "add a row for all their points together, as for six folds")


def run(values: flags.FlagValues, positional: Sequence[str]) -> None:
    if not positional:
        raise InputError("name the runs to compare (see jsenet compare --help)")
    summaries = [read_summary(Path(argument)) for argument in positional]
    titles = [
        [
            str(Path(argument)),
            s["model"],
            str(s["step"]),
            f"{Path(s['dataset']).name} {s['split']}{scoring_note(s)}",
        ]
        for argument, s in zip(positional, summaries, strict=True)
    ]
    if values.pool:
        if any(map(scoring_note, summaries)):
            start_tensorflow()
        summaries.append(pool(summaries))
        titles.append(["pooled", "", "", ""])

    figures = [{title: summary.get(key) for key, title in MEANS.items()} for summary in summaries]
    if values.classes:
        for row, summary in zip(figures, summaries, strict=True):
            for key, title in ("iou", "IoU"), ("mf", "MF"):
                row |= {
                    f"{name} {title}": scores[key] for name, scores in summary["classes"].items()
                }
    every = dict.fromkeys(name for row in figures for name in row)
    columns = [name for name in every if any(row.get(name) is not None for row in figures)]
    rows = [
        title + ["" if row.get(name) is None else percent(row[name]) for name in columns]
        for title, row in zip(titles, figures, strict=True)
    ]
    write = comma_separated if values.format == "csv" else markdown
    print(write([["run", "model", "steps", "tested on", *columns], *rows]))
