import gc
import logging
import os
import random
import shutil

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["JSENET_BACKEND"] = "native"  # A failed build must not pass as the twins.
# Traced graphs are millions of objects, which the collector would go through again and again.
gc.set_threshold(200_000, 30, 30)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker takes a whole file, and all tests of the trained run, which is then made once."""
    for item in items:
        group = "trained" if "trained" in item.fixturenames else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(params=["native", "tensorflow"])
def backend(request):
    from jsenet import ops

    with ops.use_backend(request.param):
        yield request.param


@pytest.fixture(autouse=True)
def _plain_logging():
    """The command line takes the log over; caplog needs it back."""
    log = logging.getLogger("jsenet")
    log.handlers, log.propagate = [], True


@pytest.fixture(autouse=True)
def _seeded_weights():
    """Keras draws the seeds of its initialisers from Python's generator."""
    random.seed(0)


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, checks its exit status, and returns what it printed."""
    from jsenet.cli import main

    def run(*arguments, status=0):
        capsys.readouterr()
        assert main([str(argument) for argument in arguments]) == status, capsys.readouterr().err
        return capsys.readouterr()

    return run


@pytest.fixture
def refused(cli):
    """Runs a command that must fail, and returns its one line of error."""

    def run(*arguments):
        printed = cli(*arguments, status=1).err
        assert "Traceback" not in printed
        (line,) = [line for line in printed.splitlines() if line.startswith("jsenet: ")]
        assert printed.endswith(line + "\n")
        return line

    return run


@pytest.fixture(scope="session")
def rooms(tmp_path_factory):
    """A small folder dataset of generated rooms, with gaps in its class ids."""
    from tests.support import write_rooms

    return write_rooms(tmp_path_factory.mktemp("data") / "rooms")


@pytest.fixture(scope="session")
def cache_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="session")
def trained(rooms, cache_dir, tmp_path_factory):
    """A run with both stages done. Tests that change it take a copy."""
    from jsenet.cli import main
    from tests.support import TINY

    folder = tmp_path_factory.mktemp("runs") / "trained"
    options = ["--dataset", rooms, "--run_dir", folder, "--cache_dir", cache_dir, *TINY]
    assert main(["train", *map(str, options)]) == 0
    return folder


@pytest.fixture(scope="session")
def tested(trained, cache_dir, tmp_path_factory):
    """A copy of that run, scored on its validation room."""
    from jsenet.cli import main

    folder = shutil.copytree(trained, tmp_path_factory.mktemp("runs") / "tested")
    assert main(["test", "--run_dir", str(folder), "--cache_dir", str(cache_dir)]) == 0
    return folder


@pytest.fixture(scope="session")
def model(tested):
    import jsenet

    return jsenet.load(tested)


@pytest.fixture(scope="session")
def tiny_run(rooms, cache_dir, tmp_path_factory):
    """For tests of what is the same for every network."""
    import jsenet
    import tests.tiny  # noqa: F401 (it registers itself)

    folder = tmp_path_factory.mktemp("runs") / "tiny"
    settings = {"model": "tiny", "width": 16, "grid_size": 0.1, "steps": 60, "votes": 1}
    return jsenet.train(rooms, folder, cache_dir=cache_dir, **settings).folder


@pytest.fixture(scope="session")
def indoor():
    """For tests of accuracy. What so short a run as `trained` learns depends on the processor."""
    import jsenet

    return jsenet.load("indoor")
