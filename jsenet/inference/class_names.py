"""Classes' names as users type them, and as parts of the names of files and fields."""

import unicodedata
from collections.abc import Iterable, Sequence

from jsenet.scans.classes import Classes
from jsenet.utils.errors import InputError, did_you_mean

_LONGEST_SLUG = 20  # letters


def _slug(name: str) -> str:
    """In lower case, with `_` between its words: "Fire door (é)" gives "fire_door_é"."""
    letters = unicodedata.normalize("NFC", name).lower()
    # Letters, numbers and marks. Many scripts write their vowels as marks.
    spaced = "".join(c if unicodedata.category(c)[0] in "LNM" else " " for c in letters)
    return "_".join(spaced.split())


def class_slugs(classes: Classes) -> list[str]:
    """For each class, a distinct form of its name that is safe in a file's or a field's name."""
    slugs = [_slug(name)[:_LONGEST_SLUG] for name in classes.names]
    if all(slugs) and len(set(slugs)) == len(slugs) and "label" not in slugs:
        return slugs
    return [f"{id_}_{slug}"[:_LONGEST_SLUG] for id_, slug in zip(classes.ids, slugs, strict=True)]


def split_names(names: str | Iterable[str | int]) -> tuple[str, ...]:
    """The names in "wall, floor", or in a list."""
    words = names.split(",") if isinstance(names, str) else map(str, names)
    return tuple(word.strip() for word in words if word.strip())


def find_class(word: str, classes: Classes) -> int | None:
    """The index of the class with this name or id. Case and punctuation need not agree."""
    if word in classes.names:
        return classes.names.index(word)
    slugs = [_slug(name) for name in classes.names]
    if _slug(word) and _slug(word) in slugs:
        return slugs.index(_slug(word))
    if word.isdecimal() and int(word) in classes.ids:
        return classes.ids.index(int(word))
    return None


def require_known(words: Iterable[str], known: Sequence[Classes], problem: str) -> None:
    """Refuses a word that is a class in none of the `known`. The message starts with `problem`."""
    for word in words:
        if all(find_class(word, classes) is None for classes in known):
            names = dict.fromkeys(name for classes in known for name in classes.names)
            raise InputError(f"{problem} '{word}'; {did_you_mean(word, names)}")
