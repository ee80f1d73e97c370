"""Vote on a split, score it, and write its labelled points.

Writes metrics.json, report.html and <scene>.ply into the run's test/ folder. A test of other data,
or with other options, gets a folder of its own beside that.

Example: jsenet test --run_dir runs/first --votes 5
"""

from collections.abc import Sequence

from absl import flags

import jsenet
from jsenet.cli import options
from jsenet.datasets import SPLITS
from jsenet.report.tables import class_rows, mean_rows, table


def define(values: flags.FlagValues) -> None:
    options.run_dir(values)
    options.text(values, "output", "a new folder for the results (default: one in the run)")
    options.define_dataset(values)
    options.choice(values, "split", SPLITS, "train, val or test (default: test, or else val)")
    options.votes(values, "the run's")
    options.checkpoint(values)
    options.text(
        values, "scoring", "all (default) scores all points; published, as PS2-Net's paper"
    )
    options.shard(values, "scenes")


def run(values: flags.FlagValues, positional: Sequence[str]) -> None:
    options.no_more(positional)
    names = [
        "dataset",
        "split",
        "votes",
        "windows",
        "scoring",
        "output",
        "shard",
        *options.DATASET_FOLDERS,
    ]
    model = options.model(values)
    scores = jsenet.evaluate(model, **options.given(values, *names))
    if not scores:
        print("This shard is done. The last one writes the scores.")
    elif mean_rows(scores):
        print(f"{table(class_rows(scores))}\n\n{table(mean_rows(scores))}")
    else:
        print("This split has no labels, so no scores.")
