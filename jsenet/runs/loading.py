"""Reads a trained model, whether it is a run, an export or one that ships."""

from pathlib import Path

from jsenet.runs import checkpoints, exports, shipped
from jsenet.runs.record import ModelRecord
from jsenet.runs.run import Run
from jsenet.utils.errors import InputError
from jsenet.utils.variables import Arrays


def read_record(folder: Path) -> ModelRecord:
    if name := shipped.name_of(folder):
        return shipped.read_record(name)
    if exports.is_export(folder):
        return exports.read_asset(folder)[0]
    return ModelRecord.of(Run(folder))


def reference_to(folder: Path) -> str:
    """What finds the same model from any working directory."""
    return shipped.name_of(folder) or str(folder.resolve())


def read_model(folder: Path, checkpoint: str = "last") -> tuple[ModelRecord, Arrays]:
    """The record and the weights. `checkpoint` is "last", or of a run also "best"."""
    name = shipped.name_of(folder)
    if checkpoint not in (["last"] if name or exports.is_export(folder) else checkpoints.CHOICES):
        raise InputError(f"{folder}: it has no checkpoint '{checkpoint}'")
    if name:
        return shipped.read_record(name), shipped.read_weights(name)
    if exports.is_export(folder):
        record, names = exports.read_asset(folder)
        return record, exports.read_weights(folder, names)

    run = Run(folder)
    record = ModelRecord.of(run)
    found = checkpoints.best(run) if checkpoint == "best" else checkpoints.latest(run, ("weights",))
    if found is None:
        raise InputError(f"{folder}: this run has no checkpoint yet")
    thresholds = run.edge_thresholds().get(found.step)
    return record.replace(
        step=found.step, stage=found.stage, edge_thresholds=thresholds
    ), found.weights
