"""Label point cloud files.

Each point keeps its fields and gains label, confidence, edge and edge_label.
Reads PLY, LAS, LAZ, PCD, E57, PTS, XYZ, TXT, CSV and NPZ. Writes PLY, LAS, LAZ, CSV and NPZ.

Example: jsenet predict office.laz --run_dir runs/first --output labelled.laz
"""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from absl import flags

from jsenet import cli, files
from jsenet.cli import options
from jsenet.data.sources.file import UNITS, FileSource
from jsenet.errors import InputError
from jsenet.inference.stored import DEFAULT_VOTES, read_model, read_record
from jsenet.io import READABLE, WRITABLE, open_points, require_writable
from jsenet.shards import Shard

_LAS = (".las", ".laz")


def define(values: flags.FlagValues) -> None:
    options.text(values, "run_dir", "a run or an export (default: the newest run under runs/)")
    options.text(values, "output", "a file, or a folder for several", required=True)
    formats = [suffix[1:] for suffix in WRITABLE]
    options.choice(values, "format", formats, "in a folder (default: the input's, or else ply)")
    options.choice(values, "units", UNITS, "m, cm, mm, in, ft or us-ft (default: the file's, or m)")
    options.choice(
        values, "up", ["z", "y"], "the axis that points up: z or y (default: the file's, or z)"
    )
    options.votes(values, str(DEFAULT_VOTES))
    options.checkpoint(values)
    options.shard(values, "files")
    options.switch(values, "scores", "add every class's probability and edge score")
    options.switch(values, "paint", "colour the points by their class")
    options.switch(values, "classification", "put the label into LAS's classification too")
    options.switch(values, "per_class", "write one file for each class")
    options.switch(values, "edges_only", "write only the points that are edges")


def _outputs(inputs: Sequence[Path], values: flags.FlagValues) -> list[Path]:
    output = Path(values.output).expanduser()
    is_file = bool(output.suffix) and not output.is_dir() and not values.output.endswith("/")
    if is_file and len(inputs) == 1:
        require_writable(output)
        if values.format and output.suffix.lower() != f".{values.format}":
            raise InputError(f"{output}: its name disagrees with --format {values.format}")
        return [output]
    if output.is_file() or (is_file and output.suffix.lower() in READABLE):
        raise InputError(f"{output}: with several files, --output is a folder")

    def name(path: Path) -> str:
        own = path.suffix if path.suffix.lower() in WRITABLE else ".ply"
        return path.stem + (f".{values.format}" if values.format else own)

    names = list(map(name, inputs))
    # Where two inputs share a stem, as a.pcd and a.ply do, each keeps its own suffix in the name.
    counts = Counter(name.lower() for name in names)
    names = [
        name if counts[name.lower()] == 1 else path.name + Path(name).suffix
        for path, name in zip(inputs, names, strict=True)
    ]
    return [output / name for name in names]


def run(values: flags.FlagValues, positional: Sequence[str]) -> None:
    if not positional:
        raise InputError("name the files to label (see jsenet predict --help)")
    inputs = [Path(argument) for argument in positional]
    outputs, folder = _outputs(inputs, values), options.run_dir(values)
    read_record(folder)
    jobs = Shard.parse(values.shard).of(list(zip(inputs, outputs, strict=True)))
    files.require_distinct(outputs, inputs)
    for output in outputs:
        if values.classification and output.suffix.lower() not in _LAS:
            raise InputError(f"{output}: --classification is for LAS and LAZ files")

    from jsenet.inference.labelling import Extras, LabelledFile, output_paths
    from jsenet.inference.model import Model

    model = Model(read_model(folder, values.checkpoint))
    extras = Extras(
        **{field.name: values[field.name].value for field in dataclasses.fields(Extras)}
    )
    extras.check(model)
    planned = Counter(path for output in outputs for path in output_paths(output, model, extras))
    files.require_distinct(planned, inputs)
    for path, count in planned.items():
        if count > 1:
            raise InputError(f"{path}: {count} inputs would be written there; label them apart")

    failed = 0
    for path, output in jobs:
        try:
            file = open_points(path)
            source = FileSource(file, model.config.extra_features, values.units, values.up)
            extras.check_file(file, model)
            with model.voting(source, values.votes or DEFAULT_VOTES) as (nearest, votes):
                written = LabelledFile(file, model, nearest, votes, extras).write(output)
            print(f"Labelled {file.count:,} points of {path}: {', '.join(map(str, written))}")
        except (InputError, OSError) as error:
            if isinstance(error, OSError) and not error.filename:
                error.filename = output
            if len(inputs) == 1:
                raise
            cli.report(error)
            failed += 1
    if failed:
        raise InputError(f"{failed} of {len(jobs)} files could not be labelled")
