"""Labels many files. One that fails does not stop the rest, and one that is done is left alone."""

import dataclasses
import logging
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from jsenet.data.sources.file import FileSource
from jsenet.inference.borders import Borders
from jsenet.inference.labelling import LabelledFile, OutputOptions
from jsenet.inference.model import Model, as_model
from jsenet.inference.outputs import Batch, Job, plan_batch
from jsenet.io import open_points
from jsenet.utils import files
from jsenet.utils.errors import InputError
from jsenet.utils.files import PathLike
from jsenet.utils.shards import Shard

_log = logging.getLogger(__name__)


class Outcome(NamedTuple):
    job: Job
    written: list[Path]  # none if it failed, or was done before
    points: int = 0
    error: InputError | OSError | None = None


@dataclass(frozen=True)
class Labeller:
    """A model, and the options of `jsenet predict`."""

    model: Model
    options: OutputOptions = dataclasses.field(default_factory=OutputOptions)
    votes: int | None = None  # None is by windows.
    units: str | None = None
    up: str | None = None
    overwrite: bool = False

    def label(self, batch: Batch, shard: Shard) -> Iterator[Outcome]:
        self.options.check(self.model, [job.output for job in batch.jobs])
        planned = Counter(path for job in batch.jobs for path in self._paths(job))
        files.require_distinct(planned, (job.input for job in batch.jobs))
        for path, count in planned.items():
            if count > 1:
                raise InputError(f"{path}: {count} inputs would be written there; label them apart")
        jobs = shard.of(batch.jobs)
        files.remove_partial_files_of([path for job in jobs for path in self._paths(job)])
        with files.scratch_folder() as folder:
            inputs = [] if self.votes else [job.input for job in batch.jobs]
            borders = Borders(inputs, self._open, self.model.config.sphere_radius, folder)
            for job in jobs:
                yield self._attempt(job, batch.into_folder, borders)

    def _open(self, path: Path) -> FileSource:
        return self.model.source_of(open_points(path), self.units, self.up)

    def _attempt(self, job: Job, may_be_done: bool, borders: Borders) -> Outcome:
        try:
            return self._label(job, may_be_done, borders)
        except (InputError, OSError) as error:
            if isinstance(error, OSError) and not error.filename:
                error.filename = job.output
            return Outcome(job, [], error=error)
        except Exception as error:
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            return Outcome(job, [], error=InputError(f"{job.input}: not labelled ({cause})"))

    def _paths(self, job: Job) -> list[Path]:
        return self.options.paths(job.output, self.model.classes)

    def _label(self, job: Job, may_be_done: bool, borders: Borders) -> Outcome:
        settings = [dataclasses.asdict(self.options), self.votes, self.units, self.up]
        key = files.fingerprint([self.model.fingerprint, settings], [job.input])
        paths = self._paths(job)
        existing = [path for path in paths if path.exists() and not self.overwrite]
        for path in existing:
            if not (may_be_done and _is_output_of(path, job.input, key)):
                raise InputError(f"{path}: it exists; give --overwrite to replace it")
        if existing == paths:
            return Outcome(job, [])

        source = self._open(job.input)
        self.options.check_file(source.file, self.model)
        source = self.model.upright(source)
        scan = borders.add_to(self.model.scan_of(source), source)
        with self.model.voting(scan, self.votes) as (nearest, votes):
            labelled = LabelledFile(source, self.model, nearest, votes, self.options)
            written = labelled.write({k: p for k, p in enumerate(paths) if p not in existing}, key)
        for path in set(paths) - set(written) if self.overwrite else ():
            path.unlink(missing_ok=True)  # The class has no points now.
        return Outcome(job, written, source.file.count)


def _is_output_of(path: Path, source: Path, key: str) -> bool:
    try:
        if path.suffix.lower() != ".csv":
            return open_points(path).metadata.job == key
        # CSV has no room for the key.
        with path.open("rb") as stream:
            columns = stream.readline(2**20).strip().split(b",")
        is_newer = path.stat().st_mtime_ns >= source.stat().st_mtime_ns
        return is_newer and (b"label_name" in columns or b"edge_label" in columns)
    except InputError:
        return False


def label(
    model: Model | PathLike,
    inputs: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    format: str | None = None,
    votes: int | None = None,
    windows: bool = False,
    units: str | None = None,
    up: str | None = None,
    overwrite: bool = False,
    shard: str | None = None,
    on_outcome: Callable[[Outcome], None] | None = None,
    **options: Any,
) -> list[Path]:
    """Writes files again with their labels, as `jsenet predict` does, and returns the new paths.

    Args:
        model: from `load` or `train`, or the folder of a run or an export.
        inputs: files, or folders of them.
        output: a file for one file, and otherwise a folder.
        on_outcome: is called after each of the files. Without it, a bad file of several is logged.
        options: those of `OutputOptions`. These and the rest are as the command's.

    Raises:
        InputError: if any file could not be labelled, once the others are done.
    """
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    batch = plan_batch([Path(path).expanduser() for path in paths], os.fspath(output), format)
    model = as_model(model)
    votes = model.choose_votes(votes, windows)
    labeller = Labeller(model, OutputOptions(**options), votes, units, up, overwrite)
    outcomes = []
    for outcome in labeller.label(batch, Shard.parse(shard)):
        outcomes.append(outcome)
        if outcome.error and len(batch.jobs) == 1:
            raise outcome.error
        if on_outcome:
            on_outcome(outcome)
        elif outcome.error:
            _log.warning("%s", outcome.error)
    if failed := sum(bool(outcome.error) for outcome in outcomes):
        raise InputError(f"{failed} of {len(outcomes)} files could not be labelled")
    return [path for outcome in outcomes for path in outcome.written]
