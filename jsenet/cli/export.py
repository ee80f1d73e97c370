"""Write a run as a SavedModel.

By default it holds stock ops only, so that TensorFlow or TensorFlow Serving runs it without jsenet.

Example: jsenet export --run_dir runs/first --output exported
"""

import os
from collections.abc import Sequence
from pathlib import Path

from absl import flags

from jsenet.cli import options
from jsenet.runs.run import require_unused
from jsenet.runs.stored import read_model, read_record


def define(values: flags.FlagValues) -> None:
    options.text(values, "run_dir", "the run (default: the newest under runs/)")
    options.text(values, "output", "a new folder", required=True)
    options.switch(values, "native", "keep the fast ops; loading it then needs jsenet")
    options.checkpoint(values)


def run(values: flags.FlagValues, positional: Sequence[str]) -> None:
    options.no_more(positional)
    folder, output = options.run_dir(values), Path(values.output).expanduser().resolve()
    read_record(folder)
    require_unused(output)

    # On a GPU, products are rounded too coarsely for the comparison with the run.
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    from jsenet.inference.export import export
    from jsenet.inference.model import Model

    difference = export(Model(read_model(folder, values.checkpoint)), output, values.native)
    print(f"Exported to {values.output}. Its results are within {difference:.1g} of the run's.")
