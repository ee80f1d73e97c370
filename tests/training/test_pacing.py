import json
import re
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jsenet.models.jsenet.settings import JSENetConfig as Config
from jsenet.training import pacing
from jsenet.training.schedule import learning_rate
from tests.support import LIGHT, assert_same_weights, settings


def simulate(config, seconds_of, tracing):
    """Follows the trainer's use of the pace.

    Returns the final settings, the rates, and the time that the steps took.
    """
    now, rates, clock = [0.0], [], pacing.Clock()
    with mock.patch.object(pacing, "time", mock.Mock(monotonic=lambda: now[0])):
        for number in range(len(config.stages)):
            stage = config.stages[number]
            pace, idle = pacing.Pace(config, stage, clock), True
            now[0] += tracing
            while idle or len(rates) < stage.end:
                length = pace.steps_in_time(len(rates))
                rates += [] if idle else [learning_rate(config, stage, len(rates))]
                now[0] += seconds_of(len(rates), stage.name)
                pace.tick()
                if length and pacing.can_resize(config, stage, len(rates)):
                    config, idle = pacing.resized(config, stage, len(rates), length), False
                    stage = config.stages[number]
            clock.stop()
    return config, rates, now[0] - tracing * len(config.stages)


@given(
    st.sampled_from(["trapezoid", "cosine", "exponential", "halving"]),
    st.sampled_from([2, 5, 10]),
    st.floats(0.1, 1),
    st.floats(0.5, 2),
    st.sampled_from([8, 500]),
)
def test_the_budget_is_used_and_kept_and_the_lengths_give_the_same_rates(
    schedule, minutes, first, ratio, tracing
):
    def seconds_of(step, stage):
        return first * (ratio if stage == "refine" else 1) * (1 + 0.05 * (step % 3 - 1))

    config = Config(schedule=schedule, max_minutes=minutes)
    config, rates, seconds = simulate(config, seconds_of, tracing)

    assert 0.95 * 60 * minutes < seconds < 60 * minutes + 5 * first
    stages = config.stages
    assert rates == [
        learning_rate(config, s, step) for s in stages for step in range(s.start, s.end)
    ]


def test_a_shortened_schedule_goes_through_all_its_epochs():
    config = Config(steps=700)
    assert learning_rate(config, config.stages[0], 600) == pytest.approx(1e-5)
    halving = Config(schedule="halving", epochs=400, steps_per_epoch=1, learning_rate=8)
    rates = [learning_rate(halving, halving.stages[0], step) for step in (100, 101, 201, 399)]
    assert rates == [8, 4, 2, 1]


def test_a_timed_run_is_repeated_by_its_saved_lengths(rooms, cache_dir, tmp_path, cli, monkeypatch):
    ticks = iter(range(10**6))
    monkeypatch.setattr(pacing, "time", mock.Mock(monotonic=lambda: next(ticks) / 2))
    train = ["train", "--dataset", rooms, "--cache_dir", cache_dir, *LIGHT, "--run_dir"]
    printed = cli(*train, tmp_path / "timed", "--max_minutes", 0.6).out
    steps = json.loads((tmp_path / "timed" / "run.json").read_text())["config"]["steps"]
    assert 60 < steps < 75  # Each step takes half a second on this clock.
    assert re.findall("give (.*) in place", printed) == [f"--set steps={steps}"]

    cli(*train, tmp_path / "again", *settings(f"steps={steps}"))
    assert_same_weights(tmp_path / "timed", tmp_path / "again")
    assert f"for {steps} steps" in cli(*train, tmp_path / "timed", "--max_minutes", 0.6).out
    longer = cli(*train, tmp_path / "timed", "--max_minutes", 1.2).out
    assert int(re.findall(r"for (\d+) steps", longer)[0]) > 1.5 * steps
