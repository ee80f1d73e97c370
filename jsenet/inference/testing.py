"""Votes on the scenes of a split, scores their original points, and writes them with labels."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from jsenet import ops
from jsenet.classes import Classes
from jsenet.data.scene import Parts, Scene
from jsenet.data.tiles import Fields, select
from jsenet.errors import InputError
from jsenet.inference.model import Model
from jsenet.inference.projection import nearest_on_grid
from jsenet.inference.voting import cover, vote
from jsenet.io import ply
from jsenet.metrics import Scores
from jsenet.progress import progress


def match_classes(model: Classes, data: Classes) -> tuple[np.ndarray, np.ndarray]:
    """For each of the data's classes, the model's; and for each of the model's, the id to write.

    Classes match by name, as datasets differ in their order. Unnamed ones match by id.
    """
    names = dict(zip(model.ids, model.names, strict=True))
    places = {name.lower(): k for k, name in enumerate(model.names)}
    ids, lookup = np.array(model.ids), []
    for id_, name in zip(data.ids, data.names, strict=True):
        if f"class_{id_}" in (name, names.get(id_)):
            name = names.get(id_, name)
        if name.lower() not in places:
            raise InputError(f"the run has no class '{name}', only {', '.join(model.names)}")
        lookup.append(places[name.lower()])
    # A class that the data lacks keeps the model's id, unless that means something else there.
    taken = np.isin(ids, data.ids)
    taken[lookup] = False
    ids[taken] = max(*model.ids, *data.ids) + 1 + np.arange(taken.sum())
    ids[lookup] = data.ids
    return np.array(lookup), ids


class Tester:
    """Gathers `scores` over scenes whose labels are places in `classes`."""

    def __init__(self, model: Model, classes: Classes, edge_radius: float) -> None:
        self.model = model
        self.edge_radius = edge_radius
        self.lookup, self.ids = match_classes(model.classes, classes)
        self.scores = Scores(len(model.classes))

    def test(self, scenes: Sequence[Scene], votes: int, folder: Path) -> None:
        """Writes `<scene>.ply` into the folder."""
        covers = [cover(scene, self.model.config, votes) for scene in scenes]
        with progress(None, "Voting", "sphere", total=sum(map(len, covers))) as bar:
            for scene, spheres in zip(scenes, covers, strict=True):
                results = vote(self.model, scene, spheres, bar)
                self._write(scene, results, folder / f"{scene.name}.ply")

    def _write(self, scene: Scene, results: Fields, path: Path) -> None:
        classes, edges = results["class_probabilities"], results["edge_scores"]
        predicted = classes.argmax(axis=1).astype(np.int32)
        columns = {
            "label": self.ids[predicted].astype(np.int32),
            "confidence": classes.max(axis=1),
            "edge": edges.max(axis=1),
            "edge_label": self.ids[edges.argmax(axis=1)].astype(np.int32),
        }
        position = np.float64 if scene.origin.any() else np.float32
        dtype = np.dtype(
            [(axis, position) for axis in "xyz"]
            + [(channel, np.uint8) for channel in ("red", "green", "blue")]
            + [(name, values.dtype) for name, values in columns.items()]
            + [("truth", np.int32)]
        )
        parts = scene.parts()

        def chunks() -> Iterator[np.ndarray]:
            for number, part in enumerate(parts):
                records = np.zeros(part.attributes["rows"], dtype)
                records[["x", "y", "z", "label", "edge_label", "truth"]] = (
                    *[np.nan] * 3,
                    -1,
                    -1,
                    -1,
                )
                for tile in part.tiles:
                    own = self._score_tile(scene, parts, number, tile, predicted, edges)
                    truth = np.where(own["labels"] >= 0, self.ids[own["labels"].clip(0)], -1)
                    values = [*(own["points"] + scene.origin).T, *own["colors"].T]
                    values += [column[own["nearest"]] for column in columns.values()]
                    records[own["rows"]] = np.rec.fromarrays([*values, truth], dtype)
                yield records

        ply.write_vertices(path, dtype, sum(part.attributes["rows"] for part in parts), chunks())

    def _score_tile(
        self,
        scene: Scene,
        parts: Parts,
        number: int,
        tile: np.ndarray,
        predicted: np.ndarray,
        edge_scores: np.ndarray,
    ) -> Fields:
        """Scores one part's points in a tile, and returns them with their `nearest` grid point."""
        near = parts.around(tile, self.edge_radius, ["colors", "labels", "rows"])
        near["nearest"] = nearest_on_grid(scene, near["points"])
        labelled = near["labels"] >= 0
        truth = near["labels"] = np.where(
            labelled, self.lookup[near["labels"].clip(0)], near["labels"]
        ).astype(np.int32)
        own = near["inside"] & (near["part"] == number)

        # A point without a class takes the same part in predicted boundaries as in true ones.
        guess = np.where(labelled, predicted[near["nearest"]], truth)
        scored = np.flatnonzero(own & labelled)
        true_edges, boundaries = (
            ops.edge_labels(near["points"], [len(truth)], labels, self.edge_radius, len(self.ids))
            .edge_classes.numpy()
            .take(scored, axis=0)
            for labels in (truth, guess)
        )
        self.scores.confusion.add(truth[scored], guess[scored])
        self.scores.edges.add(true_edges, edge_scores.take(near["nearest"][scored], axis=0))
        self.scores.boundaries.add(true_edges, boundaries)
        return select(near, own)
