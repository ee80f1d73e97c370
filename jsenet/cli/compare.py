"""Print the scores of tested runs side by side.

A run stands for its test/ folder. Name the folder of any other test to see that one.

Example: jsenet compare runs/full runs/segmentation --classes
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from absl import flags

from jsenet.cli import options
from jsenet.evaluation.result_folders import MAIN_FOLDER
from jsenet.metrics import scores as metrics
from jsenet.report.tables import MEANS, comma_separated, markdown, percent
from jsenet.runs.run import Run
from jsenet.utils.errors import InputError
from jsenet.utils.schema import check_version, read_table


def define(values: flags.FlagValues) -> None:
    options.choice(values, "format", ["markdown", "csv"], "markdown (default) or csv")
    options.switch(values, "classes", "add each class's IoU and MF")
    options.switch(values, "pool", "add a row for all their points together, as for six folds")


def _read_summary(folder: Path) -> dict[str, Any]:
    """With the `folder` that it lies in."""
    is_run = not (folder / "metrics.json").is_file()
    path = (Run.open(folder).folder / MAIN_FOLDER if is_run else folder) / "metrics.json"
    if not path.is_file():
        raise InputError(f"{folder}: it has no scores in test/ yet; run jsenet test on it")
    summary = read_table(path)
    check_version(path, summary.get("version"), metrics.VERSION)
    if "model" not in summary:  # Scores that version 0.2 stored lie in their run.
        summary |= Run.open(path.resolve().parents[1]).config.model_dump(include={"model", "crops"})
    return summary | {"folder": path.parent}


def _scoring(summary: dict[str, Any]) -> str:
    return f" as published ({summary['crops']})" if summary.get("scoring") == "published" else ""


def _pooled(summaries: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Scores from the summed counts, which differ from the mean of the runs' scores."""
    first, names = summaries[0], list(summaries[0]["classes"])
    if len(set(map(_scoring, summaries))) > 1:
        raise InputError("--pool needs runs that were scored in the same way")
    scores = metrics.new_counts(first.get("scoring", "all"), len(names), first["crops"])
    for own in summaries:
        if list(own["classes"]) != names:
            raise InputError(f"{own['folder']}: its classes differ from those of {first['folder']}")
        scores.add_saved(own["folder"] / "counts.npz")
    scenes = Counter((s["dataset"], scene) for s in summaries for scene in s["scenes"])
    (_, scene), count = scenes.most_common(1)[0]
    if count > 1:
        raise InputError(f"--pool needs runs that were tested apart, but {count} have {scene}")
    return scores.summary(names)


def run(values: flags.FlagValues, positional: Sequence[str]) -> None:
    if not positional:
        raise InputError("name the runs to compare (see jsenet compare --help)")
    summaries = [_read_summary(Path(argument)) for argument in positional]
    titles = [
        [
            str(Path(argument)),
            s["model"],
            str(s["step"]),
            f"{Path(s['dataset']).name} {s['split']}{_scoring(s)}",
        ]
        for argument, s in zip(positional, summaries, strict=True)
    ]
    if values.pool:
        summaries.append(_pooled(summaries))
        titles.append(["pooled", "", "", ""])

    figures = [{title: summary.get(key) for key, title in MEANS.items()} for summary in summaries]
    for own, summary in zip(figures, summaries, strict=True) if values.classes else ():
        for key, title in ("iou", "IoU"), ("mf", "MF"):
            own |= {f"{name} {title}": scores[key] for name, scores in summary["classes"].items()}
    every = dict.fromkeys(name for own in figures for name in own)
    columns = [name for name in every if any(own.get(name) is not None for own in figures)]
    rows = [
        title + ["" if own.get(name) is None else percent(own[name]) for name in columns]
        for title, own in zip(titles, figures, strict=True)
    ]
    write = comma_separated if values.format == "csv" else markdown
    print(write([["run", "model", "steps", "tested on", *columns], *rows]))
