import csv

import numpy as np
import pytest
from PIL import Image

import freshbeam
from freshbeam import UserError
from freshbeam.evaluation import metrics


def test_dba_and_top_k():
    best, ranking = np.array([10, 20, 30]), np.array([[10, 12, 11], [23, 21, 20], [40, 41, 33]])
    assert metrics.dba(ranking, best) == pytest.approx(0.6222, abs=1e-4)
    assert [metrics.top_k(ranking, best, k) for k in (1, 3)] == pytest.approx([1 / 3, 2 / 3])


def test_power_loss():
    power = np.array([[0.2, 1, 0.6, 0.3], [0.2, 0.4, 0.8, 0.5]])
    assert metrics.power_loss_db(power, np.array([2, 2])).mean() == pytest.approx(1.109, abs=1e-3)


def test_the_likely_set():
    found = metrics.likely_set(np.array([[0.6, 0.35, 0.05], [0.02, 0.03, 0.95]]), np.array([1, 0]))
    assert found == pytest.approx({"set90_beams": 1.5, "set90_claimed": 0.95, "set90_held": 0.5})


def test_baselines_and_ages(ramp):
    beam = np.resize([1] * 9 + [2] * 6 + [3] * 5, 200)
    recording = ramp(power=None, beam=beam)
    model = freshbeam.train(recording, recipe="paper", epochs=1, split="100,20")
    (result,) = freshbeam.evaluate(model, recording)
    # Slots 10 and 20 of a drive are sensed, and are right for slots 10 to 15 and for slot 20.
    assert result["baselines"]["last_best"]["top1"] == pytest.approx(7 / 20)
    assert result["baselines"]["most_frequent"]["top1"] == pytest.approx(9 / 20)
    assert [(row["age"], row["slots"]) for row in result["by_age"]] == [
        (str(a), 8) for a in range(10)
    ]
    assert (result["slots"], result["sensing_rate"]) == (80, 0.1)


def test_several_budgets_give_what_each_gives_alone(trained, recording):
    model = trained("paper box window")
    together = freshbeam.evaluate(model, recording, "0.1,0.5")
    alone = [freshbeam.evaluate(model, recording, budget)[0] for budget in (0.1, 0.5)]
    assert [r["power_loss_db"] for r in together] == [r["power_loss_db"] for r in alone]


def test_score_repeats_evaluate(trained, recording, tmp_path):
    slots = tmp_path / "slots.csv"
    results = freshbeam.evaluate(trained("anytime gps"), recording, "0.1,1", probes=2, slots=slots)
    for scored, result in zip(freshbeam.score(slots, recording, 32), results, strict=True):
        assert scored | {"policy": "accumulated"} == {name: result[name] for name in scored}
    with pytest.raises(UserError, match="--beams"):
        freshbeam.score(slots, recording)


def test_score_of_another_programs_file(tmp_path):
    recording = freshbeam.Recording.from_arrays(power=[[0.2, 1, 0.6, 0.3], [0.2, 0.4, 0.8, 0.5]])
    (tmp_path / "theirs.csv").write_text("My results\nSlot;Beams\n2;[3, 1]\n\n1,0;3 4 2\n")
    (result,) = freshbeam.score(tmp_path / "theirs.csv", recording)
    assert (result["top1"], result["top3"]) == (0.5, 1)
    assert result["power_loss_db"] == pytest.approx(1.109, abs=1e-3)


@pytest.mark.parametrize(
    ("rows", "cause"), [("0,1", "Count from 1"), ("1,9", "from 1 to 8"), ("1,1\n1,2", "twice")]
)
def test_score_refuses(ramp, tmp_path, rows, cause):
    (tmp_path / "theirs.csv").write_text(f"slot,beams\n{rows}")
    with pytest.raises(UserError, match=cause):
        freshbeam.score(tmp_path / "theirs.csv", ramp())


def test_a_passs_name_stays_text(ramp, tmp_path):
    recording = ramp(passes=np.repeat(["=1+1", "@b"], 100))
    model = freshbeam.train(recording, recipe="paper", epochs=1)
    freshbeam.evaluate(model, recording, on="all", slots=tmp_path / "slots.csv")
    assert {row["pass"] for row in csv.DictReader((tmp_path / "slots.csv").open())} == {
        "'=1+1",
        "'@b",
    }


def test_cheapest_pairs_are_enough_and_none_undercuts_another(trained, recording):
    model, options = trained("anytime gps"), {"on": "validation"}
    pairs = freshbeam.cheapest(model, recording, 0.4, budget="0.02,0.1,1", probes=[0, 1, 3])
    enough = {
        (result["budget"], probes)
        for probes in (0, 1, 3)
        for result in freshbeam.evaluate(model, recording, "0.02,0.1,1", probes=probes, **options)
        if result["power_loss_db"] <= 0.4
    }
    front = {p for p in enough if not any(q != p and q[0] <= p[0] and q[1] <= p[1] for q in enough)}
    assert {(pair["budget"], pair["max_probes"]) for pair in pairs} == front != set()
    (test,) = freshbeam.evaluate(
        model, recording, pairs[0]["budget"], probes=pairs[0]["max_probes"]
    )
    assert pairs[0]["test_loss_db"] == test["power_loss_db"]


@pytest.mark.parametrize("name", ["anytime fused", "anytime gps"])
def test_an_animation_has_a_picture_per_slot(trained, short_street, tmp_path, name):
    passes = freshbeam.load(short_street).passes
    out = freshbeam.animate(trained(name), short_street, tmp_path / "pass.gif", probes=2)
    assert Image.open(out).n_frames == (passes == passes[-1]).sum()
