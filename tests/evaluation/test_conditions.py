import csv

import numpy as np
import pytest

import freshbeam
from freshbeam.data.inputs import Inputs
from freshbeam.runtime import Predictor


@pytest.mark.parametrize("tracks", [False, True])
def test_each_sensor_has_noise_of_its_own(recording, trained, tracks):
    draws, rows = [], np.flatnonzero(recording.present("box"))
    for name, model in (("gps", "paper gps"), ("box", "paper box window")):
        inputs = Inputs(recording, freshbeam.Model.load(trained(model)).spec)
        exact, noisy = (
            inputs.encoded(name, rows, lambda _, values, these: values[these], tracks, noise)
            for noise in (0, 1)
        )
        draws.append([(noisy[row] - exact[row]).ravel()[int(tracks)] for row in rows])
    assert abs(np.corrcoef(draws)[0, 1]) < 0.15


def test_cheapest_plays_the_policy_of_the_training(ramp):
    model = freshbeam.train(ramp(), recipe="paper", policy="random", epochs=1)
    (pair,) = freshbeam.cheapest(model, ramp(), 99, budget=0.1, probes=[0])
    assert pair["policy"] == "random"


@pytest.mark.parametrize("name", ["anytime gps", "paper gps"])
def test_ahead_scores_what_the_predictor_forecast(trained, recording, tmp_path, name):
    options = {"link": True, "probes": 1, "budget": 0.1}
    results = freshbeam.evaluate(
        trained(name), recording, **options, ahead="0,3", on="all", slots=tmp_path / "slots.csv"
    )
    predictor, named = Predictor(trained(name), **options), {}
    for row, power in enumerate(recording.power[:-3]):
        if recording.new_pass[row]:
            predictor.reset()
        choice = predictor.step(
            gps=recording.observations["gps"][row] if predictor.sense_next else None
        )
        predictor.measured({b: power[b - 1] for b in (choice.codebook_beams[0], *choice.probe)})
        if recording.passes[row + 3] == recording.passes[row]:
            later = predictor.forecast(3)
            named[row + 4] = (later.beams[0], later.age)
    rows = [row for row in csv.DictReader((tmp_path / "slots.csv").open()) if row["ahead"] == "3"]
    found = {
        int(r["slot"]): (int(r["served"]), float(r["age"]) if r["age"] else None) for r in rows
    }
    assert found == named
    assert [(r["ahead"], r["slots"]) for r in results] == [(0, 900), (3, len(named))]
    scored = freshbeam.score(tmp_path / "slots.csv", recording, 32)
    assert [s["power_loss_db"] for s in scored] == [r["power_loss_db"] for r in results]


def test_the_budget_off_senses_nothing(tracker, road):
    (result,) = freshbeam.evaluate(tracker, road, "off", link=True)
    assert (result["budget"], result["sensing_rate"], result["probes"]) == ("off", 0, 0)


@pytest.mark.parametrize("policy", ["accumulated", "adaptive"])
def test_a_sensor_that_is_off_is_not_encoded(trained, recording, monkeypatch, policy):
    model, counts, encoded = trained("anytime fused"), {}, Inputs.encoded

    def counting(inputs, name, rows, *rest):
        counts[name] = counts.get(name, 0) + len(rows)
        return encoded(inputs, name, rows, *rest)

    monkeypatch.setattr(Inputs, "encoded", counting)
    freshbeam.evaluate(model, recording, "camera=off+gps=0.1", policy=policy)
    assert counts["camera"] == 0 < counts["gps"]
