"""Write a run as a SavedModel.

By default it holds stock ops only, so that TensorFlow or TensorFlow Serving runs it without jsenet.

Example: jsenet export --run_dir runs/first --output exported
"""

from collections.abc import Sequence

from absl import flags

import jsenet
from jsenet.cli import options


def define(values: flags.FlagValues) -> None:
    options.run_dir(values)
    options.text(values, "output", "a new folder", required=True)
    options.switch(values, "native", "keep the fast ops; loading it then needs jsenet")
    options.checkpoint(values)


def run(values: flags.FlagValues, positional: Sequence[str]) -> None:
    options.no_more(positional)
    model = options.model(values)
    difference = jsenet.export(model, values.output, values.native)
    print(f"Exported to {values.output}. Its results are within {difference:.1g} of the run's.")
