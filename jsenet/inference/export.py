"""A model as a SavedModel that builds its own pyramid."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from jsenet import files, ops
from jsenet.data.sources.demo import generate_room
from jsenet.errors import InputError
from jsenet.inference.model import Model
from jsenet.inference.stored import EXPORT_ASSET, ExportRecord
from jsenet.models.network import Tensors

TOLERANCE = 1e-4


def _room_inputs(model: Model, points: tf.Tensor, colors: tf.Tensor) -> tuple[Tensors, tf.Tensor]:
    """The network's inputs for a room's raw points, and each point's row in them."""
    config = model.config
    local = tf.cast(points - tf.reduce_mean(points, axis=0), tf.float32)
    grid = ops.grid_subsample(local, tf.shape(local)[:1], config.grid_size)
    z = grid.points[:, 2:]
    features = [tf.ones_like(z)]
    if config.use_color:
        features.append(ops.voxel_mean(colors, grid) / 255)
    if config.use_height:  # One room has one floor: its lowest hundredth.
        features.append(z - tf.sort(z[:, 0])[tf.shape(z)[0] // 100])
    reach = 1.75 * config.grid_size
    nearest = ops.radius_neighbors(local, tf.shape(local)[:1], grid.points, grid.lengths, reach, 1)
    inputs = {"points": grid.points, "features": tf.concat(features, 1), "lengths": grid.lengths}
    return inputs, nearest[:, 0]


def _signatures(model: Model) -> dict[str, Any]:
    forward = model.network.trace_forward()

    @tf.function(
        input_signature=[
            tf.TensorSpec((None, 3), tf.float64, "points"),
            tf.TensorSpec((None, 3), tf.uint8, "colors"),
        ],
        autograph=False,
    )
    def room(points: tf.Tensor, colors: tf.Tensor) -> Tensors:
        inputs, nearest = _room_inputs(model, points, colors)
        results = {name: tf.gather(values, nearest) for name, values in forward(**inputs).items()}
        if "class_probabilities" in results:
            best = tf.argmax(results["class_probabilities"], axis=1)
            results["labels"] = tf.gather(tf.constant(model.classes.ids), best)
        return results

    return {"serving_default": forward, "room": room}


def _largest_difference(model: Model, folder: Path) -> float:
    """Between the run and both signatures of the saved files, on a generated room."""
    loaded = tf.saved_model.load(str(folder))
    cloud = generate_room(0, density=300)
    points = tf.constant(cloud.points * (model.config.grid_size / 0.08))
    colors = tf.constant(cloud.colors)
    inputs, nearest = _room_inputs(model, points, colors)
    served = loaded.signatures["serving_default"](**inputs)
    room = loaded.signatures["room"](points=points, colors=colors)
    differences = []
    for name, expected in model.forward(**inputs).items():
        differences += [served[name] - expected, room[name] - expected[nearest]]
    return float(np.max([np.abs(difference).max() for difference in differences]))


def export(model: Model, output: Path, native: bool) -> float:
    """Writes the folder, and returns how far its results lie from the run's."""
    if native and ops.backend() != "native":
        raise InputError("--native needs the native ops, which are not in use here")
    weights = model.network.named_weights()
    # Where the training data lay is nobody else's business.
    run = model.trained.run.model_copy(update={"dataset": None, "data_dir": None})
    known = {name: getattr(model.trained, name) for name in ("step", "stage", "edge_thresholds")}
    record = ExportRecord(run=run, weights=list(weights), **known)

    with tempfile.TemporaryDirectory() as scratch, files.atomic_folder(output) as partial:
        asset = Path(scratch, EXPORT_ASSET)
        files.write_json(asset, record.model_dump(mode="json"))
        module = tf.Module()
        module.weights = [variable.value for variable in weights.values()]
        module.record = tf.saved_model.Asset(str(asset))
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        try:
            with ops.use_backend("native" if native else "tensorflow"):
                tf.saved_model.save(module, str(partial), _signatures(model), options)
        except tf.errors.OpError as error:
            raise InputError(f"{output}: could not be written ({error.message})") from None
        difference = _largest_difference(model, partial)
        if not difference <= TOLERANCE:
            raise InputError(
                f"{output}: not written, as it differs from the run by {difference:.2g}"
            )
    return difference
