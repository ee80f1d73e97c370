"""E57 files, through pye57: all scans, each moved by its pose."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from jsenet.io import crs
from jsenet.io.base import PointFile, no_returns
from jsenet.io.metadata import Metadata
from jsenet.io.records import records_of
from jsenet.utils.errors import InputError, parsing

_RENAMED = {"colorRed": "red", "colorGreen": "green", "colorBlue": "blue"}
# The flags that declare other fields missing.
_INVALID = {"isIntensityInvalid": "intensity", "isTimeStampInvalid": "timeStamp"}


def _numbers(scan: Any, path: str, names: Iterable[str]) -> list[float] | None:
    """The numbers under a scan's node, by name: files list them in any order."""
    from pye57 import libe57

    if not scan.isDefined(path):
        return None
    node = scan
    for step in path.split("/"):
        node = node[step]
    parts = (node[name] for name in names)
    return [
        p.scaledValue() if isinstance(p, libe57.ScaledIntegerNode) else p.value() for p in parts
    ]


def _posed(points: np.ndarray, scan: Any) -> np.ndarray:
    quaternion = _numbers(scan, "pose/rotation", "xyzw")
    if quaternion and any(quaternion):  # Some programs write zeros for no rotation.
        points = points @ Rotation.from_quat(quaternion).as_matrix().T
    return points + (_numbers(scan, "pose/translation", "xyz") or 0)


def _white_of(scan: Any) -> float | None:
    """The value of full brightness that a scan declares."""
    limits = _numbers(scan, "colorLimits", ["colorRedMaximum"])
    return limits[0] if limits else None


def _scale_colors(scans: list[dict[str, np.ndarray]], whites: list[float | None]) -> None:
    """Colours become 16 bits if their scale is unusual, such as 12 bits, or differs among scans."""
    colored = [(s, white) for s, white in zip(scans, whites, strict=True) if white and "red" in s]
    do_scales_differ = len({white for _, white in colored}) > 1
    for scan, white in colored:
        if white in (1023, 4095, 16383) or (do_scales_differ and white in (1, 255)):
            for name in _RENAMED.values():
                scaled = np.nan_to_num(scan[name] * (65535 / white))
                scan[name] = scaled.clip(0, 65535).round().astype(np.uint16)


def _read_scan(file: Any, number: int) -> dict[str, np.ndarray]:
    from pye57 import libe57, utils

    header = file.get_header(number)
    # pye57's own buffers refuse 16-bit colours and fields that it does not know.
    prototype = libe57.StructureNode(header.points.prototype())
    nodes = {name: utils.get_node(prototype, name) for name in header.point_fields}
    numeric = (libe57.IntegerNode, libe57.ScaledIntegerNode, libe57.FloatNode)
    count = header.point_count
    fields = {name: np.zeros(count) for name, node in nodes.items() if isinstance(node, numeric)}
    buffers = libe57.VectorSourceDestBuffer()
    if count:
        for name, values in fields.items():
            buffer = libe57.SourceDestBuffer(file.image_file, name, values, count, True, True)
            buffers.append(buffer)
        reader = header.points.reader(buffers)
        found = reader.read()
        reader.close()
        if found < count:
            raise ValueError(f"scan {number} has {found} of its {count} points")

    if "cartesianX" in fields:
        kind, points = "cartesian", np.column_stack([fields.pop(f"cartesian{a}") for a in "XYZ"])
    else:
        polar = [fields.pop(f"spherical{name}") for name in ("Range", "Azimuth", "Elevation")]
        kind, points = "spherical", utils.convert_spherical_to_cartesian(np.column_stack(polar))
    points[no_returns(points) | (fields.get(f"{kind}InvalidState", 0) != 0)] = np.nan
    points = _posed(points, header.node)
    for name, values in fields.items():
        if isinstance(node := nodes[name], libe57.IntegerNode):
            kinds = map(np.min_scalar_type, (node.minimum(), node.maximum()))
            fields[name] = values.astype(np.result_type(*kinds))
    for flag, name in _INVALID.items():
        if name in fields and np.any(fields.get(flag, 0)):
            fields[name] = np.where(fields[flag], np.nan, fields[name])
    if "isColorInvalid" in fields:
        for name in _RENAMED.keys() & fields.keys():
            fields[name][fields["isColorInvalid"] != 0] = 0
    others = {_RENAMED.get(name, name): values for name, values in fields.items()}
    return {
        **dict(zip("xyz", points.T, strict=True)),
        **others,
        "scan": np.full(count, number, "i4"),
    }


class Reader(PointFile):
    def __init__(self, path: Path) -> None:
        try:
            import pye57
        except ImportError:
            raise InputError(f"{path}: E57 needs the extra: pip install '.[e57]'") from None
        with parsing(path, "an E57 file"):
            # pye57 buries the cause when it cannot open a file, so its library goes first.
            pye57.libe57.ImageFile(str(path), "r").close()
            with pye57.E57(str(path)) as file:
                scans = [_read_scan(file, number) for number in range(file.scan_count)]
                _scale_colors(
                    scans, [_white_of(file.get_header(n).node) for n in range(len(scans))]
                )
                stated = file.root.isDefined("coordinateMetadata")
                system = crs.parse(file.root["coordinateMetadata"].value()) if stated else None
        if not scans:
            raise InputError(f"{path}: there are no scans in it")
        columns = {}
        for name in dict.fromkeys(name for scan in scans for name in scan):
            # Where a scan lacks a field, it is missing. For colour, black says so.
            filler = np.uint8(0) if name in _RENAMED.values() else np.float32("nan")
            pieces = [scan.get(name, np.full(len(scan["x"]), filler)) for scan in scans]
            columns[name] = np.concatenate(pieces)
        # The standard fixes metres, whatever the system is.
        super().__init__(path, records_of(columns), Metadata(system, (1.0, 1.0)))
