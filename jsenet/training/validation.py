"""Quick scores during training."""

from collections.abc import Callable, Sequence

from jsenet.config import Config
from jsenet.data.croppers import cropper_of
from jsenet.data.crops import INPUTS
from jsenet.data.randomness import Purpose, generator
from jsenet.data.scene import Scene
from jsenet.metrics import Scores


class Validation:
    """The same few batches each time, scored on their grid points, without voting."""

    def __init__(self, scenes: Sequence[Scene], config: Config, point_budget: int) -> None:
        self.cropper = cropper_of(scenes, config, most_points=point_budget, training=False)
        sampler = self.cropper.sampler()
        self.plans = [sampler.next_batch(point_budget) for _ in range(config.validation_batches)]

    def score(self, forward: Callable) -> dict[str, float | None]:
        scores = Scores(self.cropper.num_classes)
        for number, regions in enumerate(self.plans):
            rng = generator(self.cropper.config.seed, Purpose.VALIDATION, number)
            batch = self.cropper.batch(regions, rng)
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
