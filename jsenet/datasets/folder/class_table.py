"""A folder's classes, from the ids in its files and the names in its clicks."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from jsenet.scans.classes import UNLABELLED, Classes
from jsenet.scans.las_codes import FIRST_USER_CODE, standard_code


class ClassTable:
    """Which class each id and each clicked name stands for.

    Args:
        names: by id. Ids that share a name are one class, under the first of them.
        clicked: the names that clicks have. One that is new gets an id that is free.
        ignored: ids that are no class.
        in_las_codes: a new name gets its ASPRS code, or else one that is left to the user.

    Attributes:
        names: by id, with the clicked ones.
        groups: for each class, its ids.
    """

    def __init__(
        self,
        names: Mapping[int, str],
        clicked: Iterable[str],
        ignored: Collection[int],
        in_las_codes: bool,
    ) -> None:
        self.names, self._ignored = dict(names), ignored
        for name in sorted(set(clicked), key=lambda name: (name.lower(), name)):
            if id_of(name, self.names) is None:
                self.names[self._free_id(name, in_las_codes)] = name

        ids_by_name: dict[str, list[int]] = {}
        for id_, name in self.names.items():
            if id_ not in ignored:
                ids_by_name.setdefault(_plain(name), []).append(id_)
        self.groups = sorted(ids_by_name.values())
        self._labels = {id_: label for label, ids in enumerate(self.groups) for id_ in ids}

    def _free_id(self, name: str, in_las_codes: bool) -> int:
        after_all = max([*self.names, *self._ignored], default=-1) + 1
        if not in_las_codes:
            return after_all
        code = standard_code(name)
        if code and code not in self._ignored and self.names.get(code) in (None, unnamed(code)):
            return code
        return max(FIRST_USER_CODE, after_all)

    def classes(self, origin: Path) -> Classes:
        """An error names their `origin`."""
        ids = [group[0] for group in self.groups]
        return Classes.parse({"ids": ids, "names": [self.names[id_] for id_ in ids]}, origin)

    def knows(self, id_: int) -> bool:
        """Whether an id is a class's, or is to be ignored."""
        return id_ in self._labels or id_ in self._ignored

    def label_of(self, id_: int) -> int:
        """The index of the class that has this id, or else UNLABELLED."""
        return self._labels.get(id_, UNLABELLED)

    def clicked_id(self, name: str) -> int:
        """The id that one of the clicked names stands for."""
        id_ = id_of(name, self.names)
        assert id_ is not None
        return id_

    def ignored_names(self) -> list[str]:
        """The names that only ignored ids have."""
        learnt = {_plain(self.names[group[0]]) for group in self.groups}
        ignored = [self.names[id_] for id_ in self._ignored if id_ in self.names]
        return [name for name in ignored if _plain(name) not in learnt]


def unnamed(id_: int) -> str:
    """What a class is called that nobody has named."""
    return f"class_{id_}"


def id_of(name: str, names: Mapping[int, str]) -> int | None:
    """The id of the class that a click names: in any letter case, by its id, or as ASPRS does."""
    for id_, known in names.items():
        if _plain(known) == _plain(name):
            return id_
    if name.isdecimal() and int(name) in names:
        return int(name)
    code = standard_code(name)
    if code and code in names and standard_code(names[code]) == code:
        return code
    return None


def _plain(name: str) -> str:
    return name.strip().lower()
