"""Turn a results folder of the original JSENet into a run.

FOLDER holds parameters.txt and snapshots/. The original does not save its neighbour limits: give
them, or a dataset to calibrate them on. Otherwise they are 26,31,34,33,30.

Example: jsenet import results/Log_S3DIS --run_dir runs/published --dataset S3DIS
"""

import re
from collections.abc import Sequence
from pathlib import Path

from absl import flags

from jsenet.cli import options
from jsenet.cli.quiet import start_tensorflow
from jsenet.utils.errors import InputError


def define(values: flags.FlagValues) -> None:
    options.text(values, "run_dir", "the new run's folder", required=True)
    options.text(values, "neighbor_limits", "a,b,c,d,e: one for each level")
    options.define_dataset(values)


def _parse_limits(text: str) -> tuple[int, ...]:
    words = re.split(r"[,;\s]+", text.strip("[]() "))
    if len(words) != 5 or not all(w.isdecimal() and 0 < int(w) <= 1000 for w in words):
        raise InputError(f"--neighbor_limits takes five numbers from 1 to 1000, not '{text}'")
    return tuple(map(int, words))


def run(values: flags.FlagValues, positional: Sequence[str]) -> None:
    if not positional:
        raise InputError("name the folder to import (see jsenet import --help)")
    options.no_more(positional[1:])
    limits = _parse_limits(values.neighbor_limits) if values.neighbor_limits else None
    start_tensorflow()
    from jsenet.training.importing import import_results

    given = options.given(values, "dataset", *options.DATASET_FOLDERS)
    record = import_results(Path(positional[0]), Path(values.run_dir).expanduser(), limits, **given)
    kind = "given" if limits else "calibrated" if values.dataset else "default"
    shown = ",".join(map(str, record.neighbor_limits))
    print(f"Imported step {record.step} into {values.run_dir}")
    print(f"It has the {kind} neighbour limits {shown}")
