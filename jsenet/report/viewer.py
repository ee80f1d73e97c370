"""A page that shows a scan, drawn by deck.gl."""

import base64
import importlib.metadata
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from jsenet import ops
from jsenet.geometry.normals import estimate_normals
from jsenet.io import PointFile
from jsenet.io.clicks import SUFFIX
from jsenet.io.lines import Line
from jsenet.io.records import find
from jsenet.report.framing import in_body
from jsenet.report.pages import write_page
from jsenet.report.palette import class_colors
from jsenet.runs.loading import reference_to
from jsenet.scans.classes import MOST_CLASSES
from jsenet.scans.density import Density
from jsenet.scans.examining import examine
from jsenet.scans.file import FileSource
from jsenet.scans.orientation.up import best
from jsenet.utils.errors import InputError

MOST_POINTS = 1_000_000

_NO_CLASS = 65535
_SPARE_COLORS = 20  # for classes that are added in the page


def _library() -> str:
    """deck.gl, as its makers ship it in pydeck."""
    bundle = importlib.metadata.distribution("pydeck").locate_file("pydeck/nbextension/static")
    code = Path(str(bundle), "index.js").read_text(encoding="utf-8")
    return code.replace("</script", r"<\/script").replace("<!--", r"\x3c!--")


def _is_viewer(path: Path) -> bool:
    with path.open("rb") as stream:
        return b'<main id="view"></main>\n<script type="application/json" id="scan">' in (
            stream.read(2**16).replace(b"\r", b"")
        )


def _label_fields(file: PointFile) -> dict[str, list[str]]:
    """For each kind of class id that the page shows, the fields to look in."""
    predicted, true = ["label"], ["truth", "input_label", "class", "input_scalar_label"]
    # In a file that names its classes, these are ours, whatever another program has left of them.
    if file.metadata.classes:
        predicted += ["scalar_label", "classification"]
    else:
        true.append("scalar_label")
    return {"label": predicted, "truth": true, "edge_label": ["edge_label", "scalar_edge_label"]}


def _thinned(file: PointFile) -> np.ndarray:
    """At most MOST_POINTS records, in a random order, so that any first part is a fair sample."""
    rng, share = np.random.default_rng(0), min(1, MOST_POINTS / max(file.count, 1))
    valid = (records[file.valid(records)] for records in file.chunks())
    pieces = [r[np.sort(rng.permutation(len(r))[: int(share * len(r))])] for r in valid]
    records = np.concatenate(pieces)
    return records[rng.permutation(len(records))]


@ops.on_cpu()
def _shades(points: np.ndarray, spacing: float) -> np.ndarray:
    """(N,) uint8: how bright each of the `points` (N, 3) is, by the way that its surface faces."""
    size = max(2.5 * spacing, np.abs(points).max() / 2**16, 1e-6)
    grid = ops.grid_subsample(points, [len(points)], size)
    normals = estimate_normals(grid.points, size).normals.numpy()
    return (255 * np.square(normals) @ (0.84, 0.66, 1)).clip(0, 255).astype("u1")[grid.voxels]


def _teaching(path: Path, file: PointFile, run_dir: Path | None) -> dict[str, str]:
    """The scan that clicks are for, their file, and the commands that learn from them."""
    scan = Path(Path(file.metadata.scan or file.path.name).name)
    labelled = file.path.name if file.metadata.scan else f"{scan.stem}_labelled.ply"
    if labelled == scan.name:  # It was written into another folder.
        labelled = f"{scan.stem}_labelled{scan.suffix}"
    given, output, page = (f"./{n}" if n[0] == "-" else n for n in (scan.name, labelled, path.name))
    start = ["--init_from", reference_to(run_dir)] if run_dir else []
    commands = [
        ["train", "--dataset", given, *start, "--max_minutes", "3"],
        ["predict", given, "--output", output, "--overwrite"],
        ["view", output, "--output", page],
    ]
    lines = (shlex.join(["jsenet", *command]) for command in commands)
    return {"scan": scan.name, "clicks": scan.stem + SUFFIX, "commands": "\n".join(lines)}


