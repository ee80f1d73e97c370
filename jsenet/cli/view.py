"""Make a page for looking at a scan and its labels.

The page is one file that works offline. Its classes are named by --run_dir, or by the run that a
test result lies in.

Example: jsenet view labelled.laz --run_dir runs/first --output page.html
"""

from collections.abc import Sequence
from pathlib import Path

from absl import flags

from jsenet import files
from jsenet.cli import options
from jsenet.errors import InputError
from jsenet.inference.stored import read_record
from jsenet.io import open_points
from jsenet.run import RECORD_FILE
from jsenet.schema import read_table


def define(values: flags.FlagValues) -> None:
    options.text(values, "output", "the HTML file", required=True)
    options.text(values, "run_dir", "the run or export that labelled the file, for class names")
    options.choice(
        values, "up", ["z", "y"], "the axis that points up: z or y (default: the file's, or z)"
    )


def _class_names(path: Path, run_dir: Path | None) -> dict[int, str]:
    tested = path.resolve().parent / "metrics.json"
    if not run_dir and tested.is_file() and (tested.parents[1] / RECORD_FILE).is_file():
        summary = read_table(tested)
        return dict(zip(summary["ids"], summary["classes"], strict=True))
    classes = read_record(run_dir).classes if run_dir else None
    return dict(zip(classes.ids, classes.names, strict=True)) if classes else {}


def run(values: flags.FlagValues, positional: Sequence[str]) -> None:
    if not positional:
        raise InputError("name the file to view (see jsenet view --help)")
    options.no_more(positional[1:])
    path, output = Path(positional[0]), Path(values.output).expanduser()
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{output}: the page's name must end in .html")
    files.require_distinct([output], [path])
    names = _class_names(path, options.path(values.run_dir))

    from jsenet.report.viewer import write_viewer

    file = open_points(path)
    shown = write_viewer(output, file, names, values.up)
    print(f"Open {output} in a browser. It shows {shown:,} of {file.count:,} points.")
