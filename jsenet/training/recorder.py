"""What the chief does besides training: the progress bar, logs, validation and checkpoints."""

import functools
import logging
import math
from collections.abc import Sequence

from jsenet.metrics.scores import Scores
from jsenet.report.tables import MEANS, percent
from jsenet.runs import checkpoints
from jsenet.runs.checkpoints import Checkpoint
from jsenet.runs.comparison import Comparison
from jsenet.tiles.scene import Scene
from jsenet.training.logs import Log
from jsenet.training.own_labels import miou_on_own_labels
from jsenet.training.state import TrainingState
from jsenet.training.step import Outcome
from jsenet.training.validation import Validation
from jsenet.utils.errors import InputError
from jsenet.utils.progress import progress

_log = logging.getLogger(__name__)

_FEWEST_BATCHES, _MOST_BATCHES = 2, 60  # that set the edge thresholds


class Recorder:
    """Carries on a run's records from the state's step. Its `with` block shows the bar."""

    def __init__(
        self, state: TrainingState, own_scenes: Sequence[Scene], val_scenes: Sequence[Scene]
    ) -> None:
        """`own_scenes` are the training scenes with the labels that the user gave."""
        self.state, self.run, self._own_scenes = state, state.run, own_scenes
        watched = [scene for scene in val_scenes if scene.class_points.any()]
        self._validates = bool(watched and state.config.validation_batches)
        # Without validation scenes, the training scenes set the edge thresholds.
        scenes = watched or state.cropper.scenes
        self._validation = Validation(scenes, state.config, state.point_budget)
        self._training_log = Log(self.run.folder / "logs", "training", state.step)
        self._validation_log = Log(self.run.folder / "logs", "validation", state.step)
        self._forward_in = functools.cache(lambda stage: state.network.lazy_forward())
        try:
            self._best = checkpoints.best(self.run, groups=()).score
        except InputError:
            self._best = -math.inf

    def __enter__(self) -> None:
        total = self.state.config.stages[-1].end
        self._bar = progress(None, "Training", "step", total=total, initial=self.state.step)

    def __exit__(self, *details: object) -> None:
        self._bar.close()

    def log_step(self, outcome: Outcome, rate: float) -> None:
        state, losses = self.state, {name: float(value) for name, value in outcome.losses.items()}
        figures = {"learning_rate": rate, "points": float(outcome.points), **losses}
        self._training_log.add(state.step, state.network.stage, figures)
        self._bar.total = state.config.stages[-1].end
        self._bar.set_description(f"Training ({state.network.stage})", refresh=False)
        self._bar.set_postfix_str(f"loss {losses['total']:.2f}", refresh=False)
        self._bar.update()

    def save(self, validate: bool) -> None:
        """The checkpoint comes last: whatever a kill leaves ahead of it is done again."""
        checkpoint = self.state.checkpoint()
        if validate and self._validates:
            self._validate(checkpoint)
        if "edge_scores" in self.state.network.results:
            self._find_edge_thresholds(checkpoint.step)
        if checkpoint.step == self.state.config.stages[-1].end:
            self._compare_with_start()
        if self.state.config.max_minutes:
            self.state.record.save(self.run)
        self._training_log.flush()
        self._validation_log.flush()
        checkpoints.save(self.run, checkpoint)

    def _compare_with_start(self) -> None:
        if comparison := Comparison.of(self.run):
            miou = miou_on_own_labels(self.state.model(), self._own_scenes, self.state.record)
            comparison.model_copy(update={"miou": miou}).save(self.run)

    def _score(self, batches: int) -> Scores:
        return self._validation.score(self._forward_in(self.state.network.stage), batches)

    def _validate(self, checkpoint: Checkpoint) -> None:
        """Keeps the weights as the best if no earlier ones had a higher mean of mIoU and mMF."""
        counts = self._score(self.state.config.validation_batches)
        found = counts.summary([])
        scores = {n: found[n] for n in ("miou", "overall_accuracy", "mmf") if found[n] is not None}
        if "mmf" in scores:
            self.run.save_edge_thresholds(checkpoint.step, counts.edge_thresholds())
        self._validation_log.add(checkpoint.step, checkpoint.stage, scores)
        figures = ", ".join(f"{MEANS[name]} {percent(score)}" for name, score in scores.items())
        _log.info("Step %d, validation: %s", checkpoint.step, figures)
        chosen = [scores[name] for name in ("miou", "mmf") if name in scores]
        if chosen and (mean := sum(chosen) / len(chosen)) > self._best:
            checkpoints.save_best(self.run, checkpoint, mean)
            self._best = mean

    def _find_edge_thresholds(self, step: int) -> None:
        """The last step gets enough batches for rare classes. Others get a few, if need be."""
        is_last = step == self.state.config.stages[-1].end
        if is_last or step not in self.run.edge_thresholds():
            one_pass = self._validation.cropper.batches_per_pass(self.state.point_budget)
            batches = min(2 * one_pass, _MOST_BATCHES) if is_last else _FEWEST_BATCHES
            self.run.save_edge_thresholds(step, self._score(batches).edge_thresholds())
