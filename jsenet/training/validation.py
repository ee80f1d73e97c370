"""Quick scores during training."""

from collections.abc import Callable, Sequence

from jsenet.config import Config
from jsenet.data.crops import INPUTS, Cropper
from jsenet.data.randomness import Purpose, generator
from jsenet.data.sampler import Sampler
from jsenet.data.scene import Scene
from jsenet.metrics import Scores


class Validation:
    """The same few batches each time, scored on their grid points, without voting."""

    def __init__(self, scenes: Sequence[Scene], config: Config, point_budget: int) -> None:
        sampler = Sampler(scenes, config.sphere_radius, config.seed)
        self.plans = [sampler.next_batch(point_budget) for _ in range(config.validation_batches)]
        self.cropper = Cropper(scenes, config.updated({"color_dropout": 0}), point_budget)
        self.num_classes = len(scenes[0].class_points)

    def score(self, forward: Callable) -> dict[str, float | None]:
        scores = Scores(self.num_classes)
        for number, spheres in enumerate(self.plans):
            rng = generator(self.cropper.config.seed, Purpose.VALIDATION, number)
            batch = self.cropper.batch(spheres, rng)
            outputs = forward(*(batch[name] for name in INPUTS))
            counted = batch["labels"] >= 0
            if "class_probabilities" in outputs:
                predicted = outputs["class_probabilities"].numpy().argmax(axis=1)
                scores.confusion.add(batch["labels"][counted], predicted[counted])
            if "edge_scores" in outputs:
                edges = outputs["edge_scores"].numpy()
                scores.edges.add(batch["edge_classes"][counted], edges[counted])
        summary = scores.summary([])
        return {name: summary[name] for name in ("miou", "overall_accuracy", "mmf")}
