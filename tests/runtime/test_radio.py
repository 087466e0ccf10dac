"""What a radio hands in and is handed, and the caller's clock."""

import math
from dataclasses import replace

import numpy as np
import pytest

import freshbeam
from freshbeam import UserError
from freshbeam.core.codebook import Codebook
from freshbeam.runtime import Predictor


def test_with_fewer_beams_the_radio_is_asked_for_its_own(trained, recording):
    predictor, losses = Predictor(trained("anytime gps"), 0.1, probes=3), []
    for row in recording.rows("test"):
        if recording.new_pass[row]:
            predictor.reset()
        choice = predictor.step(
            gps=recording.observations["gps"][row] if predictor.sense_next else None
        )
        served = predictor.measured({beam: recording.power[row, beam - 1] for beam in choice.probe})
        losses.append(
            10 * np.log10(recording.power[row, ::2].max() / recording.power[row, served - 1])
        )
    assert np.mean(losses) < 0.1
    with pytest.raises(UserError, match="left out"):
        predictor.measured({2: 0.1})


def test_ids_from_0_with_gaps_stay_the_radios(road, tracker, drive_past):
    ids = (*range(29), 61, 62, 63)
    sectors = replace(road, codebook=Codebook(ids))
    rows, options = road.rows("test")[:200], {"budget": 0.1, "probes": 2}
    _, ours = drive_past(Predictor(freshbeam.train(sectors), **options), sectors, rows)
    _, plain = drive_past(Predictor(tracker, **options), road, rows)
    for choice, counted in zip(ours, plain, strict=True):
        assert choice.beams == choice.codebook_beams == [ids[beam - 1] for beam in counted.beams]
        assert choice.probe == [ids[beam - 1] for beam in counted.probe]


def test_decibels_and_linear_powers_agree_and_count_without_probes(tracker):
    in_db, linear, deaf = (Predictor(tracker) for _ in "123")
    for _ in range(4):
        for predictor in (in_db, linear, deaf):
            predictor.step()
        assert in_db.measured(db={2: -75, 8: -55, 20: -75}) == 8
        assert linear.measured({2: 10**-7.5, 8: 10**-5.5, 20: 10**-7.5}) == 8
    choices = [predictor.step() for predictor in (in_db, linear, deaf)]
    assert choices[0].beams == choices[1].beams
    assert abs(choices[0].beams[0] - 8) <= 1 < abs(choices[2].beams[0] - 8)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"powers": {2: -75, 8: -55}}, "negative.*db="),
        ({"powers": {3: None}}, "beam 3 is None"),
        ({"db": {3: "-70"}}, "not a number"),
        ({"powers": {33: 1.0}}, "1 to 32"),
        ({"powers": [0.1, 0.2]}, "by beam"),
        ({"powers": {1: 1}, "db": {1: 0}}, "or db="),
        ({"db": {1: 0}, "age": -1}, "age is -1"),
    ],
)
def test_a_report_that_cannot_be_meant_is_an_error(tracker, arguments, cause):
    predictor = Predictor(tracker)
    predictor.step()
    with pytest.raises(UserError, match=cause):
        predictor.measured(**arguments)


def test_no_reading_is_dropped_without_a_word(tracker, exported, caplog):
    predictor = Predictor(tracker)
    with pytest.raises(UserError, match="step first"):
        predictor.measured({1: 1})
    predictor.step()
    assert predictor.measured({1: math.nan, 2: 0.0, 3: 0.1}) == 3
    assert "beam 1, 2" in predictor.step().rejected["measured"] and "beam 1, 2" in caplog.text
    predictor.reset()
    predictor.step()
    predictor.measured({3: 0.1}, age=1)
    assert predictor.step().rejected == {"measured": "from an earlier pass"}
    paper = Predictor(exported("paper gps"))
    paper.step()
    assert paper.measured({3: 0.1}) == 3 and "no feedback" in paper.step().rejected["measured"]


@pytest.mark.parametrize("name", ["anytime gps", "paper gps"])
def test_shorter_slots_do_not_make_the_user_faster(exported, recording, name):
    fix = recording.observations["gps"][10]
    usual, quick = Predictor(exported(name)), Predictor(exported(name), slot_seconds=0.02)
    first = [usual.step(gps=fix if slot == 0 else None) for slot in range(11)][-1]
    second = [quick.step(gps=fix if slot == 0 else None) for slot in range(51)][-1]
    assert (first.age, second.age) == (10, 50)
    assert np.abs(first.distribution - second.distribution).sum() < (0.3 if "any" in name else 1e-5)


def test_a_held_fix_is_no_news_until_the_user_must_be_standing(tracker, road):
    rows, fixes = road.rows("test"), road.observations["gps"]

    def ages_and_beams(held):
        predictor, answers = Predictor(tracker), []
        for row in rows:
            if road.new_pass[row]:
                predictor.reset()
            fresh = row - (row - road.pass_start[row]) % 10
            choice = predictor.step(gps=fixes[fresh] if held or fresh == row else None)
            answers.append((choice.age, choice.beams[0]))
        return predictor, np.array(answers[100:], dtype=float)

    (predictor, held), (_, sparse) = ages_and_beams(True), ages_and_beams(False)
    assert (held[:, 0] == sparse[:, 0]).all() and np.abs(held - sparse)[:, 1].mean() < 0.3
    assert max(predictor.step(gps=fixes[0]).age for _ in range(60)) <= 11


def test_adaptive_sensing_waits_for_an_observation_that_is_on_its_way(tracker, road):
    def play(delay):
        predictor, fixes = Predictor(tracker, 0.1, "adaptive"), road.observations["gps"]
        asked, losses = [], []
        for row in range(len(road)):
            if road.new_pass[row]:
                predictor.reset()
            asked += [row] * predictor.sense_next
            choice = predictor.step(
                gps=fixes[row - delay] if row - delay in asked else None, age=delay
            )
            losses.append(
                10 * np.log10(road.power[row].max() / road.power[row, choice.beams[0] - 1])
            )
        return np.mean(np.diff(asked) <= 2), np.mean(losses)

    (_, prompt), (bunched, late) = play(0), play(1)
    assert bunched < 0.05 and late < prompt + 0.5
