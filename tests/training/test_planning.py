import itertools

import pytest

from jsenet.datasets.demo import generate_room
from jsenet.sampling.spheres.cropper import SphereCropper
from jsenet.sampling.spheres.sampler import SphereSampler
from jsenet.settings.config import Config
from jsenet.training.planning import Planner
from tests.support import scene_of

BUDGET = 3000


@pytest.fixture(scope="module")
def cropper(tmp_path_factory):
    scene = scene_of(tmp_path_factory.mktemp("tiles"), generate_room(0, 400), grid_size=0.08)
    return SphereCropper([scene], Config(grid_size=0.08, sphere_radius=1.2))


def centres(planner, first, batches):
    planned = itertools.islice(planner.batches_from(first), batches)
    return [(number, [tuple(sphere.center) for sphere in plans]) for number, plans in planned]


def test_the_chief_follows_the_sampler_however_many_workers_there_are(cropper):
    sampler = cropper.sampler()
    expected = [[tuple(s.center) for s in sampler.next_batch(BUDGET)] for _ in range(4)]
    planned = centres(Planner(cropper, BUDGET, range(2), 128), 0, 4)
    assert planned == list(zip([0, 1, 128, 129], expected, strict=True))


@pytest.mark.parametrize("rank", [0, 63])
def test_a_worker_plans_only_its_own_batches_and_each_once(cropper, rank, monkeypatch):
    calls, plan = [], SphereSampler.next_batch
    monkeypatch.setattr(SphereSampler, "next_batch", lambda *a: calls.append(1) or plan(*a))
    planner = Planner(cropper, BUDGET, range(rank, rank + 1), 64)
    centres(planner, 0, 45)
    planner.forget_before(40)
    planner.sampler_at(40)
    assert len(calls) == 45


@pytest.mark.parametrize("local", [range(2), range(2, 4)])
def test_any_worker_resumes_on_its_own_path(cropper, local):
    steps = 8 * cropper.batches_per_pass(BUDGET)  # It is in the second round by then.
    chief, whole = (Planner(cropper, BUDGET, own, 4) for own in (range(2), local))
    expected = centres(whole, 0, 4 * steps)
    resumed = Planner(cropper, BUDGET, local, 4)
    resumed.resume(steps, chief.sampler_at(steps).state())
    assert centres(resumed, steps, 2 * steps) == expected[2 * steps :]


def test_workers_take_different_spheres(cropper):
    paths = [centres(Planner(cropper, BUDGET, range(r, r + 1), 3), 0, 100) for r in range(3)]
    spheres = [centre for path in paths for _, batch in path for centre in batch]
    assert len(set(spheres)) == len(spheres)
