"""Label point cloud files, or all those in a folder.

Each point keeps its fields and gains label, confidence, edge and edge_label.
Reads PLY, LAS, LAZ, PCD, E57, PTS, XYZ, TXT, CSV, NPZ, OBJ and glTF.
Writes PLY, LAS, LAZ, CSV and NPZ.

Example: jsenet predict office.laz --run_dir runs/first --output labelled.laz
"""

import re
from collections.abc import Sequence
from pathlib import Path

from absl import flags

from jsenet import cli
from jsenet.cli import options
from jsenet.data.sources.file import UNITS
from jsenet.inference.outputs import exists_already, plan_batch
from jsenet.io import WRITABLE
from jsenet.runs.stored import DEFAULT_VOTES, read_model, read_record
from jsenet.utils.errors import InputError
from jsenet.utils.shards import Shard
from jsenet.utils.text import printable

_SWITCHES = {
    "scores": "add every class's probability and edge score",
    "paint": "colour the points by their class",
    "classification": "put the label into LAS's classification too",
    "only_classification": "put it there alone, and add no fields",
    "per_class": "write one file for each class",
    "edges_only": "write only the points that are edges",
}


def define(values: flags.FlagValues) -> None:
    options.text(values, "run_dir", "a run or an export (default: the newest run under runs/)")
    options.text(values, "output", "a file, or a folder for several", required=True)
    options.switch(values, "overwrite", "replace outputs that exist")
    formats = [suffix[1:] for suffix in WRITABLE]
    options.choice(values, "format", formats, "in a folder (default: the input's, or else ply)")
    options.choice(values, "units", UNITS, f"{', '.join(UNITS)} (default: the file's, or m)")
    options.up(values)
    options.votes(values, str(DEFAULT_VOTES))
    options.checkpoint(values)
    options.shard(values, "files")
    for name, help_ in _SWITCHES.items():
        options.switch(values, name, help_)
    options.text(values, "keep_classes", "codes in classification that stay as they are, as in 2,9")


def _codes(text: str | None) -> tuple[int, ...]:
    words = re.findall(r"[^,;\s\[\]]+", text or "")
    if not all(word.isdecimal() and int(word) < 256 for word in words):
        raise InputError(f"--keep_classes takes codes from 0 to 255, such as 2,9, not '{text}'")
    return tuple(map(int, words))


def run(values: flags.FlagValues, positional: Sequence[str]) -> None:
    if not positional:
        raise InputError("name the files to label (see jsenet predict --help)")
    batch = plan_batch([Path(argument) for argument in positional], values.output, values.format)
    folder, shard = options.run_dir(values), Shard.parse(values.shard)
    read_record(folder)
    chosen = {name: values[name].value for name in _SWITCHES}
    kept = _codes(values.keep_classes)
    chosen["classification"] |= values.only_classification or bool(kept)
    for _, output in batch.jobs:
        if chosen["classification"] and output.suffix.lower() not in (".las", ".laz"):
            raise InputError(f"{output}: --classification is for LAS and LAZ files")
        if output.exists() and not (batch.into_folder or values.overwrite or values.per_class):
            raise exists_already(output)

    from jsenet.inference.batch import Labeller
    from jsenet.inference.labelling import OutputOptions
    from jsenet.inference.model import Model

    labeller = Labeller(
        Model(read_model(folder, values.checkpoint)),
        OutputOptions(keep_classes=kept, **chosen),
        values.votes or DEFAULT_VOTES,
        values.units,
        values.up,
        values.overwrite,
    )
    failed = 0
    for job, written, points, error in labeller.label(batch, shard):
        if error and len(batch.jobs) == 1:
            raise error
        if error:
            cli.report(error)
            failed += 1
        elif written:
            names = ", ".join(map(str, written))
            print(printable(f"Labelled {points:,} points of {job.input}: {names}"), flush=True)
        else:
            print(printable(f"Nothing more to write for {job.input}"), flush=True)
    if failed:
        raise InputError(f"{failed} of {len(shard.of(batch.jobs))} files could not be labelled")
