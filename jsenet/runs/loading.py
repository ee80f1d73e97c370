"""Reads a trained model, whether it is a run or an export."""

from pathlib import Path

from jsenet.runs import checkpoints, exports
from jsenet.runs.record import ModelRecord
from jsenet.runs.run import Run
from jsenet.utils.errors import InputError
from jsenet.utils.variables import Arrays


def read_record(folder: Path) -> ModelRecord:
    return (
        exports.read_asset(folder)[0] if exports.is_export(folder) else ModelRecord.of(Run(folder))
    )


def read_model(folder: Path, checkpoint: str = "last") -> tuple[ModelRecord, Arrays]:
    """The record and the weights. `checkpoint` is "last", or of a run also "best"."""
    if checkpoint not in (["last"] if exports.is_export(folder) else checkpoints.CHOICES):
        raise InputError(f"{folder}: it has no checkpoint '{checkpoint}'")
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
