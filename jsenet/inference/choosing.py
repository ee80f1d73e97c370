"""Which model labels a file when the user names none."""

import functools
import logging
from pathlib import Path

from jsenet.inference.model import Model, load, load_shipped
from jsenet.runs import shipped
from jsenet.runs.defaults import ready_runs, was_clicked
from jsenet.runs.record import ModelRecord
from jsenet.scans.classes import Classes
from jsenet.scans.file import FileSource, extra_fields
from jsenet.scans.kind import is_landscape
from jsenet.utils.errors import InputError

_log = logging.getLogger(__name__)


class SuitableModel:
    """Gives each file the newest run that suits it, or else a model that ships.

    Args:
        runs_folder: where the runs are. With None, only the models that ship are taken.
        checkpoint: of a run: "last" or "best".

    Attributes:
        classes: those of each model that it may choose.
    """

    def __init__(self, runs_folder: Path | None, checkpoint: str) -> None:
        runs = ready_runs(runs_folder) if runs_folder else ()
        self._runs = {run.folder: record for run, record in runs if record.dataset != "demo"}
        self._load = functools.cache(lambda folder: load(folder, checkpoint))
        self._load_shipped = functools.cache(load_shipped)
        self._checkpoint = checkpoint
        self._said: set[str] = set()
        records = [*self._runs.values(), *map(shipped.read_record, shipped.NAMES)]
        self.classes: list[Classes] = [record.classes for record in records]

    def model_for(self, source: FileSource) -> Model:
        shows_landscape = functools.cache(lambda: is_landscape(source))
        for number, (folder, record) in enumerate(self._runs.items()):
            if was_clicked(source.file.path, record):
                return self._load(folder)
            mismatch = _mismatch(record, source, shows_landscape())
            if not mismatch:
                return self._load(folder)
            if number == 0 and mismatch not in self._said:
                self._said.add(mismatch)
                _log.info("Not taking %s for %s: %s", folder, source.file.path, mismatch)
        if self._checkpoint != "last":
            raise InputError(
                f"{source.file.path}: --checkpoint is for runs, and no run suits this file"
            )
        return self._load_shipped(shipped.AERIAL if shows_landscape() else shipped.INDOOR)


def _mismatch(record: ModelRecord, source: FileSource, shows_landscape: bool) -> str | None:
    """Why a model does not suit a file that it has had no clicks on, or None if it does."""
    if record.learnt_from_clicks:
        return "it learnt from clicks on other scans"
    config = record.config
    if config.is_for_landscapes != shows_landscape:
        return f"it is for {'landscapes' if config.is_for_landscapes else 'buildings'}"
    if config.use_color and not config.color_dropout and not source.has_color:
        return "it needs colour"
    try:
        extra_fields(source.file, config.extra_features)
    except InputError:
        return f"it needs the fields {', '.join(config.extra_features)}"
    return None
