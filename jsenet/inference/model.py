"""A trained model."""

import functools
import hashlib
import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike
from tensorflow.types.experimental import TensorLike

from jsenet.inference.one_pass import confidence_judge, room_results
from jsenet.inference.projection import Nearest, results_at, summarise
from jsenet.inference.voting import Votes, check_votes, vote
from jsenet.io import Metadata, PointFile, open_points
from jsenet.io.lines import Line
from jsenet.io.records import records_of
from jsenet.layers.base import Tensors
from jsenet.lines.tracing import Polylines, trace
from jsenet.models.network import Network
from jsenet.models.registry import cover_of, family_of
from jsenet.ops.shapes import Shapes
from jsenet.runs import shipped
from jsenet.runs.loading import read_model
from jsenet.runs.record import ModelRecord
from jsenet.scans.examining import examine, summary
from jsenet.scans.file import FileSource
from jsenet.scans.kind import is_landscape
from jsenet.scans.orientation.up import Judge, best, judged
from jsenet.scans.scan import Scan
from jsenet.settings.presets import DEFAULT_VOTES
from jsenet.tiles.feature_scales import Scale, require_as_trained
from jsenet.tiles.prepare import TileSettings, prepare
from jsenet.tiles.scene import Scene
from jsenet.utils import cache
from jsenet.utils.errors import InputError
from jsenet.utils.files import PathLike
from jsenet.utils.progress import delayed_progress
from jsenet.utils.variables import Arrays, assign

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Prediction:
    """What a model says of each point. What it has no stream for is None.

    A point that is not finite has the label -1 and NaN scores.
    """

    labels: np.ndarray | None  # (N,) int32, in the dataset's own ids
    class_probabilities: np.ndarray | None  # (N, K) float32
    edge_scores: np.ndarray | None  # (N, K) float32, in 0..2


class _Arrays(PointFile):
    """They should be in metres, but nothing says that they are."""

    @property
    def states_units(self) -> bool:
        return False


def file_of_arrays(
    points: ArrayLike, colors: ArrayLike | None, fields: Mapping[str, ArrayLike] | None
) -> PointFile:
    points = np.asarray(points)
    columns: dict[str, np.ndarray] = {}
    for names, values in ("xyz", points), (("red", "green", "blue"), colors):
        if values is not None:
            if np.shape(values) != (len(points), 3):
                name = "points" if values is points else "colors"
                raise InputError(f"{name} must have shape (N, 3), not {np.shape(values)}")
            columns |= dict(zip(names, np.transpose(values), strict=True))
    for name, values in (fields or {}).items():
        if np.shape(values) != (len(points),):
            raise InputError(f"the field '{name}' must have shape (N,), not {np.shape(values)}")
        columns[name] = np.asarray(values)
    return _Arrays(Path("points"), records_of(columns), Metadata(units=(1, 1)))


