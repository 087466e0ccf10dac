"""Starting from nothing, noticing change, and learning on."""

from dataclasses import replace

import numpy as np
import pytest

import freshbeam
from freshbeam import UserError
from freshbeam.runtime import Predictor
from freshbeam.sensing.sensors import METRES_PER_DEGREE
from freshbeam.tracking import survey
from freshbeam.tracking.alarm import ARRAY, CODEBOOK, Alarm, Finding

CLOSED = {"budget": 0.1, "link": True, "probes": 1}


def changed(road, change):
    """The recording with a change from a pass in its validation slots on, and that pass's row."""
    starts = np.flatnonzero(road.new_pass)
    first = starts[starts > road.rows("validation")[0]][1]
    power, fixes = road.power.copy(), road.observations["gps"].copy()
    if change == "array":
        power[first:] = np.roll(power[first:], 4, axis=1)
    elif change == "codebook":
        power[first:] = power[first:, ::-1]
    elif change == "gps":
        fixes[first:, 1] += 8 / METRES_PER_DEGREE / np.cos(np.radians(45))
    else:
        burst = power[first : first + 200]
        burst[:] = np.random.default_rng(0).permutation(burst.ravel()).reshape(burst.shape)
    return replace(road, power=power, labels=power.argmax(1), observations={"gps": fixes}), first


def play(drive_past, model, recording, **options):
    """The losses and choices from the validation slots on, and the pass of each."""
    rows = np.arange(recording.rows("validation")[0], len(recording))
    return *drive_past(Predictor(model, **CLOSED | options), recording, rows, True), rows


def test_from_nothing_it_soon_does_as_well_as_a_trained_model(tracker, road):
    trained, learnt = (
        freshbeam.evaluate(model, road, link=True, probes=2, learn=model == "blank")[0]
        for model in (tracker, "blank")
    )
    assert learnt["power_loss_db"] < 2 * trained["power_loss_db"] + 0.02
    (whole,) = freshbeam.evaluate("blank", road, link=True, probes=2, on="all")
    assert whole["power_loss_db"] < freshbeam.evaluate(tracker, road)[0]["power_loss_db"] / 4


@pytest.mark.parametrize(
    ("scene", "sensor", "probes"), [("street", "box", 4), ("indoor", "position", 32)]
)
def test_what_it_learns_from_nothing_serves_without_the_radio(
    simulated, scene, sensor, probes, tmp_path
):
    recording = simulated(scene, 2400, sensor=sensor)
    seen = recording.candidates.get(sensor) or recording.observations[sensor]
    predictor = Predictor(freshbeam.blank(recording.beams, sensor), 0.5, probes=probes, link=True)
    for row in range(1500):
        if recording.new_pass[row]:
            predictor.reset()
        choice = predictor.step(**{sensor: seen[row]} if predictor.sense_next else {})
        predictor.measured(
            {b: recording.power[row, b - 1] for b in (choice.beams[0], *choice.probe)}
        )
    predictor.save(tmp_path / "state")
    model = freshbeam.Model.load(tmp_path / "state")
    (result,) = freshbeam.evaluate(model, recording, 1)
    assert result["power_loss_db"] < result["baselines"]["most_frequent"]["power_loss_db"] / 4


def test_it_learns_only_from_what_it_asked_for_and_repeats_itself(road, drive_past):
    rows, blank = range(700), freshbeam.blank(32)
    _, first = drive_past(Predictor(blank, **CLOSED), road, rows, True)
    power = np.random.default_rng(0).exponential(size=road.power.shape)
    for row, choice in enumerate(first):
        asked = np.array([choice.beams[0], *choice.probe]) - 1
        power[row, asked] = road.power[row, asked]
    (outcome,) = freshbeam.evaluate(blank, replace(road, power=power), **CLOSED, on="all")
    _, second = drive_past(Predictor(blank, **CLOSED), replace(road, power=power), rows, True)
    assert [c.beams for c in second] == [c.beams for c in first] and outcome["probes"] <= 1.02


@pytest.mark.parametrize("change", ["array", "codebook", "gps"])
def test_a_change_is_flagged_within_three_passes_with_its_cause(tracker, road, drive_past, change):
    recording, first = changed(road, change)
    _, choices, rows = play(drive_past, tracker, recording)
    passes = road.passes[rows] - road.passes[first]
    stale = np.array([choice.stale for choice in choices])
    assert not stale[passes <= 0].any() and stale[passes >= 3].all()
    reasons = [choice.stale_reason for choice in choices if choice.stale]
    assert change in max(set(reasons), key=reasons.count)


@pytest.mark.parametrize("change", ["array", "codebook"])
def test_with_learning_it_recovers_within_ten_passes(tracker, road, drive_past, change):
    recording, first = changed(road, change)
    losses, choices, rows = play(drive_past, tracker, recording, learn=True)
    late = road.passes[rows] - road.passes[first] >= 10
    assert losses[late].mean() < play(drive_past, tracker, road)[0].mean() + 0.1
    assert not choices[-1].stale


def test_an_unchanged_site_raises_no_alarm_and_learning_does_no_harm(tracker, road, drive_past):
    (before, _, _), (after, choices, _) = (
        play(drive_past, tracker, road, learn=each) for each in (False, True)
    )
    assert not any(choice.stale for choice in choices) and after.mean() < before.mean() + 0.01


@pytest.mark.parametrize(
    ("findings", "rings"),
    [
        ([(ARRAY, 4), None, (ARRAY, 3)], True),
        ([(ARRAY, 4), ("gps", 4)], True),
        ([(CODEBOOK, 1), (CODEBOOK, -9)], True),
        ([("gps", 3), ("gps", 3)], False),
        ([("gps", 3), ("gps", 7), ("gps", 5)], True),
        ([("gps", 4), (CODEBOOK, -1), (ARRAY, 6)], False),
        ([(ARRAY, 4), None, None, None, (ARRAY, 4)], False),
    ],
)
def test_the_alarm_rings_for_misfits_that_one_change_explains(findings, rings):
    alarm = Alarm()
    for each in findings:
        alarm.note(Finding(1.0, *each) if each else Finding(0.1, None))
    assert alarm.ringing == rings


def test_a_burst_of_bad_readings_does_not_spoil_the_site(tracker, road, drive_past):
    recording, first = changed(road, "burst")
    losses, choices, rows = play(drive_past, tracker, recording, learn=True)
    assert losses[rows > first + 400].mean() < 0.05 and not choices[-1].stale


def test_evaluate_warns_of_a_reversed_codebook_and_of_nothing_else(tracker, road, caplog):
    freshbeam.evaluate(tracker, road)
    assert not caplog.text
    freshbeam.evaluate(tracker, changed(road, "codebook")[0])
    assert "stale" in caplog.text and "codebook" in caplog.text


def test_the_memory_is_bounded(road, drive_past, monkeypatch):
    monkeypatch.setattr(survey, "REMEMBERED_SLOTS", 300)
    predictor = Predictor(freshbeam.blank(32), **CLOSED)
    drive_past(predictor, road, range(1200), True)
    (learner,) = predictor.station.estimator.learners
    assert 200 < sum(len(each.seconds) for each in learner.recent) <= 300


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [((1,), "two beams"), (([1, 1],), "each once"), (("0-3",), "count"), ((8, "gsp"), "'gps'")],
)
def test_a_blank_model_refuses(arguments, cause):
    with pytest.raises(UserError, match=cause):
        freshbeam.blank(*arguments)
