"""What the belief must get right outside the tidy case."""

from dataclasses import replace

import numpy as np
import pytest

import freshbeam
from freshbeam.runtime import Predictor
from freshbeam.sensing.sensors import METRES_PER_DEGREE

EAST = np.array([0, 1 / METRES_PER_DEGREE / np.cos(np.radians(45))])  # a metre along the street


def loss(model, recording, budget=0.1, **options):
    return freshbeam.evaluate(model, recording, budget, **options)[0]["power_loss_db"]


def a_pass(road, number=-3):
    starts = np.flatnonzero(road.new_pass)
    return range(starts[number], starts[number + 1])


def test_the_link_helps_and_a_probe_helps_more(tracker, road):
    alone, link = loss(tracker, road), loss(tracker, road, link=True)
    assert link < 0.6 * alone and loss(tracker, road, link=True, probes=1) < 0.2 * link


@pytest.mark.parametrize("jitter", [0, 0.05])
def test_a_parked_car_is_predicted_to_stay(tracker, road, jitter):
    predictor, rows, rng = Predictor(tracker, 0.1), a_pass(road), np.random.default_rng(0)
    beams = []
    for row in [*rows[:30], *[rows[30]] * 200]:
        fix = road.observations["gps"][row] + rng.normal(0, jitter) * EAST
        beams.append(predictor.step(gps=fix if predictor.sense_next else None).beams[0])
    # The fix itself is off by a beam or two; a car that drove on would cross the codebook.
    assert np.ptp(beams[80:]) <= 2 and abs(np.median(beams[80:]) - road.labels[rows[30]] - 1) <= 2


def test_a_first_box_is_believed_wherever_it_is(simulated):
    street = simulated(sensor="box")
    model, errors = freshbeam.train(street), []
    for row in street.rows("test")[::10]:
        if len(boxes := street.candidates["box"][row]):
            errors.append(abs(Predictor(model).step(box=boxes).beams[0] - 1 - street.labels[row]))
    assert np.mean(np.array(errors) <= 2) > 0.95


def test_a_road_that_was_only_driven_one_way_is_followed_the_other_way_too(ramp):
    forth = ramp(400, time=np.arange(400) / 10)
    back = replace(
        forth,
        power=forth.power[::-1],
        labels=forth.labels[::-1],
        observations={"gps": forth.observations["gps"][::-1]},
    )
    (result,) = freshbeam.evaluate(freshbeam.train(forth), back, 0.25, on="all")
    assert {each["age"]: each["top3"] for each in result["by_age"]}["3"] > 0.9


def test_gps_that_is_five_metres_off_is_found_out_by_the_link(tracker, road):
    fixes = road.observations["gps"].copy()
    fixes[road.rows("validation")[0] :] += 5 * EAST
    shifted = replace(road, observations={"gps": fixes})
    (result,) = freshbeam.evaluate(tracker, shifted, link=True)
    assert result["power_loss_db"] < loss(tracker, road, link=True) + 0.3
    assert result["set90_held"] > 0.85


def test_a_parked_car_whose_gps_is_off_is_found_by_the_link_alone(tracker, road):
    predictor, rows = Predictor(tracker, 0.1, link=True), a_pass(road)
    here, losses = rows[len(rows) // 2], []
    for slot in range(400):
        fix = road.observations["gps"][here] + (2 + slot * 1e-5) * EAST
        beam = predictor.step(gps=fix if predictor.sense_next else None).beams[0]
        predictor.measured({beam: road.power[here, beam - 1]})
        losses.append(10 * np.log10(road.power[here].max() / road.power[here, beam - 1]))
    assert np.median(losses[200:]) < 0.5


def test_where_passes_begin_and_end_shows_a_drift_without_the_radio(tracker, road):
    fixes, test = road.observations["gps"].copy(), road.rows("test")
    fixes[road.rows("validation")[0] :] += 2 * EAST
    drifted = replace(road, observations={"gps": fixes})
    places = road.observations["gps"][:, 1]
    believed = abs(fixes[test, 1, None] - places[:1200]).argmin(1)  # the fix taken at its word
    naive = 10 * np.log10(road.power[test].max(1) / road.power[test, road.labels[believed]])
    assert loss(tracker, drifted, 1) < naive.mean() / 2


def test_reports_that_come_two_slots_late_count_as_if_on_time(tracker, road):
    rows, fixes = a_pass(road)[:20], road.observations["gps"]
    reports = [{int(road.labels[row]) + 1: road.power[row].max()} for row in rows]
    prompt, late = Predictor(tracker), Predictor(tracker)
    for slot, row in enumerate(rows):
        for predictor in (prompt, late):
            predictor.step(gps=fixes[row] if slot % 5 == 0 else None)
        if slot < len(rows) - 2:
            prompt.measured(reports[slot])
        if slot >= 2:
            late.measured(reports[slot - 2], age=2)
    np.testing.assert_allclose(late.step().distribution, prompt.step().distribution, atol=1e-6)


def test_a_fix_that_is_seconds_late_counts_where_it_belongs(tracker, road):
    prompt, late, fix = Predictor(tracker), Predictor(tracker), road.observations["gps"][8]
    for slot in range(100):
        first, second = prompt.step(gps=fix if slot == 60 else None), late.step()
    first, second = prompt.step(), late.step(gps=fix, age=40)
    np.testing.assert_allclose(second.distribution, first.distribution, atol=1e-6)
    assert late.step(gps=fix, age=95).rejected == {"gps": "older than those in use"}


def test_a_stream_that_never_announces_a_pass(tracker, road, drive_past):
    told, untold = (
        drive_past(
            Predictor(tracker, 0.1, probes=2, link=True), road, road.rows("test"), True, reset
        )
        for reset in (True, False)
    )
    assert untold[0].mean() < told[0].mean() + 0.15


def test_a_gap_in_the_clock_moves_the_belief_as_far_as_the_user(tracker, road):
    predictor, rows, fixes = Predictor(tracker), a_pass(road), road.observations["gps"]
    for row in rows[:15]:
        predictor.step(gps=fixes[row], time=road.seconds[row])
        predictor.measured({int(road.labels[row]) + 1: road.power[row].max()})
    choice = predictor.step(time=road.seconds[rows[34]])
    assert abs(road.labels[rows[34]] - road.labels[rows[14]]) > 8
    assert abs(choice.beams[0] - 1 - road.labels[rows[34]]) <= 3


def test_a_gain_that_is_changed_in_service_is_followed(tracker, road, drive_past):
    rows = road.rows("test")
    for gain in (1e-3, 1e3):
        louder = road.power * np.where(np.arange(len(road)) > rows[200], gain, 1)[:, None]
        predictor = Predictor(tracker, 0.1, probes=1, link=True)
        assert drive_past(predictor, replace(road, power=louder), rows, True)[0][400:].mean() < 0.05


def test_a_forecast_changes_nothing_and_is_what_time_would_bring(tracker, road):
    asked, plain = (Predictor(tracker) for _ in "12")
    for predictor in (asked, plain):
        predictor.step(gps=road.observations["gps"][20])
    later = asked.forecast(3)
    steps = [[predictor.step() for _ in range(3)][-1] for predictor in (asked, plain)]
    assert later.age == 3 and (steps[0].distribution == steps[1].distribution).all()
    np.testing.assert_allclose(later.distribution, steps[1].distribution, atol=1e-6)
