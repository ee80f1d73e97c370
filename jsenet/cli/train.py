"""Train a network, or resume a run.

Example: jsenet train --dataset my_rooms --run_dir runs/first --max_minutes 20
"""

import shlex
from collections.abc import Sequence
from pathlib import Path

from absl import flags

import jsenet
from jsenet.cli import options
from jsenet.runs.comparison import Comparison
from jsenet.runs.run import Run


def define(values: flags.FlagValues) -> None:
    options.define_dataset(values)
    options.text(values, "run_dir", "the run's folder (default: a new one under runs/)")
    options.define_settings(values)
    options.text(values, "seed", "of the weights, the crops and the augmentation (default: 0)")
    options.text(values, "max_minutes", "fit the whole schedule into this time")
    options.text(
        values, "init_from", "a model to start from, or none (default for quick: indoor or aerial)"
    )
    options.switch(values, "distributed", "train together with the other tasks of a Slurm job")


def run(values: flags.FlagValues, positional: Sequence[str]) -> None:
    options.no_more(positional)
    given = options.given(values, "init_from", "distributed", *options.DATASET_FOLDERS)
    settings = options.settings(values, "seed", "max_minutes")
    model = jsenet.train(values.dataset, values.run_dir, **given, **settings)
    comparison = Comparison.of(Run(model.folder))
    if comparison and comparison.shortfall():
        print(f"Trained for {model.step} steps, and is no better than its start. Train for longer.")
        return
    if model.config.max_minutes:
        lengths = model.config.model_dump(include={"steps", "refine_steps"}).items()
        same = " ".join(f"--set {key}={value}" for key, value in lengths if value)
        print(f"To repeat this run, give {same} in place of --max_minutes")
    purpose, command = "score", ["test"]
    if (scan := model.record.dataset) and Path(scan).is_file():  # It has nothing to be scored on.
        purpose, command = "use", ["predict", values.dataset or scan, "--output", "relabelled.laz"]
    line = shlex.join(["jsenet", *command, "--run_dir", str(model.folder)])
    print(f"Trained for {model.step} steps. To {purpose} it: {line}")
