"""Vote on a split, score it, and write its labelled points.

Writes metrics.json, report.html and <scene>.ply into the run's test/ folder. A test of other data,
or with other options, gets a folder of its own beside that.

Example: jsenet test --run_dir runs/first --votes 5
"""

from collections.abc import Sequence

from absl import flags

from jsenet.cli import options
from jsenet.data.feature_scales import require_as_trained
from jsenet.data.sources import SPLITS, Dataset, Scan
from jsenet.evaluation.result_folders import claim_given, claim_in_run
from jsenet.evaluation.shards import join_shards
from jsenet.metrics import scores as metrics
from jsenet.report.tables import class_rows, mean_rows, table
from jsenet.runs.run import Run
from jsenet.runs.stored import read_model
from jsenet.settings.config import Config
from jsenet.utils import files
from jsenet.utils.errors import InputError
from jsenet.utils.shards import Shard


def define(values: flags.FlagValues) -> None:
    options.text(values, "run_dir", "the run (default: the newest under runs/)")
    options.text(values, "output", "a new folder for the results (default: one in the run)")
    options.define_dataset(values)
    options.choice(values, "split", SPLITS, "train, val or test (default: test, or else val)")
    options.votes(values, "the run's")
    options.checkpoint(values)
    options.choice(
        values, "scoring", ["all", "published"], "all points (default), or as PS2-Net's paper"
    )
    options.shard(values, "scenes")


def _default_split(data: Dataset, config: Config) -> str | None:
    return next((split for split in data.scored_splits if data.scans(split, config)), None)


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
    votes = values.votes or config.votes

    from jsenet import ops
    from jsenet.data.prepare import TileSettings, prepare
    from jsenet.evaluation.published import PublishedTester
    from jsenet.evaluation.tester import Tester
    from jsenet.inference.model import Model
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
    if given := options.path(values.output):
        output = claim_given(given, test, trained.folder)
    else:
        on_own_data = trained.record.dataset in (None, data.name)
        usual = (votes, scoring, values.checkpoint) == (config.votes, "all", "last")
        is_default = usual and data.name == trained.record.dataset
        is_default = is_default and split == _default_split(data, config)
        output = claim_in_run(trained.folder, test, on_own_data, is_default)
    sources = [path for scan in scans for path in scan.sources]
    files.require_distinct((output / f"{scan.name}.ply" for scan in scans), sources)
    print(f"Testing {trained.folder} at step {model.step} on the {split} split", flush=True)
    tester.test(scenes, votes, output)

    job = files.fingerprint(test, sources)
    if shard.total > 1 and (missing := join_shards(shard, tester.scores, output / "shards", job)):
        print(f"This shard is done. The last of the {missing} to come writes the scores.")
        return

    summary = {
        "version": metrics.VERSION,
        **tester.scores.summary(model.classes.names),
        "ids": tester.ids.tolist(),
        "model": config.model,
        "crops": config.crops,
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
