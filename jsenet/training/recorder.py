"""What the chief does besides training: logs, validation and checkpoints."""

import logging
import math
from collections.abc import Callable, Sequence

from jsenet.data.scene import Scene
from jsenet.report.tables import MEANS, percent
from jsenet.runs import checkpoints
from jsenet.runs.checkpoints import Checkpoint
from jsenet.runs.run import Run
from jsenet.training.logs import Log
from jsenet.training.validation import Validation
from jsenet.utils.errors import InputError

_log = logging.getLogger(__name__)


_FEWEST_BATCHES, _MOST_BATCHES = 2, 60  # that set the edge thresholds


class Recorder:
    """Carries on a run's records from a step."""

    def __init__(
        self, run: Run, scenes: Sequence[Scene], val_scenes: Sequence[Scene], step: int
    ) -> None:
        assert run.record.point_budget
        watched = [scene for scene in val_scenes if scene.class_points.any()]
        self.validates = bool(watched and run.config.validation_batches)
        # Without validation scenes, the training scenes set the edge thresholds.
        self.validation = Validation(watched or scenes, run.config, run.record.point_budget)
        self.training_log = Log(run.folder / "logs", "training", step)
        self.validation_log = Log(run.folder / "logs", "validation", step)
        try:
            self._best = checkpoints.best(run).score
        except InputError:
            self._best = -math.inf

    def validate(self, run: Run, checkpoint: Checkpoint, forward: Callable) -> None:
        """Keeps the weights as the best if no earlier ones had a higher mean of mIoU and mMF."""
        if not self.validates:
            return
        counts = self.validation.score(forward, run.config.validation_batches)
        found = counts.summary([])
        scores = {n: found[n] for n in ("miou", "overall_accuracy", "mmf") if found[n] is not None}
        if "mmf" in scores:
            run.save_edge_thresholds(checkpoint.step, counts.edge_thresholds())
        self.validation_log.add(checkpoint.step, checkpoint.stage, scores)
        figures = ", ".join(f"{MEANS[name]} {percent(score)}" for name, score in scores.items())
        _log.info("Step %d, validation: %s", checkpoint.step, figures)
        chosen = [scores[name] for name in ("miou", "mmf") if name in scores]
        if chosen and (mean := sum(chosen) / len(chosen)) > self._best:
            checkpoints.save_best(run, checkpoint, mean)
            self._best = mean

    def find_edge_thresholds(self, run: Run, step: int, forward: Callable) -> None:
        """The last step gets enough batches for rare classes. Others get a few, if need be."""
        validation, is_last = self.validation, step == run.config.stages[-1].end
        if is_last or step not in run.edge_thresholds():
            whole = validation.cropper.batches_per_pass(validation.point_budget)
            batches = min(2 * whole, _MOST_BATCHES) if is_last else _FEWEST_BATCHES
            run.save_edge_thresholds(step, validation.score(forward, batches).edge_thresholds())

    def save(self, run: Run, checkpoint: Checkpoint) -> None:
        """The checkpoint comes last: whatever a kill leaves ahead of it is done again."""
        if run.config.max_minutes:
            run.save()
        self.training_log.flush()
        self.validation_log.flush()
        checkpoints.save(run, checkpoint)
