"""Vote on a split, score it, and write its labelled points.

Writes metrics.json and <scene>.ply into the run's test/ folder.

Example: jsenet test --run_dir runs/first --votes 5
"""

from collections.abc import Sequence

from absl import flags

from jsenet import files
from jsenet.cli import options
from jsenet.data.sources import SPLITS
from jsenet.errors import InputError
from jsenet.report.tables import score_table
from jsenet.run import Run


def define(values: flags.FlagValues) -> None:
    options.text(values, "run_dir", "the run (default: the newest under runs/)")
    options.define_dataset(values)
    options.text(values, "split", "train, val or test (default: test, or val if there is none)")
    flags.DEFINE_integer(
        "votes", None, "spheres that see each point (default: the run's)", 1, flag_values=values
    )


def run(values: flags.FlagValues, positional: Sequence[str]) -> None:
    options.no_more(positional)
    folder = options.path(values.run_dir)
    trained = Run.open(folder) if folder else Run.newest()
    data = options.dataset(values, trained)
    if values.split and values.split.lower() not in SPLITS:
        raise InputError(f"--split is train, val or test, not '{values.split}'")
    wanted = [values.split.lower()] if values.split else ["test", "val"]
    split, scans = next(((s, scans) for s in wanted if (scans := data.scans(s))), ("", []))
    if not scans:
        raise InputError(f"{data.data_dir or data.name}: it has no {' or '.join(wanted)} scenes")
    output = trained.folder / "test"
    if any(path.resolve().parent == output.resolve() for scan in scans for path in scan.sources):
        raise InputError(f"{output}: the results would overwrite the dataset's files")
    own_data = data.name == trained.record.dataset
    config = trained.config if own_data else trained.config.updated(data.settings, data.name)
    votes = values.votes or config.votes

    from jsenet import ops
    from jsenet.data.prepare import TileSettings, prepare
    from jsenet.inference.model import Model
    from jsenet.inference.testing import Tester

    ops.backend()
    model = Model(trained)
    tester = Tester(model, data.classes, config.edge_radius)
    scenes = prepare(scans, TileSettings.of(config, len(data.classes)), options.cache_dir(values))
    print(f"Testing {trained.folder} at step {model.step} on the {split} split", flush=True)
    tester.test(scenes, votes, output)

    metrics = tester.scores.summary(model.classes.names)
    setup = {"dataset": data.name, "split": split, "step": model.step, "votes": votes}
    setup |= {"edge_radius": config.edge_radius, "scenes": [scene.name for scene in scenes]}
    files.write_json(output / "metrics.json", {"version": 1, **metrics, **setup})
    print(
        "This split has no labels, so no scores."
        if metrics["miou"] is None
        else score_table(metrics)
    )
    print(f"The labelled scenes and metrics.json are in {output}")