def write_viewer(
    path: Path,
    file: PointFile,
    names: Mapping[int, str],
    up: str | None,
    run_dir: Path | None,
    lines: Sequence[Line],
) -> int:
    """Returns how many points the page shows.

    Args:
        path: of the page.
        file: what it shows.
        names: by class id, in the order of their colours.
        up: "y" or "z", if the user has said.
        run_dir: the model that clicks are to correct, if it is not the default.
        lines: to draw over the points.
    """
    if path.exists() and not _is_viewer(path):
        raise InputError(f"{path}: it exists, and is no page of jsenet view; name another")
    records = _thinned(file)
    if not len(records):
        raise InputError(f"{file.path}: there are no points in it")
    is_body = in_body(file.positions(records))
    source = FileSource(PointFile(file.path, records[is_body], file.metadata), up=up)
    density = Density.of(source.cloud(records[is_body]).points)
    rotation = best(examine(source, density.is_landscape(False), advice=None).directions)
    source = FileSource(file, up=up).turned(rotation)
    cloud = source.cloud(records)
    low, high = np.percentile(cloud.points[is_body], [0.1, 99.9], axis=0, method="nearest")
    middle, size = (low + high) / 2, (high - low).max() or 1
    centred = (cloud.points - middle).astype("<f4")
    shades = np.full(len(centred), 255, np.uint8)
    shades[is_body] = _shades(centred[is_body], density.spacing)
    arrays = {"positions": centred / np.float32(size), "shades": shades}
    if cloud.colors is not None:
        arrays["colors"] = cloud.colors

    def numbers(*candidates: str) -> np.ndarray | None:
        found = [n for n in find(file.dtype, candidates) if file.dtype[n].kind in "iuf"]
        return np.nan_to_num(file.values(records, found[0]), True, -1, -1, -1) if found else None

    ids = {
        name: values.astype(np.int64)
        for name, fields in _label_fields(file).items()
        if (values := numbers(*fields)) is not None
    }
    used = {int(id_) for values in ids.values() for id_ in np.unique(values) if id_ >= 0}
    if len(used) > MOST_CLASSES:
        raise InputError(
            f"{file.path}: it has {len(used):,} different labels, which are not classes"
        )
    order = [*names, *sorted(used - set(names))]
    indices = {id_: index for index, id_ in enumerate(order)}
    for name, values in ids.items():
        distinct, inverse = np.unique(values, return_inverse=True)
        arrays[name] = np.array([indices.get(i, _NO_CLASS) for i in distinct], "<u2")[inverse]
    for name in "edge", "confidence":
        if (scores := numbers(name, f"scalar_{name}")) is not None:
            arrays[name] = scores.astype("<f4")

    scan = {
        "arrays": {name: base64.b64encode(a.tobytes()).decode() for name, a in arrays.items()},
        "classes": [
            {
                "name": names.get(id_, f"class {id_}"),
                "id": id_,
                "isNamed": id_ in names,
                "isUsed": id_ in used,
            }
            for id_ in order
        ],
        "colors": class_colors(len(order) + _SPARE_COLORS).tolist(),
        # The slider starts where a tenth of the points are edges.
        "threshold": float(np.percentile(arrays.get("edge", 0), 90)),
        # A position in the page, times `toFile`, plus `origin`, is one in the file.
        "toFile": (size * np.linalg.inv(source.frame)).tolist(),
        "fromFile": (source.frame / size).tolist(),
        "origin": (middle @ np.linalg.inv(source.frame)).tolist(),
        "size": float(size),
        "heights": [float(z - middle[2]) / size for z in (low[2], high[2])],
        "lines": [
            {"name": name, "path": ((source.in_metres(vertices) - middle) / size).round(6).tolist()}
            for name, vertices in lines
        ],
        "teaching": _teaching(path, file, run_dir),
        # It tells this scan's clicks from those of another of the same name.
        "key": str(file.count),
    }
    counts = {"shown": len(records), "total": file.count}
    write_page(path, "viewer.html", title=file.path.name, scan=scan, library=_library(), **counts)
    return len(records)
