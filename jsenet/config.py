"""The settings of a run, and their presets. docs/settings.md describes each one."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from jsenet.errors import InputError, did_you_mean
from jsenet.schema import Record
from jsenet.variants import VARIANTS

Share = Annotated[float, Field(ge=0, le=1)]


class Stage(NamedTuple):
    """A stretch of training with one set of weights and one schedule."""

    name: str  # "coarse", "refine" or "joint"
    start: int  # the steps done before it
    steps: int

    @property
    def end(self) -> int:
        return self.start + self.steps


class Config(Record):
    """The defaults are the paper's for S3DIS.

    A run stores every value. So that stored runs keep their meaning, the default of a new setting
    is what happened before it existed.
    """

    # Network
    model: str = "jsenet"
    width: int = Field(default=64, ge=2)
    residual_refinement: bool = False
    use_color: bool = True
    use_height: bool = True

    # Geometry, in metres
    grid_size: PositiveFloat = 0.04
    edge_radius: PositiveFloat = 0.02
    sphere_radius: PositiveFloat = 2.0

    # Data
    test_area: int = Field(default=5, ge=1, le=6)
    train_on_val: bool = False

    # Augmentation
    scale_range: float = Field(default=0.2, ge=0, lt=1)
    color_dropout: Share = 0.2
    noise: NonNegativeFloat = 0.001

    # Schedule
    batch_spheres: PositiveInt = 4
    steps_per_epoch: PositiveInt = 300
    epochs: PositiveInt = 350
    refine_epochs: NonNegativeInt = 150
    joint: bool = False
    seed: int = Field(default=0, ge=0, lt=2**32)

    # Optimiser
    optimizer: Literal["sgd", "adamw"] = "sgd"
    schedule: Literal["exponential", "cosine"] = "exponential"
    learning_rate: PositiveFloat = 0.01
    momentum: float = Field(default=0.98, ge=0, lt=1)
    weight_decay: NonNegativeFloat = 1e-3
    clip_norm: PositiveFloat = 100.0

    # Watching and testing
    checkpoint_steps: PositiveInt = 300
    validation_batches: NonNegativeInt = 20
    votes: PositiveInt = 10

    @field_validator("model")
    @classmethod
    def _known_model(cls, name: str) -> str:
        if name not in VARIANTS:
            raise ValueError(f"unknown model; {did_you_mean(name, VARIANTS)}")
        return name

    @model_validator(mode="after")
    def _sizes_fit_together(self) -> Self:
        if self.sphere_radius < 10 * self.grid_size:
            raise ValueError("sphere_radius must be at least 10 times grid_size")
        if self.edge_radius > 10 * self.grid_size:
            raise ValueError("edge_radius must be at most 10 times grid_size")
        return self

    @property
    def feature_count(self) -> int:
        return 1 + 3 * self.use_color + self.use_height

    @property
    def stages(self) -> list[Stage]:
        first = Stage("joint" if self.joint else "coarse", 0, self.epochs * self.steps_per_epoch)
        if self.joint or not self.refine_epochs or not VARIANTS[self.model].refinement:
            return [first]
        return [first, Stage("refine", first.end, self.refine_epochs * self.steps_per_epoch)]

    def updated(self, changes: Mapping[str, Any], origin: str = "settings") -> Self:
        return self.parse({**self.model_dump(), **changes}, origin)


PRESETS: dict[str, dict[str, Any]] = {
    "paper": {},
    "quick": {
        "width": 32,
        "residual_refinement": True,
        "sphere_radius": 1.5,
        "batch_spheres": 2,
        "steps_per_epoch": 50,
        "epochs": 40,
        "refine_epochs": 8,
        "optimizer": "adamw",
        "schedule": "cosine",
        "learning_rate": 0.005,
        "momentum": 0.9,
        "weight_decay": 0.01,
        "checkpoint_steps": 200,
        "validation_batches": 10,
        "votes": 3,
    },
}


def preset(name: str) -> dict[str, Any]:
    if name.lower() not in PRESETS:
        raise InputError(f"unknown preset '{name}'; {did_you_mean(name, PRESETS)}")
    return PRESETS[name.lower()]


def parse_assignments(assignments: Iterable[str]) -> dict[str, str]:
    """From the `key=value` of each `--set` to a mapping."""
    changes = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes key=value, not '{assignment}'")
        changes[key.strip().lower()] = value.strip().lower()
    return changes
