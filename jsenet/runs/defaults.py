"""Which of a user's runs a command may take when none is named."""

import logging
from collections.abc import Iterator
from pathlib import Path

from jsenet.io.clicks import find_clicks
from jsenet.runs.comparison import Comparison
from jsenet.runs.record import ModelRecord
from jsenet.runs.run import Run
from jsenet.utils import files
from jsenet.utils.errors import InputError

_log = logging.getLogger(__name__)


def ready_runs(folder: Path) -> Iterator[tuple[Run, ModelRecord]]:
    """The runs in a folder that are finished and better than their start, newest first.

    Of those that it passes over, it logs the ones that are newer than all that are ready.
    """
    has_found_one = False
    for run in Run.all_in(folder):
        try:
            record = ModelRecord.of(run)
            fault = _why_not_ready(run, record)
        except InputError as error:
            fault = str(error)
        if not fault:
            has_found_one = True
            yield run, record
        elif not has_found_one:
            _log.info("Not taking %s: %s. To take it, give --run_dir", run.folder, fault)


def _why_not_ready(run: Run, record: ModelRecord) -> str | None:
    step, last_step = max(run.checkpoint_steps(), default=0), record.config.stages[-1].end
    is_imported = record.point_budget is None
    if step < last_step and not is_imported:
        return f"it is unfinished, at step {step} of {last_step}"
    comparison = Comparison.of(run)
    return comparison.shortfall() if comparison else None


def was_clicked(scan: Path, record: ModelRecord) -> bool:
    """Whether a model learnt from clicks on this file, or on a copy of it."""
    if not record.learnt_from_clicks:
        return False
    if record.clicked_scans and files.content_key(scan) in record.clicked_scans:
        return True
    # The file may have been saved again since.
    folder = scan.parent.resolve()
    in_train = folder.name.lower() == "train" and str(folder.parent) == record.dataset
    is_in_dataset = in_train or str(scan.resolve()) == record.dataset
    return is_in_dataset and bool(find_clicks([scan]))
