"""Vote on a split, score it, and write its labelled points.

Writes metrics.json, report.html and <scene>.ply into the run's test/ folder.

Example: jsenet test --run_dir runs/first --votes 5
"""

from collections.abc import Sequence

from absl import flags

from jsenet import files, metrics
from jsenet.cli import options
from jsenet.config import Config
from jsenet.data.feature_scales import require_as_trained
from jsenet.data.sources import SPLITS, Dataset, Scan
from jsenet.errors import InputError
from jsenet.inference.stored import read_model
from jsenet.report.tables import class_rows, mean_rows, table
from jsenet.run import Run
from jsenet.shards import Shard


def define(values: flags.FlagValues) -> None:
    options.text(values, "run_dir", "the run (default: the newest under runs/)")
    options.define_dataset(values)
    options.choice(values, "split", SPLITS, "train, val or test (default: test, or else val)")
    options.votes(values, "the run's")
    options.checkpoint(values)
    options.choice(
        values, "scoring", ["all", "published"], "all points (default), or as PS2-Net's paper"
    )
    options.shard(values, "scenes")


def _find_split(data: Dataset, wanted: str | None, config: Config) -> tuple[str, list[Scan]]:
    splits = [wanted] if wanted else data.scored_splits
    for split in splits:
        if scans := data.scans(split, config):
            return split, scans
    raise InputError(
        f"{data.data_dir or data.name}: it has no {' or '.join(splits)} scenes; try another --split"
    )


def run(values: flags.FlagValues, positional: Sequence[str]) -> None:
    options.no_more(positional)
    trained = Run.open(options.run_dir(values))
    data = options.dataset(values, trained)
    config = trained.config
    if data.name != trained.record.dataset:
        radius = data.settings.get("edge_radius", config.edge_radius)
        config = config.updated({"edge_radius": radius, "train_on_val": False}, data.name)
    data.check_fields(config)
    scoring, shard = values.scoring or "all", Shard.parse(values.shard)
    if scoring == "published" and not config.full_resolution:
        raise InputError(f"{trained.folder}: --scoring published needs the preset p1, p2 or p3")
    split, scans = _find_split(data, values.split, config)
    output, votes = trained.folder / "test", values.votes or config.votes
    sources = [path for scan in scans for path in scan.sources]
    files.require_distinct((output / f"{scan.name}.ply" for scan in scans), sources)

    from jsenet import ops
    from jsenet.data.prepare import TileSettings, prepare
    from jsenet.inference.model import Model
    from jsenet.inference.published import PublishedTester
    from jsenet.inference.testing import Tester
    from jsenet.report.scores import write_report

    ops.backend()
    model = Model(read_model(trained.folder, values.checkpoint))
    tester = (
        PublishedTester(model, data.classes)
        if scoring == "published"
        else Tester(model, data.classes, config.edge_radius)
    )
    settings = TileSettings.of(config, len(data.classes))
    scenes = prepare(shard.of(scans), settings, options.cache_dir(values))
    require_as_trained(scenes, config.extra_features, model.feature_scales)
    print(f"Testing {trained.folder} at step {model.step} on the {split} split", flush=True)
    tester.test(scenes, votes, output)

    test = {
        "dataset": data.name,
        "split": split,
        "scenes": [scan.name for scan in scans],
        "missing_scenes": data.missing(split, config),
        "step": model.step,
        "votes": votes,
        "edge_radius": config.edge_radius,
        "scoring": scoring,
    }
    job = files.fingerprint(test, sources)
    if missing := shard.join(tester.scores, output / "shards", job):
        print(f"This shard is done. The last of the {missing} to come writes the scores.")
        return

    summary = {
        "version": metrics.VERSION,
        **tester.scores.summary(model.classes.names),
        "ids": tester.ids.tolist(),
        **test,
    }
    tester.scores.save(output / "counts.npz")
    files.write_json(output / "metrics.json", summary)
    write_report(output / "report.html", trained, summary, tester.scores)
    # Training sets the thresholds. An imported run has none until its first test.
    if isinstance(tester, Tester) and summary["mmf"] and not model.trained.edge_thresholds:
        trained.save_edge_thresholds(model.step, tester.scores.edge_thresholds())
    if mean_rows(summary):
        print(f"{table(class_rows(summary))}\n\n{table(mean_rows(summary))}")
    else:
        print("This split has no labels, so no scores.")
    if scoring == "published":
        print(
            f"These are scored as in PS2-Net's paper. metrics.json and report.html are in {output}"
        )
        return
    if submission := data.submit(split, [output / f"{scan.name}.ply" for scan in scans], output):
        print(f"The submission is {submission}")
    print(f"The labelled scenes, metrics.json and report.html are in {output}")
