import importlib.metadata
import os
import subprocess
import sys

import pytest

from jsenet.cli import COMMANDS
from jsenet.report.tables import table
from tests.support import ROOT


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(cli, command):
    assert f"Example: jsenet {command} " in cli(command, "--help").out
    assert command in cli().out


def test_help_the_version_and_wrong_options_do_not_start_tensorflow():
    code = (
        "import sys; from jsenet.cli import main; main([]); "
        "main(['train', '--datset=demo']); main(['--version']); print('tensorflow' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True)
    assert printed.endswith(f"jsenet {importlib.metadata.version('jsenet')}\nFalse\n")


@pytest.mark.parametrize("script", ["train", "test"])
def test_the_scripts_are_the_commands(cli, script):
    printed = subprocess.check_output([sys.executable, ROOT / f"{script}.py", "--help"], text=True)
    assert printed == cli(script, "--help").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("trian", "did you mean 'train'?"),
        ("train", "--dataset is needed"),
        ("train --datset demo", "Did you mean: dataset"),
        ("train --dataset nowhere", "nowhere: no such folder"),
        ("train --dataset demo --preset fast", "unknown preset 'fast'"),
        ("train --dataset demo --config none.toml", "none.toml: No such file"),
        ("train --dataset demo --set widht=2", "did you mean 'width'?"),
        ("train --dataset demo extra", "unexpected argument 'extra'"),
        ("test", "no trained run under runs/"),
        ("test --run_dir .", "not a run"),
        ("import . --run_dir r", "no parameters.txt"),
        ("import . --run_dir r --neighbor_limits 1,2", "five numbers"),
        ("import .", "--run_dir is needed"),
    ],
)
def test_mistakes_get_one_line(refused, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    assert message in refused(*arguments.split())
    assert not list(tmp_path.iterdir())


def test_prepare_counts_what_it_found(cli, rooms, cache_dir):
    lines = cli("prepare", "--dataset", rooms, "--cache_dir", cache_dir).out.splitlines()
    assert [line.split()[:2] for line in lines[1:3]] == [["train", "5"], ["val", "1"]]


def test_users_text_stays_text_in_a_table():
    assert table([["a\n\x1b[2J", "1"]]) == r"a\n\x1b[2J  1"


def test_tensorflow_says_nothing_as_it_starts(tmp_path):
    command = [sys.executable, "-m", "jsenet", "test", "--run_dir", tmp_path]
    env = os.environ | {"TF_ENABLE_ONEDNN_OPTS": "1"}  # as on processors with AVX-512
    printed = subprocess.run(command, env=env, cwd=ROOT, capture_output=True, text=True).stderr
    assert printed == f"jsenet: {tmp_path}: not a run, as it has no run.json\n"
