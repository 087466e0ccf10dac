"""Many users on one camera."""

from itertools import groupby

import numpy as np
import pytest

import freshbeam
from freshbeam import UserError
from freshbeam.runtime import Predictor, Station
from freshbeam.sensing.sensors import Camera


@pytest.fixture(scope="module")
def crowd(simulated):
    return simulated(slots=700, sensor="box", users=8)


@pytest.fixture(scope="module")
def model(crowd):
    return freshbeam.train(crowd)


def serve(station, crowd):
    """Each row's served beam and its choice."""
    served, seen = {}, {}
    for _, rows in groupby(np.argsort(crowd.seconds, kind="stable"), crowd.seconds.__getitem__):
        rows = {int(crowd.users[row]): int(row) for row in rows}
        boxes = crowd.candidates["box"][min(rows.values())] if station.sense_next else None
        choices = station.step(dict.fromkeys(rows), box=boxes)
        powers = {u: {c.beams[0]: crowd.power[rows[u], c.beams[0] - 1]} for u, c in choices.items()}
        served |= {rows[user]: beam for user, beam in station.measured(powers).items()}
        seen |= {rows[user]: choice for user, choice in choices.items()}
    return np.array([served[row] for row in range(len(crowd))]), [
        seen[r] for r in range(len(crowd))
    ]


def test_eight_users_each_keep_their_own_vehicle(model, crowd, simulated, caplog):
    served, choices = serve(Station(model, 0.1, link=True), crowd)
    claims = [(crowd.seconds[row], c.vehicle) for row, c in enumerate(choices) if c.vehicle]
    assert len(set(claims)) == len(claims) > 0.07 * len(crowd)
    alone = simulated(sensor="box")
    (one,), (many,) = (
        freshbeam.evaluate(its, data, link=True)
        for its, data in ((freshbeam.train(alone), alone), (model, crowd))
    )
    test = crowd.rows("test")
    losses = 10 * np.log10(crowd.power[test].max(1) / crowd.power[test, served[test] - 1])
    assert many["power_loss_db"] == pytest.approx(losses.mean(), abs=0.05)
    assert many["power_loss_db"] < 2 * one["power_loss_db"] and "stale" not in caplog.text


def test_two_users_who_could_be_one_vehicle_do_not_both_claim_it(model, crowd):
    rows = np.flatnonzero(crowd.users == crowd.users[len(crowd) // 2])[:20]
    claims = []
    for users in ("a", "abc"):  # each hears the same powers
        station = Station(model)
        for row in rows:
            choices = station.step(dict.fromkeys(users), box=crowd.candidates["box"][row])
            station.measured({key: dict(enumerate(crowd.power[row], 1)) for key in users})
        claims.append([choice.vehicle for choice in choices.values() if choice.vehicle])
    assert len(claims[0]) == 1 and claims[1].count(claims[0][0]) <= 1


def test_a_frame_is_decoded_once_for_all(trained, recording, monkeypatch):
    station, calls, prepare = Station(trained("anytime fused")), [], Camera.prepare
    monkeypatch.setattr(Camera, "prepare", lambda *given: calls.append(1) or prepare(*given))
    choices = station.step({n: {} for n in range(6)}, camera=recording.observations["camera"][30])
    assert len(calls) == 1 and {choice.ages["camera"] for choice in choices.values()} == {0}


def test_the_camera_has_one_budget_and_receivers_take_turns(trained):
    station, users = Station(trained("anytime fused"), 0.1), {n: {} for n in range(50)}
    slots = [[choice.sense for choice in station.step(users).values()] for _ in range(20)]
    assert [sum("camera" in its for its in slot) for slot in slots] == ([0] * 8 + [50, 0]) * 2
    asked = [sum("gps" in its for its in slot) for slot in slots]
    assert sum(asked) == 100 and max(asked) <= 7


def test_users_come_and_go(tracker, road):
    station, fix = Station(tracker), road.observations["gps"][30]
    station.step({"a": {"gps": fix}, "b": {"gps": fix, "age": 2}})
    assert station.step({"b": {}})["b"].age == 3
    assert station.step({"a": {}, "b": {"new_pass": True}})["a"].age == 2  # it was only skipped
    for _ in range(30):
        station.step({"b": {}})
    with pytest.raises(UserError, match="'a' is not present"):
        station.measured({"a": {1: 0.1}})
    assert {choice.age for choice in station.step({"a": {}, "b": {}}).values()} == {None}


def test_one_fix_is_not_given_to_all(tracker, road):
    choices = Station(tracker).step({"a": {}, "b": {}}, gps=road.observations["gps"][30])
    assert all("user's entry" in c.rejected["gps"] and c.age is None for c in choices.values())
    with pytest.raises(UserError, match="each user's observations"):
        Station(tracker).step(["a", "b"])


def test_a_user_is_found_among_more_boxes_than_are_weighed(model, crowd):
    rows = np.flatnonzero(crowd.users == crowd.users[len(crowd) // 2])[:20]
    parked = np.column_stack([np.linspace(0, 1, 60), np.full((60, 3), 0.1)])  # off the road
    found = []
    for others in (parked[:0], parked):
        predictor = Predictor(model)
        for row in rows:
            choice = predictor.step(box=np.vstack([others, crowd.candidates["box"][row]]))
            predictor.measured(dict(enumerate(crowd.power[row], 1)))
        found.append(choice.vehicle)
    assert found[0] == found[1] is not None
