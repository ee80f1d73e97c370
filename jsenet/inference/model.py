"""A trained model."""

import functools
import hashlib
import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from tensorflow.types.experimental import TensorLike

from jsenet.data.croppers import cropper_of
from jsenet.data.feature_scales import require_as_trained
from jsenet.data.prepare import TileSettings, prepare
from jsenet.data.sources.file import FileSource
from jsenet.inference.projection import Nearest, results_at, summarise
from jsenet.inference.voting import Votes, vote
from jsenet.io import Metadata, PointFile
from jsenet.io.records import records_of
from jsenet.models import build_network
from jsenet.ops.shapes import Shapes
from jsenet.runs import checkpoints
from jsenet.runs.stored import DEFAULT_VOTES, Stored, read_model
from jsenet.utils import files
from jsenet.utils.errors import InputError
from jsenet.utils.progress import progress

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Prediction:
    """What a model says of each point. What it has no stream for is None.

    A point that is not finite has the label -1 and NaN scores.
    """

    labels: np.ndarray | None  # (N,) int32, in the dataset's own ids
    class_probabilities: np.ndarray | None  # (N, K) float32
    edge_scores: np.ndarray | None  # (N, K) float32, in 0..2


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
    return PointFile(Path("points"), records_of(columns), Metadata(units=(1, 1)))


class Model:
    """The network of a run or an export, with its weights.

    Attributes:
        config: the run's settings.
        classes: their `names` and `ids`, in the order of the outputs' columns.
        network: the Keras model.
        step: of the weights.
    """

    def __init__(self, stored: Stored) -> None:
        self.trained = trained = stored.trained
        self.config, self.classes, self.step = trained.run.config, trained.run.classes, trained.step
        self.feature_scales = stored.feature_scales()
        self.network = build_network(trained.run)
        checkpoints.assign(self.network.named_weights(), stored.weights, stored.origin)
        self.network.enter_stage(trained.stage)
        self._forward = self.network.trace_forward()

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
        points: ArrayLike,
        colors: ArrayLike | None = None,
        votes: int = DEFAULT_VOTES,
        fields: Mapping[str, ArrayLike] | None = None,
    ) -> Prediction:
        """Labels a whole scan by voting.

        Args:
            points: (N, 3), metres, z up, anywhere.
            colors: (N, 3), in 0..1, 0..255 or 0..65535.
            votes: how many crops see each point, at the least.
            fields: (N,) values for each of the model's `extra_features`, by name.
        """
        file = file_of_arrays(points, colors, fields)
        with self.voting(self.source_of(file), votes) as (nearest, results):
            outputs = results_at(results, nearest.rows)
        labels = summarise(outputs, np.array(self.classes.ids)).get("label")
        return Prediction(labels, outputs.get("class_probabilities"), outputs.get("edge_scores"))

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
        learnt = self.classes.ids if self.trained.run.learnt_classification else ()
        return FileSource(file, self.config.extra_features, units, up, learnt)

    @contextmanager
    def voting(self, source: FileSource, votes: int) -> Iterator[tuple[Nearest, Votes]]:
        """Tiles a file in a temporary folder and votes on it. The results last for the block."""
        if votes < 1:
            raise InputError(f"votes must be at least 1, not {votes}")
        file = source.file
        source.require_plausible_scale(self.config.grid_size)
        scan = source.scan(self.config.grid_size)
        if self.config.use_color and not source.has_color and file.count:
            if not self.config.color_dropout:
                raise InputError(f"{file.path}: it has no colour, which this model needs")
            _log.warning("%s has no colour; labelling it by shape alone", file.path)
        with files.scratch_folder() as folder:
            settings = TileSettings.of(self.config, len(self.classes))
            (scene,) = prepare([scan], settings, folder)
            require_as_trained([scene], self.config.extra_features, self.feature_scales)
            cropper = cropper_of([scene], self.config, training=False)
            regions = cropper.cover(votes)
            bar = progress(None, "Voting", "crop", total=len(regions))
            with (
                bar,
                vote(self._forward, cropper, regions, bar, folder) as results,
            ):
                bar.close()
                yield Nearest(scene), results


def load(folder: str | os.PathLike[str], checkpoint: str = "last") -> Model:
    """Opens a run or an export. A run also has the `checkpoint` "best"."""
    return Model(read_model(Path(folder), checkpoint))
