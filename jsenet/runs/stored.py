"""A trained model on disk, as a run or as an export."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jsenet.data.feature_scales import Scale
from jsenet.runs import checkpoints
from jsenet.runs.run import Run, RunRecord
from jsenet.utils.errors import InputError, parsing
from jsenet.utils.schema import Record, check_version, read_table

CHECKPOINTS = ("last", "best")
DEFAULT_VOTES = 3  # the fewest that come within half a point of mIoU of many; see docs/results.md
EXPORT_VERSION = 1
EXPORT_ASSET = "jsenet.json"
_STATISTICS = ("offset", "scale")


class Trained(Record):
    """All that is known of a model but its weights."""

    run: RunRecord
    step: int
    stage: str
    edge_thresholds: list[float | None] | None  # for each class


class ExportRecord(Trained):
    """The contents of an export's `assets/jsenet.json`."""

    version: int = EXPORT_VERSION
    weights: list[str]  # the names of the SavedModel's variables `weights/0`, `weights/1`, ...


class Stored(NamedTuple):
    trained: Trained
    weights: Mapping[str, np.ndarray]
    origin: Path

    def feature_scales(self) -> dict[str, Scale]:
        """Of the extra features in training, by lower-case name, as `Standardize` has them."""
        config, scales = self.trained.run.config, {}
        for column, name in enumerate(config.extra_features, -len(config.extra_features)):
            offset, scale = (float(self.weights[f"standardize/{n}"][column]) for n in _STATISTICS)
            is_constant = scale == 1
            scales[name.lower()] = Scale(offset + 1, 0) if is_constant else Scale(offset, 1 / scale)
        return scales


def read_record(folder: Path) -> RunRecord:
    """The settings and classes of a run or an export. It does not start TensorFlow."""
    asset = folder / "assets" / EXPORT_ASSET
    return _read_asset(asset).run if asset.is_file() else Run.open(folder).record


def _read_asset(asset: Path) -> ExportRecord:
    values = read_table(asset)
    check_version(asset, values.get("version"), EXPORT_VERSION)
    return ExportRecord.parse(values, asset)


def read_model(folder: Path, checkpoint: str = "last") -> Stored:
    """`checkpoint` is "last", or of a run also "best"."""
    asset = folder / "assets" / EXPORT_ASSET
    if checkpoint not in (CHECKPOINTS[:1] if asset.is_file() else CHECKPOINTS):
        raise InputError(f"{folder}: it has no checkpoint '{checkpoint}'")
    return (
        _read_export(folder, asset) if asset.is_file() else _read_run(Run.open(folder), checkpoint)
    )


def _read_run(run: Run, which: str) -> Stored:
    checkpoint = checkpoints.best(run) if which == "best" else checkpoints.latest(run, ("weights",))
    if checkpoint is None:
        raise InputError(f"{run.folder}: this run has no checkpoint yet")
    step, thresholds = checkpoint.step, run.edge_thresholds().get(checkpoint.step)
    trained = Trained(run=run.record, step=step, stage=checkpoint.stage, edge_thresholds=thresholds)
    return Stored(
        trained, checkpoint.weights, run.best_path if which == "best" else run.checkpoint_path(step)
    )


def _read_export(folder: Path, asset: Path) -> Stored:
    """Only the variables are read. The graph is neither loaded nor run."""
    import tensorflow as tf

    record = _read_asset(asset)
    with parsing(folder / "variables", "the variables of an export"):
        reader = tf.train.load_checkpoint(str(folder / "variables" / "variables"))
        weights = {
            name: reader.get_tensor(f"weights/{number}/.ATTRIBUTES/VARIABLE_VALUE")
            for number, name in enumerate(record.weights)
        }
    return Stored(record, weights, folder)
