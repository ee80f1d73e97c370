"""What the chief does besides training: logs, validation and checkpoints."""

import logging
import math
from collections.abc import Callable, Sequence

from jsenet import checkpoints
from jsenet.checkpoints import Checkpoint
from jsenet.data.scene import Scene
from jsenet.errors import InputError
from jsenet.report.tables import MEANS, percent
from jsenet.run import Run
from jsenet.training.logs import Log
from jsenet.training.validation import Validation

_log = logging.getLogger(__name__)


class Recorder:
    """Carries on a run's records from a step."""

    def __init__(self, run: Run, val_scenes: Sequence[Scene], step: int) -> None:
        assert run.record.point_budget
        watched = [scene for scene in val_scenes if scene.class_points.any()]
        self.validation = None
        if watched and run.config.validation_batches:
            self.validation = Validation(watched, run.config, run.record.point_budget)
        self.training_log = Log(run.folder / "logs", "training", step)
        self.validation_log = Log(run.folder / "logs", "validation", step)
        try:
            self._best = checkpoints.best(run).score
        except InputError:
            self._best = -math.inf

    def validate(self, run: Run, checkpoint: Checkpoint, forward: Callable) -> None:
        """Keeps the weights as the best if no earlier ones had a higher mean of mIoU and mMF."""
        if not self.validation:
            return
        found = self.validation.score(forward)
        scores = {name: score for name, score in found.items() if score is not None}
        self.validation_log.add(checkpoint.step, checkpoint.stage, scores)
        figures = ", ".join(f"{MEANS[name]} {percent(score)}" for name, score in scores.items())
        _log.info("Step %d, validation: %s", checkpoint.step, figures)
        chosen = [scores[name] for name in ("miou", "mmf") if name in scores]
        if chosen and (mean := sum(chosen) / len(chosen)) > self._best:
            checkpoints.save_best(run, checkpoint, mean)
            self._best = mean

    def save(self, run: Run, checkpoint: Checkpoint) -> None:
        """The checkpoint comes last: whatever a kill leaves ahead of it is done again."""
        if run.config.max_minutes:
            run.save()
        self.training_log.flush()
        self.validation_log.flush()
        checkpoints.save(run, checkpoint)
