"""From spheres to a batch for the network."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jsenet.config import Config
from jsenet.data import tiles
from jsenet.data.floors import heights
from jsenet.data.sampler import Sphere
from jsenet.data.scene import Scene
from jsenet.data.tiles import Fields

INPUTS = ("points", "features", "lengths")
TARGETS = ("labels", "edge_classes", "is_edge")


def input_features(colors: np.ndarray, heights: np.ndarray, config: Config) -> np.ndarray:
    """(N, C) float32: `[1, r, g, b, z]`, less what the config leaves out.

    Args:
        colors: (N, 3) in 0..255.
        heights: (N,) metres above the floor.
        config: of the run.
    """
    columns = [np.ones_like(heights)]
    columns += [colors / 255] if config.use_color else []
    columns += [heights] if config.use_height else []
    return np.column_stack(columns).astype(np.float32)


def augment(points: np.ndarray, config: Config, rng: np.random.Generator) -> np.ndarray:
    """Turns centred `points` (N, 3) about z, then scales, flips and jitters them."""
    angle = rng.uniform(0, 2 * np.pi)
    x, y, z = points.T
    cos, sin = np.cos(angle), np.sin(angle)
    scale = rng.uniform(1 - config.scale_range, 1 + config.scale_range, 3)
    scale[0] *= rng.choice([-1, 1])
    turned = np.column_stack([cos * x - sin * y, sin * x + cos * y, z])
    return (turned * scale + rng.normal(0, config.noise, points.shape)).astype(np.float32)


@dataclass(frozen=True)
class Cropper:
    """Reads spheres from scenes and augments them. It has no state."""

    scenes: Sequence[Scene]
    config: Config
    most_points: int | None = None  # A larger sphere is thinned at random.

    def batch(self, spheres: Sequence[Sphere], rng: np.random.Generator) -> Fields:
        """The `INPUTS` and `TARGETS` of stacked crops.

        For voting it also holds each point's `index` in its grid, and its `distance` in metres from
        its sphere's centre.
        """
        return tiles.concatenate(self._crop(sphere, rng) for sphere in spheres)

    def _crop(self, sphere: Sphere, rng: np.random.Generator) -> Fields:
        scene, config = self.scenes[sphere.scene], self.config
        crop = scene.grid.read_sphere(["colors", *TARGETS], sphere.center, config.sphere_radius)
        if self.most_points and len(crop["points"]) > self.most_points:
            kept = rng.choice(len(crop["points"]), self.most_points, replace=False)
            crop = tiles.select(crop, np.sort(kept))
        centred = crop["points"] - sphere.center
        colors = crop["colors"] * (rng.random() >= config.color_dropout)
        edge_classes = np.unpackbits(crop["edge_classes"], axis=1, count=len(scene.class_points))
        return {
            "points": augment(centred, config, rng),
            "features": input_features(colors, heights(crop["points"], scene.floors), config),
            "lengths": np.array([len(centred)], np.int32),
            "labels": crop["labels"].astype(np.int32),
            "edge_classes": edge_classes.astype(bool),
            "is_edge": crop["is_edge"],
            "index": crop["index"],
            "distance": np.sqrt(np.einsum("ij,ij->i", centred, centred)).astype(np.float32),
        }
