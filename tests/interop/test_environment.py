import csv

import numpy as np
import pytest

import freshbeam
from freshbeam import UserError

env_checker = pytest.importorskip("gymnasium.utils.env_checker")
SAME = ("slots", "top1", "dba", "power_loss_db", "sensing_rate", "probes")


@pytest.fixture(scope="module")
def short(simulated):
    return simulated(slots=400, seed=3)


def play(env, decide, **options):
    """`decide` is given the slot's number and its observation."""
    (seen, info), rewards = env.reset(**options), []
    while "result" not in info:
        seen, reward, _, truncated, info = env.step(decide(len(rewards) + 1, seen))
        assert truncated == ("result" in info)
        rewards.append(reward)
    return info["result"], rewards


def test_gymnasiums_checker(tracker, short):
    env_checker.check_env(freshbeam.SensingEnv(tracker, short, link=True), skip_render_check=True)


def test_a_fixed_policy_scores_what_evaluate_gives(trained, recording):
    model = trained("paper box window")
    env = freshbeam.SensingEnv(model, recording, "test", sensing_cost=2, probe_cost=0.5)
    result, rewards = play(env, lambda slot, seen: env.action(slot % 5 == 4, seen["ranking"][:2]))
    (expected,) = freshbeam.evaluate(model, recording, 0.2, probes=2)
    assert [result[name] for name in SAME] == pytest.approx([expected[name] for name in SAME])
    # The last slot, 900, is sensed and the first, 586, is not: so as many are asked for as came.
    assert sum(rewards) / 315 == pytest.approx(-expected["power_loss_db"] - 2 * 0.2 - 0.5 * 2)
    with pytest.raises(UserError, match="reset"):
        env.step(env.action())


def test_the_trackers_own_choices_played_back_score_the_same(tracker, short, tmp_path):
    options = {"policy": "adaptive", "probes": 0.5, "link": True, "seed": 4, "on": "all"}
    options["max_probes"] = 1  # an action is a set, and the order of powers moves the particles
    (expected,) = freshbeam.evaluate(tracker, short, slots=tmp_path / "slots.csv", **options)
    rows = list(csv.DictReader((tmp_path / "slots.csv").read_text().splitlines()))
    sensed = [row["sensed"] == "1" for row in rows] + [False]
    probed = [np.array(row["probed"].split(), int) - 1 for row in rows]
    env = freshbeam.SensingEnv(tracker, short, "all", link=True)
    start = {"seed": 4, "options": {"sense": sensed[0]}}
    result, _ = play(env, lambda slot, _: env.action(sensed[slot], probed[slot - 1]), **start)
    assert expected["probes"] > 0.1
    assert [result[name] for name in SAME] == pytest.approx([expected[name] for name in SAME])


def test_without_powers_a_miss_costs_one_and_nothing_can_be_probed(ramp):
    labelled = ramp(power=None, beam=np.arange(200) % 20 // 5 + 1)
    env = freshbeam.SensingEnv(freshbeam.train(labelled), labelled, sensing_cost=0)
    result, rewards = play(env, lambda slot, _: env.action(slot % 20 == 9))
    assert len(rewards) == 100 and np.mean(rewards) == pytest.approx(result["top1"] - 1)
    env.reset()
    with pytest.raises(UserError, match="no powers"):
        env.step(env.action(probe=[0]))