class Model:
    """A trained model: a run, an export or one that ships, as `load` opens it.

    Attributes:
        folder: where it is stored, or the name of one that ships.
        record: all that is known of it but its weights.
        config: the run's settings.
        classes: their `names` and `ids`, in the order of the outputs' columns.
        step: of the weights.
    """

    def __init__(self, folder: Path, record: ModelRecord, weights: Arrays) -> None:
        self.folder, self.record, self._stored_weights = folder, record, weights
        self.config, self.classes, self.step = record.config, record.classes, record.step

    @functools.cached_property
    def network(self) -> Network:
        """The Keras model."""
        network = self.record.build_network()
        assign(network.named_weights(), self._stored_weights, self.folder)
        network.enter_stage(self.record.stage)
        return network

    @functools.cached_property
    def _forward(self) -> Callable[..., Tensors]:
        return self.network.lazy_forward()

    @property
    def feature_scales(self) -> dict[str, Scale]:
        """Of the extra features in training, by lower-case name."""
        names, scales = self.config.extra_features, {}
        for column, name in enumerate(names, -len(names)):
            assert self.network.standardize
            scales[name.lower()] = Scale(*self.network.standardize.moments(column))
        return scales

    def is_as_stored(self) -> bool:
        """Whether nobody has changed the network's weights."""
        weights = self.network.named_weights().items()
        return all(np.array_equal(w, self._stored_weights[name]) for name, w in weights)

    def forward(
        self, points: TensorLike, features: TensorLike, lengths: TensorLike
    ) -> dict[str, np.ndarray]:
        """One pass over one batch of crops.

        Args:
            points: (N, 3) float32, metres: stacked crops, as the model was trained on them.
            features: (N, C) float32: the columns that `config.feature_names` lists.
            lengths: (B,) int32: the points of each crop.

        Returns:
            `class_probabilities` and `edge_scores` (in 0..2), each (N, K) float32, if it has them.
        """
        shapes = Shapes()
        outputs = self._forward(
            shapes.floats("points", points, "N 3"),
            shapes.floats("features", features, f"N {self.config.feature_count}"),
            shapes.ints("lengths", lengths, "B"),
        )
        return {name: values.numpy() for name, values in outputs.items()}

    def predict(
        self,
        points: ArrayLike | PathLike,
        colors: ArrayLike | None = None,
        votes: int | None = None,
        fields: Mapping[str, ArrayLike] | None = None,
        *,
        units: str | None = None,
        up: str | None = None,
        windows: bool = False,
    ) -> Prediction:
        """Labels a whole scan.

        Args:
            points: (N, 3), metres, anywhere; or the path of a point cloud file, which has
                its own colours and fields.
            colors: (N, 3), in 0..1, 0..255 or 0..65535.
            votes: labels by voting, with so many crops on each point at the least.
            fields: (N,) values for each of the model's `extra_features`, by name.
            units: "m", "cm", "mm", "in", "ft" or "us-ft". It overrules what a file states.
            up: "z" or "y". By default it is found from the points.
            windows: labels by large windows. Without either, it is as the setting `windows` says.
        """
        source = self._upright_input(points, colors, fields, units, up)
        with self.voting(self.scan_of(source), self.choose_votes(votes, windows)) as (scene, said):
            outputs = results_at(said, Nearest(scene).rows[: source.file.count])
        labels = summarise(outputs, np.array(self.classes.ids)).get("label")
        return Prediction(labels, outputs.get("class_probabilities"), outputs.get("edge_scores"))

    def lines(
        self,
        points: ArrayLike | PathLike,
        colors: ArrayLike | None = None,
        votes: int | None = None,
        fields: Mapping[str, ArrayLike] | None = None,
        *,
        units: str | None = None,
        up: str | None = None,
        windows: bool = False,
    ) -> list[Line]:
        """The edges of a whole scan as polylines. The arguments are those of `predict`."""
        source = self._upright_input(points, colors, fields, units, up)
        with self.voting(self.scan_of(source), self.choose_votes(votes, windows)) as (scene, said):
            return self.lines_of(source, scene, said)

    def _upright_input(
        self,
        points: ArrayLike | PathLike,
        colors: ArrayLike | None,
        fields: Mapping[str, ArrayLike] | None,
        units: str | None,
        up: str | None,
    ) -> FileSource:
        if not isinstance(points, str | os.PathLike):
            file = file_of_arrays(points, colors, fields)
        elif colors is None and fields is None:
            file = open_points(Path(points).expanduser())
        else:
            raise InputError(f"{points}: a file has its own colors and fields")
        source = self.source_of(file, units, up)
        self.warn_unless_suited(source)
        return self.upright(source)

    def warn_unless_suited(self, source: FileSource) -> None:
        """Logs a warning if the file is another kind of scan than this model is for."""
        shows_landscape = is_landscape(source)
        if shows_landscape != self.config.is_for_landscapes:
            seen, known = "a building", "landscapes"
            if shows_landscape:
                seen, known = "a landscape", "buildings"
            message = "%s looks like %s, and the model %s is for %s"
            _log.warning(message, source.file.path, seen, self.folder, known)

    def trace_lines(self, scene: Scene, votes: Votes, area: np.ndarray | None = None) -> Polylines:
        """From its edge stream if that has thresholds, and otherwise from its classes' borders."""
        has_classes = "class_probabilities" in votes.names
        thresholds = self.record.usable_edge_thresholds if "edge_scores" in votes.names else None
        if not (thresholds or has_classes):
            raise InputError(f"{self.folder}: lines need its edge thresholds; run jsenet test")
        return trace(scene, votes.take, thresholds, self.draws_plans, area)

    @property
    def draws_plans(self) -> bool:
        """Whether its lines are the outlines of its classes as seen from above."""
        return self.config.is_for_landscapes and "class_probabilities" in self.network.results

    def lines_of(
        self, source: FileSource, scene: Scene, votes: Votes, is_clipped: bool = False
    ) -> list[Line]:
        """In the file's own coordinates. Those that `is_clipped` end at its bounding box."""
        area = None
        if is_clipped:
            area = np.sort(source.in_metres(source.file.bounds()) - scene.origin, axis=0)[:, :2]
        to_file = np.linalg.inv(source.frame)
        return [
            Line(self.classes.names[k], (vertices + scene.origin) @ to_file)
            for k, lines in self.trace_lines(scene, votes, area).items()
            for vertices in lines
        ]

    @functools.cached_property
    def fingerprint(self) -> str:
        """A key that changes with the weights."""
        digest = hashlib.sha256()
        for weight in self.network.weights:
            digest.update(weight.numpy().tobytes())
        return digest.hexdigest()

    def source_of(
        self, file: PointFile, units: str | None = None, up: str | None = None
    ) -> FileSource:
        """A file as this model reads it."""
        learnt = self.classes.ids if self.record.learnt_classification else ()
        return FileSource(file, self.config.extra_features, units, up, learnt)

    @property
    def takes_windows(self) -> bool:
        """Whether its network can take a room in one piece."""
        return family_of(self.config.model).croppers[self.config.crops].windows is not None

    @property
    def can_judge(self) -> bool:
        """Whether its confidence can tell which way is up in a room."""
        has_classes = "class_probabilities" in self.network.results
        return has_classes and self.takes_windows and not self.config.is_for_landscapes

    def judge_of(self, points: np.ndarray, colors: np.ndarray) -> Judge | None:
        """For a `Sample` of a scan."""
        if not self.can_judge:
            return None
        results = functools.partial(room_results, self.config, self._forward)
        return confidence_judge(self.config, results, tf.constant(points), tf.constant(colors))

    def upright(self, source: FileSource) -> FileSource:
        """A file with z up. It is refused if it states no units and cannot be in metres."""
        source.require_plausible_scale(self.config.grid_size)
        close, sample = examine(source, self.config.is_for_landscapes)
        if sample and len(close.scores) > 1:
            close = judged(close, self.judge_of(sample.points, sample.colors))
        return source.turned(best(close))

    def choose_votes(self, votes: int | None, windows: bool) -> int | None:
        """The votes to label a scan with, or None for windows."""
        check_votes(votes, windows)
        return votes or (None if windows or self.config.windows else DEFAULT_VOTES)

    def scan_of(self, source: FileSource) -> Scan:
        """Refuses a file that this model cannot label."""
        file = source.file
        if self.config.use_color and not source.has_color and file.count:
            if not self.config.color_dropout:
                raise InputError(f"{file.path}: it has no colour, which this model needs")
            _log.warning("%s has no colour; labelling it by shape alone", file.path)
        _log.info("%s: %s", file.path, summary(source))
        return source.scan(self.config.grid_size)

    def scene_of(self, scan: Scan, folder: Path) -> Scene:
        """Tiles a scan in this folder. It refuses features on another scale than in training."""
        (scene,) = prepare([scan], TileSettings.of(self.config, len(self.classes)), folder)
        require_as_trained([scene], self.config.extra_features, self.feature_scales)
        return scene

    @contextmanager
    def votes_on(self, scene: Scene, votes: int | None) -> Iterator[Votes]:
        """Labels a scene that `scene_of` has made. The results last for the block."""
        cover = cover_of(scene, self.config, windows=not votes)
        plans = cover.cover(votes or 1)
        bar = delayed_progress(None, "Labelling", total=len(plans))
        with bar, vote(self._forward, cover, plans, bar, scene.folder) as results:
            bar.close()
            yield results

    @contextmanager
    def voting(self, scan: Scan, votes: int | None) -> Iterator[tuple[Scene, Votes]]:
        """Tiles a scan in a temporary folder and labels it. The results last for the block."""
        with cache.scratch_folder() as folder:
            scene = self.scene_of(scan, folder)
            with self.votes_on(scene, votes) as results:
                yield scene, results


def load(folder: PathLike, checkpoint: str = "last") -> Model:
    """Opens a run, an export, "indoor" or "aerial". A run also has the `checkpoint` "best"."""
    path = Path(folder).expanduser()
    return Model(path, *read_model(path, checkpoint))


def load_shipped(name: str) -> Model:
    """Even if the working directory holds a run of that name."""
    return Model(Path(name), shipped.read_record(name), shipped.read_weights(name))


def as_model(model: Model | PathLike, checkpoint: str = "last") -> Model:
    return model if isinstance(model, Model) else load(model, checkpoint)
