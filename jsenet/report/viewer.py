"""A page that shows a scan, drawn by deck.gl."""

import base64
import importlib.metadata
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from jsenet.data.classes import MOST_CLASSES
from jsenet.data.normal_form.up import best
from jsenet.data.sources.examining import examine
from jsenet.data.sources.file import FileSource
from jsenet.data.survey import Density
from jsenet.io import PointFile
from jsenet.io.records import find
from jsenet.report.pages import write_page
from jsenet.report.palette import class_colors
from jsenet.utils.errors import InputError

MOST_POINTS = 1_000_000

_NO_CLASS = 65535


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
    (predicted if file.metadata.classes else true).append("scalar_label")
    predicted += ["classification"] * bool(file.metadata.classes)
    return {"label": predicted, "truth": true, "edge_label": ["edge_label", "scalar_edge_label"]}


def _thinned(file: PointFile) -> np.ndarray:
    """At most MOST_POINTS records, in a random order, so that any first part is a fair sample."""
    rng, share = np.random.default_rng(0), min(1, MOST_POINTS / max(file.count, 1))
    valid = (records[file.valid(records)] for records in file.chunks())
    pieces = [r[np.sort(rng.permutation(len(r))[: int(share * len(r))])] for r in valid]
    records = np.concatenate(pieces)
    return records[rng.permutation(len(records))]


def write_viewer(path: Path, file: PointFile, names: Mapping[int, str], up: str | None) -> int:
    """`names` are by class id, in the order of their colours. Returns how many points it shows."""
    if path.exists() and not _is_viewer(path):
        raise InputError(f"{path}: it exists, and is no page of jsenet view; name another")
    records = _thinned(file)
    if not len(records):
        raise InputError(f"{file.path}: there are no points in it")
    source = FileSource(PointFile(file.path, records, file.metadata), up=up)
    is_landscape = Density.of(source.cloud(records).points).is_landscape(has_returns=False)
    rotation = best(examine(source, is_landscape, advice=None).directions)
    cloud = FileSource(file, up=up).turned(rotation).cloud(records)
    low, high = np.percentile(cloud.points, [0.1, 99.9], axis=0, method="nearest")
    arrays = {
        "positions": ((cloud.points - (low + high) / 2) / ((high - low).max() or 1)).astype("<f4")
    }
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
    if (edge := numbers("edge", "scalar_edge")) is not None:
        arrays["edge"] = edge.astype("<f4")

    scan = {
        "arrays": {name: base64.b64encode(a.tobytes()).decode() for name, a in arrays.items()},
        "classes": [
            {"name": names.get(id_, f"class {id_}"), "color": color, "used": id_ in used}
            for id_, color in zip(order, class_colors(len(order)).tolist(), strict=True)
        ],
        # The slider starts where a tenth of the points are edges.
        "threshold": 0 if edge is None else float(np.percentile(edge, 90)),
    }
    counts = {"shown": len(records), "total": file.count}
    write_page(path, "viewer.html", title=file.path.name, scan=scan, library=_library(), **counts)
    return len(records)
