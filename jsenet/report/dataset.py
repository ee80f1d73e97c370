"""What `jsenet prepare` found."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from jsenet.datasets import Dataset
from jsenet.report.tables import percent, table
from jsenet.scans.density import Density
from jsenet.settings.config import Config
from jsenet.tiles.scene import Scene
from jsenet.utils.text import printable

_SURVEYED_SCENES = 20


def _density(scene: Scene) -> Density:
    """Of the scene's largest room or piece."""
    points = max(scene.parts(), key=len).read(["points"])["points"]
    return Density.of(points)._replace(points=scene.points)


def label_notes(data: Dataset, splits: Iterable[str]) -> list[str]:
    """Where the labels come from, how the files are read, and which ids are one class."""
    notes = []
    for split in splits:
        counts = [
            f"{count} with {f'the field {field!r}' if field else 'none'}"
            for field, count in data.label_fields(split).items()
        ]
        clicks = [f"{name} {count}" for name, count in sorted(data.click_counts(split).items())]
        if counts and (any(data.label_fields(split)) or not clicks):
            notes.append(f"Labels of the files in {split}: {', '.join(counts)}.")
        if clicks:
            notes.append(f"Clicks in {split}: {', '.join(clicks)}.")
        notes += data.reading_notes(split)
    names = dict(zip(data.classes.ids, data.classes.names, strict=True))
    for ids in data.merged_ids():
        listed = ", ".join(map(str, ids))
        notes.append(f"The ids {listed} are one class, {names[ids[0]]}, written as {ids[0]}.")
    return notes


def describe(splits: Mapping[str, Sequence[Scene]], data: Dataset, config: Config) -> str:
    """Counts for each split; and for the first, the classes' shares and the sizes that suit."""
    rows = [["split", "scenes", "points", "edge points", "grid points", "% with no label"]]
    for split, scenes in splits.items():
        counts = [(1, scene.points, scene.edge_points, len(scene.grid)) for scene in scenes]
        labelled = sum(s.class_points.sum() for s in scenes) / sum(s.points for s in scenes)
        totals = (f"{sum(column):,}" for column in zip(*counts, strict=True))
        rows.append([split, *totals, percent(1 - labelled)])

    classes = data.classes
    split, scenes = next(iter(splits.items()))
    points, edges = np.sum([(s.class_points, s.class_edges) for s in scenes], axis=0)
    total = sum(scene.points for scene in scenes)
    shares = [[f"class in {split}", "id", "% of points", "its edges, % of points"]]
    for name, id_, count, edge_count in zip(classes.names, classes.ids, points, edges, strict=True):
        shares.append(
            [name, str(id_), *(percent(n / total if count else None) for n in (count, edge_count))]
        )
    any_edge = sum(scene.edge_points for scene in scenes)
    shares.append(["any", "", percent(points.sum() / total), percent(any_edge / total)])

    density = Density.typical([_density(s) for s in scenes[:: len(scenes) // _SURVEYED_SCENES + 1]])
    sizes = [["metres", "in use", "would suit"]]
    sizes += ([k, f"{getattr(config, k):g}", f"{v:g}"] for k, v in density.sizes(config).items())
    spacing = f"Points lie about {density.spacing:.2g} m apart."
    parts = [table(rows), "\n".join(map(printable, label_notes(data, splits))), table(shares)]
    return "\n\n".join([*filter(None, parts), f"{spacing}\n{table(sizes)}"])
