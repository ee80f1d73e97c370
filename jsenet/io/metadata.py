"""What a file says of its points as a whole, and the comment lines that carry it."""

import json
import re
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from pyproj import CRS

from jsenet.io import crs as systems
from jsenet.io import units as lengths
from jsenet.io.units import Units

_LINE_LENGTH = 900  # CloudCompare, MeshLab and Open3D refuse a PLY comment of over 1,024 bytes.
_STRING = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-f]{4})*"'  # in JSON
_COMMENTS = {
    "crs": r"(?:crs|srs|coordinate system)\b[\s:=]*(.+)|(epsg:\d+)",
    "units": r"units?\b[\s:=]*([^,]+?)(?:, z in (.+))?",
    "up": r"up ([yz])",
    "no_data": r"no_data (.+) (-?[\d.]+(?:e[-+]?\d+)?)",
    "class": rf"class (\d+) ({_STRING})",
    "scan": rf"labelled copy of ({_STRING})",
    "job": r"labelled by jsenet, job (\w+)",
}


def _match(kind: str, comment: str) -> re.Match[str] | None:
    return re.fullmatch(_COMMENTS[kind], comment.strip(), re.IGNORECASE)


def other_comments(comments: Iterable[str]) -> list[str]:
    """Those that state no metadata."""
    comments = list(comments)
    stated = Metadata.from_comments(comments)
    unread = {kind for kind in ("crs", "units") if not getattr(stated, kind)}
    return [c for c in comments if not any(_match(kind, c) for kind in _COMMENTS.keys() - unread)]


@dataclass(frozen=True)
class Metadata:
    """Each is None or empty unless the file states it."""

    crs: CRS | None = None
    units: Units | None = None  # They overrule those of the `crs`.
    up: str | None = None  # "y" or "z"
    no_data: Mapping[str, float] = field(default_factory=dict)  # by field: the value for "missing"
    classes: Mapping[int, str] = field(default_factory=dict)  # the names of the labels, by id
    job: str | None = None  # a key of the model, the options and the input that gave the labels
    scan: str | None = None  # the name of that input, without its folder

    @classmethod
    def from_comments(cls, comments: Iterable[str]) -> "Metadata":
        comments = list(comments)
        found = {kind: [m for c in comments if (m := _match(kind, c))] for kind in _COMMENTS}
        pieces = [match[1] or match[2] for match in found["crs"]]
        pairs = [(lengths.parse(m[1]), lengths.parse(m[2] or m[1])) for m in found["units"]]
        return cls(
            crs=systems.parse(" ".join(dict.fromkeys(pieces))),
            units=next(((flat, upright) for flat, upright in pairs if flat and upright), None),
            up=next((match[1].lower() for match in found["up"]), None),
            no_data={match[1]: float(match[2]) for match in found["no_data"]},
            classes={int(match[1]): json.loads(match[2]) for match in found["class"]},
            job=next((match[1] for match in found["job"]), None),
            scan=next((json.loads(match[1]) for match in found["scan"]), None),
        )

    def comments(self) -> list[str]:
        """Short lines of ASCII."""
        lines = [f"labelled by jsenet, job {self.job}"] if self.job else []
        if self.scan and len(quoted := json.dumps(self.scan)) < _LINE_LENGTH:
            lines.append(f"labelled copy of {quoted}")
        if self.crs:
            spaced = systems.wkt(self.crs).replace("],", "], ")
            pieces = textwrap.wrap(spaced, _LINE_LENGTH, break_on_hyphens=False)
            lines += (f"crs {piece}" for piece in pieces)
        if self.units:
            flat, upright = map(lengths.name_of, self.units)
            lines.append(f"units {flat}" if flat == upright else f"units {flat}, z in {upright}")
        if self.up:
            lines.append(f"up {self.up}")
        lines += (f"no_data {name} {value!r}" for name, value in self.no_data.items())
        # A letter takes up to twelve bytes as JSON.
        longest = _LINE_LENGTH // 12
        lines += (f"class {i} {json.dumps(name[:longest])}" for i, name in self.classes.items())
        return [line.encode("ascii", "replace").decode() for line in lines]

    def with_crs(self, crs: CRS | None) -> "Metadata":
        """With this system unless it has one, and with the system's units unless it has others."""
        crs = self.crs or crs
        return replace(self, crs=crs, units=self.units or (systems.units_of(crs) if crs else None))
