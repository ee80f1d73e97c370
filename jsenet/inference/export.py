"""A model as a SavedModel that finds its own neighbours."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from jsenet import files, ops
from jsenet.data.sources.demo import generate_room
from jsenet.errors import InputError
from jsenet.inference import room
from jsenet.inference.model import Model
from jsenet.inference.stored import EXPORT_ASSET, ExportRecord
from jsenet.models.network import Tensors

TOLERANCE = 1e-4


def _signatures(model: Model) -> dict[str, Any]:
    forward = model.network.trace_forward()
    return {"serving_default": forward} | room.signatures(model, forward)


def _largest_difference(model: Model, folder: Path) -> float:
    """Between the run and each signature of the saved files, on a generated room."""
    loaded, config = tf.saved_model.load(str(folder)).signatures, model.config
    cloud = generate_room(0, density=300)
    raw = {"points": cloud.points * (config.grid_size / 0.08), "colors": cloud.colors}
    if config.extra_features:
        raw["fields"] = np.full((len(cloud.points), len(config.extra_features)), np.nan, np.float32)
    raw = {name: tf.constant(values) for name, values in raw.items()}

    def difference(given: dict[str, Any], signature: str, inputs: Tensors, rows: Any) -> float:
        outputs = loaded[signature](**given)
        expected = model.forward(**inputs).items()
        return np.max([np.abs(outputs[name] - values[rows]) for name, values in expected])

    crops = {
        "points": tf.cast(raw["points"][::8], tf.float32),
        "features": tf.random.stateless_uniform(
            (len(raw["points"][::8]), config.feature_count), (0, 0)
        ),
        "lengths": tf.shape(raw["points"][::8])[:1],
    }
    differences = [difference(crops, "serving_default", crops, ...)]
    if "room" in loaded:
        differences.append(difference(raw, "room", *room.inputs_of(config, **raw)))
    return float(np.max(differences))


def export(model: Model, output: Path, native: bool) -> float:
    """Writes the folder, and returns how far its results lie from the run's."""
    if native and ops.backend() != "native":
        raise InputError("--native needs the native ops, which are not in use here")
    weights = model.network.named_weights()
    # Where the training data lay is nobody else's business.
    run = model.trained.run.model_copy(update=dict.fromkeys(["dataset", "data_dir", "init_from"]))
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
