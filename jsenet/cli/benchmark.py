"""Measure speed and memory on this machine.

Each case runs in a process of its own, on the first GPU if there is one. Open3D and PyTorch add
cases if they are installed.

Example: jsenet benchmark --only 'forward|step' --json speed.json
"""

import importlib.util
import json
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from absl import flags

from jsenet.benchmark.inputs import LAYER_OPS, read_batch
from jsenet.cli import options
from jsenet.report.tables import table
from jsenet.utils import files
from jsenet.utils.errors import InputError
from jsenet.utils.files import optional_path
from jsenet.utils.progress import progress


class _Case(NamedTuple):
    work: str
    path: str
    crops: int = 1
    needs: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.work}/{self.path}/{self.crops}"


_CASES = [
    _Case("matmul", "tensorflow"),
    *(_Case("label", path, 6) for path in ("windows", "votes")),
    _Case("forward", "native"),
    _Case("forward", "twins"),
    _Case("forward", "native", 10),
    _Case("step", "native", 4),
    _Case("step", "twins", 4),
    _Case("step", "native"),
    _Case("step", "native", 10),
    _Case("refine", "native", 4),
    *(_Case(op, path, 4) for op in LAYER_OPS for path in ("native", "twins")),
    *(_Case("batch", preset, 4) for preset in ("paper", "quick")),
    _Case("segmentation", "native"),
    _Case("segmentation", "Open3D-ML", needs=("open3d", "torch")),
    *(_Case("pyramid", path) for path in ("native", "twins", "cKDTree", "scikit-learn")),
    _Case("pyramid", "Open3D", needs=("open3d",)),
    *(_Case("edges", path) for path in ("native", "twins", "cKDTree")),
    *(
        _Case(work, path, 2)
        for work in ("ps2_forward", "ps2_step")
        for path in ("native", "published")
    ),
    *(_Case("knn", path, 2) for path in ("native", "twins", "cKDTree")),
]
_HEADLINES = {
    "forward_dense_ratio": ("forward/native/1", "dense_ratio"),
    "step_dense_ratio": ("step/native/4", "dense_ratio"),
    "step_peak_mib": ("step/native/4", "peak_mib"),
}


def define(values: flags.FlagValues) -> None:
    options.text(values, "input", "an .npz file with a batch (default: generated crops)")
    options.text(values, "json", "a file for the figures")
    options.text(values, "only", "a pattern for the cases' names, which are work/path/crops")
    flags.DEFINE_integer("width", 64, "of the network (default: 64)", 2, flag_values=values)


def _measure(case: _Case, width: int, source: Path | None) -> dict[str, Any]:
    arguments = json.dumps([*case[:3], width, source and str(source.resolve())])
    command = [sys.executable, "-m", "jsenet.benchmark.worker", arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        return {"error": (result.stderr.strip() or f"status {result.returncode}").splitlines()[-1]}
    return json.loads(result.stdout.splitlines()[-1])


def _row(name: str, result: dict[str, Any]) -> list[str]:
    if "error" in result:
        return [name, "failed", "", ""]
    ratio = f"{result['dense_ratio']:.2f}" if "dense_ratio" in result else ""
    return [name, f"{1000 * result['seconds']:,.1f}", ratio, f"{result['peak_mib']:,.0f}"]


def run(values: flags.FlagValues, positional: Sequence[str]) -> None:
    options.no_more(positional)
    source, output = optional_path(values.input), optional_path(values.json)
    if source:
        read_batch(source)
        files.require_distinct(filter(None, [output]), [source])
    try:
        cases = [case for case in _CASES if re.search(values.only or "", case.name)]
    except re.error as error:
        raise InputError(f"--only is not a pattern: {error}") from None
    cases = [case for case in cases if all(map(importlib.util.find_spec, case.needs))]
    if not cases:
        raise InputError(f"--only matches none of {', '.join(case.name for case in _CASES)}")

    measured = progress(cases, "Measuring", "case")
    results = {case.name: _measure(case, values.width, source) for case in measured}
    rows = [_row(name, result) for name, result in results.items()]
    for device in {result["device"] for result in results.values() if "device" in result}:
        print(f"On {device}")
    print(table([["work/path/crops", "ms", "x dense time", "peak MiB"], *rows]))
    for name, result in results.items():
        if "passes" in result:
            speed, passes = result["points_per_second"], result["passes"]
            print(
                f"{name}: {speed:,.0f} points a second, {passes:.1f} times one pass of the network"
            )
    if output:
        figures = {key: results.get(name, {}).get(of) for key, (name, of) in _HEADLINES.items()}
        files.write_json(output, {"version": 1, **figures, "width": values.width, "cases": results})
    if failed := [f"{name} ({r['error']})" for name, r in results.items() if "error" in r]:
        raise InputError(f"these cases failed: {'; '.join(failed)}")
