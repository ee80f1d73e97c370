"""Options that several commands share."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from absl import flags

from jsenet import presets
from jsenet.data.sources import Dataset, open_dataset
from jsenet.runs.run import Run
from jsenet.runs.stored import CHECKPOINTS
from jsenet.settings import config
from jsenet.settings.config import Config
from jsenet.utils import files
from jsenet.utils.errors import InputError
from jsenet.utils.schema import read_table


def text(values: flags.FlagValues, name: str, help_: str, *, required: bool = False) -> None:
    flags.DEFINE_string(name, None, help_, values)
    if required:
        flags.register_validator(name, bool, f"--{name} is needed", values)


def switch(values: flags.FlagValues, name: str, help_: str) -> None:
    flags.DEFINE_bool(name, False, help_, values)


def choice(values: flags.FlagValues, name: str, choices: Sequence[str], help_: str) -> None:
    flags.DEFINE(flags.EnumParser(choices, case_sensitive=False), name, None, help_, values)


def up(values: flags.FlagValues) -> None:
    choice(values, "up", ["z", "y"], "the axis that points up: z or y (default: the file's, or z)")


def votes(values: flags.FlagValues, default: str) -> None:
    help_ = f"crops that see each point, at the least (default: {default})"
    flags.DEFINE(flags.IntegerParser(1), "votes", None, help_, values)


def checkpoint(values: flags.FlagValues) -> None:
    parser = flags.EnumParser(CHECKPOINTS, case_sensitive=False)
    flags.DEFINE(parser, "checkpoint", "last", "last (default), or the best in validation", values)


def shard(values: flags.FlagValues, items: str) -> None:
    text(values, "shard", f"I/N: take every N-th of the {items}, from number I on; I starts at 0")


def run_dir(values: flags.FlagValues) -> Path:
    """The run that `--run_dir` names, or else the newest."""
    return path(values.run_dir) or Run.newest().folder


def path(value: str | None) -> Path | None:
    return Path(value).expanduser() if value else None


def no_more(positional: Sequence[str]) -> None:
    if positional:
        raise InputError(f"unexpected argument '{positional[0]}'")


def define_dataset(values: flags.FlagValues) -> None:
    text(values, "dataset", "S3DIS, ScanNet, demo, or a folder with train/, val/ or test/")
    text(values, "data_dir", "where the dataset's files are (default: data/<name>)")
    text(values, "cache_dir", "where its tiles go (default: your cache folder)")


def cache_dir(values: flags.FlagValues) -> Path:
    return path(values.cache_dir) or files.default_cache_dir()


def dataset(values: flags.FlagValues, run: Run | None = None) -> Dataset:
    """The dataset that the options name, or else the one that the run was trained on."""
    name, data_dir = values.dataset, values.data_dir
    if run and run.record.dataset and (name or "").lower() in ("", run.record.dataset.lower()):
        name, data_dir = run.record.dataset, data_dir or run.record.data_dir
    if not name:
        raise InputError("--dataset is needed: S3DIS, ScanNet, demo, or a folder's path")
    return open_dataset(name, path(data_dir), cache_dir(values))


def define_settings(values: flags.FlagValues) -> None:
    text(values, "model", "jsenet (default), ps2net, or an ablation such as segmentation or edges")
    text(values, "preset", "paper (default for S3DIS and ScanNet), quick (otherwise), p1, p2 or p3")
    text(values, "config", "a TOML file of settings, over the preset")
    flags.DEFINE_multi_string(
        "set", [], "key=value: one setting, over both (may be repeated)", values
    )


def settings(
    values: flags.FlagValues,
    data: Dataset,
    stored: Config | None = None,
    inherited: Mapping[str, Any] | None = None,
) -> Config:
    """The preset with what is `inherited`, or a run's stored settings; and over that the user's."""
    given: dict[str, Any] = {}
    origins = []
    if values.config:
        given |= read_table(Path(values.config))
        origins.append(values.config)
    options = [n for n in ("model", "seed", "max_minutes") if n in values and values[n].present]
    if assignments := [f"{name}={values[name].value}" for name in options] + values.set:
        given |= config.parse_assignments(assignments)
        origins.append("--set")

    chosen = stored.model_dump() if stored else {}
    if values.preset or not stored:
        kept = {name: chosen[name] for name in ("model", "seed", "max_minutes") if stored}
        model = str({**kept, **(inherited or {}), **given}.get("model", "jsenet"))
        name, preset = presets.find(model, values.preset or data.preset, data.protocol)
        chosen = {
            **kept,
            **preset,
            **data.preset_changes(name),
            **data.settings,
            **(inherited or {}),
        }
    return Config.parse(chosen | given, " or ".join(origins) or data.name)
