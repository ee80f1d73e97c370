"""Labels the scenes of a split, scores their original points, and writes them out."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from jsenet import ops
from jsenet.inference.predictor import Predictor
from jsenet.inference.projection import RESULT_FIELDS, Nearest, fields_at
from jsenet.inference.results import Results
from jsenet.inference.voting import GridResults
from jsenet.io import Metadata, write_points
from jsenet.io.records import records_of
from jsenet.lines.edge_points import edge_points
from jsenet.lines.tracing import Polylines
from jsenet.metrics.lines import LineCounts, LineMatch
from jsenet.metrics.scores import BOUNDARY_WIDTH, Scores
from jsenet.models.network import COARSE
from jsenet.scans.classes import Classes
from jsenet.tiles.scene import Scene
from jsenet.tiles.store import Tiles
from jsenet.utils.arrays import Fields
from jsenet.utils.bugs import explain
from jsenet.utils.errors import InputError
from jsenet.utils.progress import delayed_progress, progress

_log = logging.getLogger(__name__)


def match_classes(model: Classes, data: Classes) -> tuple[np.ndarray, np.ndarray]:
    """For each of the data's classes, the model's; and for each of the model's, the id to write.

    Classes match by name, as datasets differ in their order. Unnamed ones match by id.
    """
    ids, found = np.array(model.ids), model.indices_of(data)
    if None in found:
        name = data.names[found.index(None)]
        raise InputError(f"the run has no class '{name}', only {', '.join(model.names)}")
    class_indices = np.array(found)
    # A class that the data lacks keeps the model's id, unless that means something else there.
    taken = np.isin(ids, data.ids)
    taken[class_indices] = False
    ids[taken] = max(*model.ids, *data.ids) + 1 + np.arange(taken.sum())
    ids[class_indices] = data.ids
    return class_indices, ids


class Tester:
    """Gathers `scores` over scenes whose labels are indices into `classes`."""

    def __init__(self, predictor: Predictor, classes: Classes, edge_radius: float) -> None:
        self.predictor, self.model = predictor, predictor.model
        self.edge_radius = edge_radius
        self.class_indices, self.ids = match_classes(self.model.classes, classes)
        self.scores = Scores(len(self.model.classes))
        self._scores_lines = predictor.draws_lines

    def test(self, scenes: Sequence[Scene], folder: Path) -> Scores:
        """The scores of all scenes together. It writes each as `<scene>.ply` into the folder."""
        folder.mkdir(parents=True, exist_ok=True)
        crops = sum(map(self.predictor.crop_count, scenes))
        with progress(None, "Voting", "crop", total=crops) as bar:
            for scene in scenes:
                with self.predictor.results(scene, folder, bar) as results:
                    if scene.class_points.any():
                        self._score(results)
                    self._write(results, folder / f"{scene.name}.ply")
        return self.scores

    def _score(self, results: Results) -> None:
        lines = None
        if self._scores_lines:
            with self._sparing_other_scores():
                lines = self._line_match(results)
        for tile in delayed_progress(results.nearest.parts.tiles(), "Scoring"):
            self._score_tile(tile, results.nearest, results.on_grid, lines)

    @contextmanager
    def _sparing_other_scores(self) -> Iterator[None]:
        """If the block fails, the test goes on without a line score."""
        try:
            yield
        except Exception as error:
            self._scores_lines = False
            self.scores.lines = LineCounts(len(self.ids))
            _log.warning("The lines get no score: %s", explain(error))

    def _model_labels(self, labels: np.ndarray) -> np.ndarray:
        return np.where(labels >= 0, self.class_indices[labels.clip(0)], labels).astype(np.int32)

    def _line_match(self, results: Results) -> LineMatch | None:
        """For the tiles to add their true edges to. None for outlines, which it scores at once."""
        lines = results.polylines()
        if results.lines_are_outlines:
            self._score_outlines(results.scene, results.on_grid, lines)
            return None
        return LineMatch(self.scores.lines, lines, self.model.config.grid_size)

    def _score_outlines(self, scene: Scene, grid_results: GridResults, lines: Polylines) -> None:
        """They are compared with those of the true classes, from above."""
        truth = self._model_labels(scene.grid.read(["labels"])["labels"])
        classes, grid_size = np.eye(len(self.ids)), self.model.config.grid_size

        def true_results(rows: np.ndarray) -> Fields:
            guess = grid_results.take(rows)["class_probabilities"].argmax(axis=1)
            return {"class_probabilities": classes[np.where(truth[rows] >= 0, truth[rows], guess)]}

        points, of_class, _ = edge_points(scene, true_results, None, is_plan=True)
        flat = {k: [line * (1, 1, 0) for line in own] for k, own in lines.items()}
        match = LineMatch(self.scores.lines, flat, grid_size)
        match.add(points * (grid_size, grid_size, 0), classes[of_class] > 0)

    @ops.on_cpu()
    def _score_tile(
        self, tile: np.ndarray, nearest: Nearest, grid_results: GridResults, lines: LineMatch | None
    ) -> None:
        parts = nearest.parts
        # A mesh's vertices carry its surface's edges.
        mesh_edges = {"edge_classes"} & parts[0].names
        near = parts.around(
            tile, max(self.edge_radius, BOUNDARY_WIDTH), ["labels", "rows", *mesh_edges]
        )
        truth = self._model_labels(near["labels"])
        scored = np.flatnonzero(near["inside"] & (truth >= 0))
        on_grid, result_rows = np.unique(
            nearest.of(near["part"], near["rows"]), return_inverse=True
        )
        results = grid_results.take(on_grid)

        def edges_of(labels: np.ndarray, radius: float) -> list[np.ndarray]:
            edges = ops.edge_labels(near["points"], [len(labels)], labels, radius, len(self.ids))
            return [bits.numpy().take(scored, axis=0) for bits in edges]

        true_edges = true_boundaries = edges_of(truth, self.edge_radius)[0]
        if mesh_edges:
            true_edges = np.zeros_like(true_boundaries)
            bits = np.unpackbits(
                near["edge_classes"][scored], axis=1, count=len(self.class_indices)
            )
            true_edges[:, self.class_indices] = bits
        if lines and self._scores_lines:
            with self._sparing_other_scores():
                lines.add(near["points"][scored], true_edges)
        for stage in ("", COARSE):
            if (edge_scores := results.get(f"{stage}edge_scores")) is not None:
                histogram = getattr(self.scores, f"{stage}edges")
                histogram.add(true_edges, edge_scores, result_rows[scored])
            if (probabilities := results.get(f"{stage}class_probabilities")) is not None:
                confusion = getattr(self.scores, f"{stage}confusion")
                confusion.add(truth[scored], probabilities.argmax(axis=1)[result_rows[scored]])
        if "class_probabilities" in results:
            # A point without a class takes the same part in predicted boundaries as in true ones.
            guess = np.where(
                truth >= 0, results["class_probabilities"].argmax(1)[result_rows], truth
            )
            self.scores.boundaries.add(true_boundaries, edges_of(guess, self.edge_radius)[0])
            band = scored[edges_of(truth, BOUNDARY_WIDTH)[1]]
            self.scores.boundary_confusion.add(truth[band], guess[band])

    def _write(self, results: Results, path: Path) -> None:
        scene, nearest = results.scene, results.nearest
        position = np.float64 if scene.origin.any() else np.float32
        to_file = np.linalg.inv(scene.frame)

        def records(part: Tiles, on_grid: np.ndarray) -> np.ndarray:
            fields = part.read(["points", "colors", "labels", "rows"])
            rows, labels = fields["rows"], self._model_labels(fields["labels"])
            points = np.full((len(on_grid), 3), np.nan, position)
            colors, truth = np.zeros(points.shape, np.uint8), np.full(len(points), -1, np.int32)
            points[rows], colors[rows] = (
                (fields["points"] + scene.origin) @ to_file,
                fields["colors"],
            )
            truth[rows] = np.where(labels >= 0, self.ids[labels.clip(0)], -1)
            columns = dict(
                zip([*"xyz", "red", "green", "blue"], [*points.T, *colors.T], strict=True)
            )
            return records_of(
                {**columns, **fields_at(results.on_grid, on_grid, self.ids), "truth": truth}
            )

        names = dict(zip(self.ids.tolist(), self.model.classes.names, strict=True))
        descriptions: dict[str, str] = {}
        for output in results.on_grid.names:
            descriptions |= RESULT_FIELDS.get(output, {})
        descriptions["truth"] = "True class id, or -1 for none"
        chunks = map(records, nearest.parts, nearest.by_part)
        write_points(path, len(nearest.rows), chunks, None, Metadata(classes=names), descriptions)
