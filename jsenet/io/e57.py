"""E57 files, through pye57: all scans, each moved by its pose."""

from pathlib import Path
from typing import Any

import numpy as np

from jsenet.errors import InputError
from jsenet.io.base import PointFile, parsing, records_of

_RENAMED = {"colorRed": "red", "colorGreen": "green", "colorBlue": "blue"}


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
    for name, values in fields.items() if count else ():
        buffers.append(libe57.SourceDestBuffer(file.image_file, name, values, count, True, True))
    if count:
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
    if header.has_pose():
        points = file.to_global(points, header.rotation, header.translation)
    points[fields.get(f"{kind}InvalidState", np.zeros(count)) != 0] = np.nan
    for name, values in fields.items():
        if isinstance(node := nodes[name], libe57.IntegerNode):
            kinds = map(np.min_scalar_type, (node.minimum(), node.maximum()))
            fields[name] = values.astype(np.result_type(*kinds))
    others = {_RENAMED.get(name, name): values for name, values in fields.items()}
    return {
        **dict(zip("xyz", points.T, strict=True)),
        **others,
        "scan": np.full(count, number, "i4"),
    }


class Reader(PointFile):
    units = (1.0, 1.0)  # The standard fixes metres.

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
                if file.root.isDefined("coordinateMetadata"):
                    self.crs = file.root["coordinateMetadata"].value() or None
        if not scans:
            raise InputError(f"{path}: there are no scans in it")
        # A field that a scan lacks is zero there.
        types = {name: values.dtype for scan in scans for name, values in scan.items()}
        columns = {
            name: np.concatenate(
                [scan.get(name, np.zeros(len(scan["x"]), dtype)) for scan in scans]
            )
            for name, dtype in types.items()
        }
        super().__init__(path, records_of(columns))
