from dataclasses import replace

import numpy as np
import pytest

import freshbeam
from freshbeam.evaluation.metrics import power_loss_db
from freshbeam.evaluation.replay import Conditions, replay
from freshbeam.sensing.budget import Budget
from freshbeam.sensing.search import SEARCHES


@pytest.fixture(scope="module")
def model(trained):
    return freshbeam.Model.load(trained("anytime gps"))


def play(model, recording, budget=0.1, **how):
    recording, rows = recording.with_beams(32), np.arange(len(recording))
    (outcome,) = replay(model, recording, [Budget.parse(budget)], Conditions(**how), rows)
    return outcome, power_loss_db(recording.power, outcome.served)


def test_feedback_beats_the_top_three_which_beat_no_probes(model, recording):
    ways = ({"probes": 3}, {"probes": 3, "search": "top"}, {})
    feedback, top, none = (play(model, recording, **how)[1][585:].mean() for how in ways)
    assert feedback < top / 2 and top < none
    assert feedback < 0.15


@pytest.mark.parametrize("search", [*SEARCHES])
def test_the_strongest_probed_beam_is_served(model, recording, search):
    outcome, _ = play(model, recording, probes=2, search=search)
    power = recording.with_beams(32).power
    assert [max(b, key=p.__getitem__) for b, p in zip(outcome.probed, power, strict=True)] == list(
        outcome.served
    )


@pytest.mark.parametrize(("probes", "link"), [(1, False), (3, False), (0.25, True), (1.5, True)])
def test_probes_stay_within_their_promise_even_when_lost(model, recording, probes, link):
    noise = np.random.default_rng(0).exponential(size=recording.power.shape)
    outcome, _ = play(model, replace(recording, power=noise), probes=probes, link=link)
    excess = np.r_[0, np.cumsum([len(beams) - probes for beams in outcome.probed])]
    assert 0 < (excess - np.minimum.accumulate(excess)).max() <= 32


def test_one_probe_a_slot_is_saved_up_and_beats_none(model, recording):
    outcome, loss = play(model, recording, probes=1)
    assert [] in outcome.probed.tolist() and loss.mean() < play(model, recording)[1].mean() / 2


def test_only_probed_powers_reach_the_predictor(model, recording):
    recording = recording.with_beams(32)
    first, _ = play(model, recording, probes=3, policy="adaptive")
    power = np.random.default_rng(0).exponential(size=recording.power.shape)
    for row, beams in enumerate(first.probed):
        power[row, beams] = recording.power[row, beams]
    second, _ = play(model, replace(recording, power=power), probes=3, policy="adaptive")
    assert second.probed.tolist() == first.probed.tolist() and (second.sensed == first.sensed).all()
    assert (second.probabilities == first.probabilities).all()


def test_a_constant_gain_changes_nothing(model, recording):
    louder = replace(recording, power=recording.power * 1e6)
    first, second = (play(model, each, probes=3, link=True)[0] for each in (louder, recording))
    assert first.probed.tolist() == second.probed.tolist()


def middle_of_a_test_pass(recording):
    return int(np.flatnonzero(recording.new_pass)[-3]) + 15


def test_the_beam_is_found_again_after_a_blockage(model, recording):
    start, power = middle_of_a_test_pass(recording), recording.power.copy()
    power[start : start + 10] = np.random.default_rng(0).uniform(0.029, 0.031, (10, 64))
    outcome, loss = play(model, replace(recording, power=power), probes=3)
    assert max(map(len, outcome.probed[start + 1 : start + 4])) > 5
    assert loss[start + 13 : start + 25].mean() < 0.3


def test_the_beam_is_found_again_after_a_jump_that_the_sensor_misses(model, recording):
    start, power = middle_of_a_test_pass(recording), recording.power.copy()
    power[start : start + 15] = power[start + 18 : start + 33]
    _, loss = play(model, replace(recording, power=power), probes=3)
    assert loss[start] > 3
    assert loss[start + 5 : start + 15].mean() < 0.3


def test_adaptive_sensing_looks_early_in_each_pass(model, recording):
    outcome, _ = play(model, recording, 0.07, policy="adaptive")
    starts = np.flatnonzero(recording.new_pass)[:-1]
    assert np.mean([outcome.sensed[start : start + 2].any() for start in starts]) > 0.8
    assert outcome.sensed.sum() <= 0.07 * 900 + 4


@pytest.mark.parametrize("search", ["feedback", "top", "climb"])
def test_the_link_is_no_probe_and_the_strongest_heard_is_served(model, recording, search):
    outcome, _ = play(model, recording, probes=2, link=True, max_probes=2, search=search)
    slots = zip(outcome.ranking[:, 0], outcome.probed, recording.with_beams(32).power, strict=True)
    for (top, probed, power), served in zip(slots, outcome.served, strict=True):
        assert top not in probed and len(probed) <= 2
        assert served == max([top, *probed], key=power.__getitem__)


def test_a_quarter_of_a_probe_measures_the_second_beam_in_every_fourth_slot(model, recording):
    outcome, _ = play(model, recording, probes=0.25, link=True, search="top")
    assert outcome.probed[:8].tolist() == [[], [], [], [outcome.ranking[3, 1]]] + [[]] * 3 + [
        [outcome.ranking[7, 1]]
    ]


def test_rounded_reports_hide_what_is_finer_than_their_step(model, recording):
    level = 10 * np.log10(recording.power)
    nudge = np.random.default_rng(0).uniform(-0.45, 0.45, level.shape)
    nudged = replace(recording, power=10 ** ((level.round() + nudge) / 10))
    first, second = (
        play(model, r, probes=1, link=True, report_step=1)[0] for r in (recording, nudged)
    )
    assert (first.served == second.served).all()


def test_late_reports_serve_the_top_beam_and_still_help(model, recording):
    outcome, late = play(model, recording, probes=1, link=True, report_delay=2)
    assert (outcome.served == outcome.ranking[:, 0]).all()
    assert late.mean() < 0.6 * play(model, recording)[1].mean()
