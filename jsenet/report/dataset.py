"""What `jsenet prepare` found."""

from collections.abc import Mapping, Sequence

import numpy as np

from jsenet.classes import Classes
from jsenet.config import Config
from jsenet.data.scene import Scene
from jsenet.data.survey import Density
from jsenet.report.tables import percent, table

_SURVEYED_SCENES = 20


def _density(scene: Scene) -> Density:
    """Of the scene's largest room or piece."""
    points = max(scene.parts(), key=len).read(["points"])["points"]
    return Density.of(points)._replace(points=scene.points)


def describe(splits: Mapping[str, Sequence[Scene]], classes: Classes, config: Config) -> str:
    """Counts for each split; and for the first, the classes' shares and the sizes that suit."""
    rows = [["split", "scenes", "points", "edge points", "grid points"]]
    for split, scenes in splits.items():
        counts = [(1, scene.points, scene.edge_points, len(scene.grid)) for scene in scenes]
        rows.append([split, *(f"{sum(column):,}" for column in zip(*counts, strict=True))])

    split, scenes = next(iter(splits.items()))
    points, edges = np.sum([(s.class_points, s.class_edges) for s in scenes], axis=0)
    total = sum(scene.points for scene in scenes)
    shares = [[f"class in {split}", "id", "% of points", "its edges, % of points"]]
    for name, id_, own, own_edges in zip(classes.names, classes.ids, points, edges, strict=True):
        shares.append(
            [name, str(id_), *(percent(n / total if own else None) for n in (own, own_edges))]
        )
    any_edge = sum(scene.edge_points for scene in scenes)
    shares.append(["any", "", percent(points.sum() / total), percent(any_edge / total)])

    density = Density.typical([_density(s) for s in scenes[:: len(scenes) // _SURVEYED_SCENES + 1]])
    sizes = [["metres", "in use", "would suit"]]
    sizes += ([k, f"{getattr(config, k):g}", f"{v:g}"] for k, v in density.sizes(config).items())
    spacing = f"Points lie about {density.spacing:.2g} m apart."
    return "\n\n".join([table(rows), table(shares), f"{spacing}\n{table(sizes)}", ""]).rstrip("\n")
