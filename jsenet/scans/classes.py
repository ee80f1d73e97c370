"""The classes of a dataset or a model."""

from collections.abc import Iterable
from typing import Self

from pydantic import model_validator

from jsenet.utils.schema import Record

# Inside jsenet, a label is an index into `Classes`, or one of these.
UNLABELLED = -1  # makes no edges
UNCONSIDERED = -2  # annotated, but none of the classes: makes its neighbours edges

MOST_CLASSES = 1000
_SPARSE = 0.03


def are_few_labels(labelled: int, points: int, ignored: int) -> bool:
    """Whether only a small share of the points has a class. The ignored ones do not count."""
    return labelled < _SPARSE * (points - ignored)


class Classes(Record):
    """Names, and the ids that stand for them in the user's files."""

    ids: tuple[int, ...]
    names: tuple[str, ...]

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if not len(self.ids) == len(self.names) == len(set(self.ids)) == len(set(self.names)):
            raise ValueError("each class needs an id and a name of its own")
        if not 1 <= len(self.ids) <= MOST_CLASSES:
            raise ValueError(f"there must be 1 to {MOST_CLASSES} classes, not {len(self.ids)}")
        if not all(0 <= id_ < 2**31 for id_ in self.ids):
            raise ValueError("class ids must lie between 0 and 2147483647")
        return self

    @classmethod
    def numbered(cls, names: Iterable[str]) -> Self:
        names = tuple(names)
        return cls(ids=tuple(range(len(names))), names=names)

    def by_id(self) -> dict[int, str]:
        return dict(zip(self.ids, self.names, strict=True))

    def indices_of(self, others: "Classes") -> list[int | None]:
        """For each of the `others`, the class here of the same name. Unnamed ones match by id."""
        names, indices = self.by_id(), {name.lower(): k for k, name in enumerate(self.names)}
        found = []
        for id_, name in others.by_id().items():
            if f"class_{id_}" in (name, names.get(id_)):
                name = names.get(id_, name)
            found.append(indices.get(name.lower()))
        return found

    def __len__(self) -> int:
        return len(self.ids)
