"""The settings of a run. docs/settings.md describes each one."""

import re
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

from jsenet.utils.errors import InputError, did_you_mean
from jsenet.utils.schema import Record
from jsenet.variants import MODELS, PS2_VARIANTS, VARIANTS

Share = Annotated[float, Field(ge=0, le=1)]


class Stage(NamedTuple):
    """A stretch of training with one set of weights and one schedule."""

    name: str  # "coarse", "refine" or "joint"
    start: int  # the steps done before it
    steps: int
    epochs: int  # of its schedule, which is spread evenly over the steps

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
    extra_features: tuple[str, ...] = ()
    standardize: bool = False

    # Loss
    dice_loss: bool = False
    learn_unlabelled: bool = False

    # Geometry, in metres
    grid_size: PositiveFloat = 0.04
    edge_radius: PositiveFloat = 0.02
    crops: Literal["spheres", "blocks", "p1", "p2", "p3"] = "spheres"
    sphere_radius: PositiveFloat = 2.0
    block_size: PositiveFloat = 1.0
    block_points: int = Field(default=4096, ge=20)

    # Data
    test_area: int = Field(default=5, ge=1, le=6)
    train_on_val: bool = False

    # Augmentation
    scale_range: float = Field(default=0.2, ge=0, lt=1)
    color_dropout: Share = 0.2
    noise: NonNegativeFloat = 0.001

    # Schedule
    batch_spheres: PositiveInt = 4
    batch_blocks: int = Field(default=6, ge=2)  # One of PS2-Net's normalisations sees a row each.
    steps_per_epoch: NonNegativeInt = 300
    epochs: PositiveInt = 350
    refine_epochs: NonNegativeInt = 150
    steps: NonNegativeInt = 0
    refine_steps: NonNegativeInt = 0
    max_minutes: NonNegativeFloat = 0.0
    joint: bool = False
    seed: int = Field(default=0, ge=0, lt=2**32)

    # Optimiser
    optimizer: Literal["sgd", "adam", "adamw", "muon"] = "sgd"
    schedule: Literal["exponential", "halving", "cosine", "trapezoid"] = "exponential"
    learning_rate: PositiveFloat = 0.01
    momentum: float = Field(default=0.98, ge=0, lt=1)
    weight_decay: NonNegativeFloat = 1e-3
    clip_norm: NonNegativeFloat = 100.0

    # Watching and testing
    checkpoint_steps: PositiveInt = 300
    validation_batches: NonNegativeInt = 20
    votes: PositiveInt = 10

    @field_validator("model")
    @classmethod
    def _known_model(cls, name: str) -> str:
        if name not in MODELS:
            raise ValueError(f"unknown model; {did_you_mean(name, MODELS)}")
        return name

    @field_validator("extra_features", mode="before")
    @classmethod
    def _field_names(cls, names: Any) -> Any:
        return re.findall(r"""[^,;\s"'\[\]]+""", names) if isinstance(names, str) else names

    @model_validator(mode="after")
    def _settings_fit_together(self) -> Self:
        if (self.model in PS2_VARIANTS) == (self.crops == "spheres"):
            raise ValueError(f"the model {self.model} cannot take crops = {self.crops!r}")
        if self.learn_unlabelled and self.model not in PS2_VARIANTS:
            raise ValueError("learn_unlabelled is for PS2-Net")
        if getattr(self, self.size_setting) < 10 * self.grid_size:
            raise ValueError(f"{self.size_setting} must be at least 10 times grid_size")
        if self.edge_radius > 10 * self.grid_size:
            raise ValueError("edge_radius must be at most 10 times grid_size")
        return self

    @property
    def size_setting(self) -> str:
        """The name of the setting that says how large a crop is."""
        return "sphere_radius" if self.crops == "spheres" else "block_size"

    @property
    def full_resolution(self) -> bool:
        """Whether the network sees single rooms' original points, as in PS2-Net's protocols."""
        return self.crops in ("p1", "p2", "p3")

    @property
    def standardizes(self) -> bool:
        """Whether the network standardises its features. Extra ones always need that."""
        return self.standardize or bool(self.extra_features)

    @property
    def feature_names(self) -> list[str]:
        """The columns of the network's `features`."""
        colors = ["red", "green", "blue"] if self.use_color else []
        own = {
            "spheres": ["one", *colors, *["height"] * self.use_height],
            "p1": [*colors, "x / room", "y / room", "z / room"],
        }
        return [*own.get(self.crops, colors), *(f"field {n.lower()}" for n in self.extra_features)]

    @property
    def feature_count(self) -> int:
        return len(self.feature_names)

    @property
    def stages(self) -> list[Stage]:
        has_refinement = self.model in VARIANTS and VARIANTS[self.model].refinement
        steps = self.steps or self.epochs * self.steps_per_epoch
        first = Stage("joint" if self.joint else "coarse", 0, steps, self.epochs)
        if self.joint or not self.refine_epochs or not has_refinement:
            return [first]
        steps = self.refine_steps or self.refine_epochs * self.steps_per_epoch
        return [first, Stage("refine", first.end, steps, self.refine_epochs)]

    def updated(self, changes: Mapping[str, Any], origin: str = "settings") -> Self:
        return self.parse({**self.model_dump(), **changes}, origin)


def parse_assignments(assignments: Iterable[str]) -> dict[str, str]:
    """From the `key=value` of each `--set` to a mapping."""
    changes = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes key=value, not '{assignment}'")
        changes[key.strip().lower()] = value.strip().lower()
    return changes
