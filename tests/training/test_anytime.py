"""The default recipe on simulated sites, with one set of defaults."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

import freshbeam
from freshbeam import Recording, UserError
from freshbeam.models.encoders import Backbone
from freshbeam.runtime import Predictor


def loss(model, recording, budget=0.1, **options):
    return freshbeam.evaluate(model, recording, budget, **options)[0]["power_loss_db"]


def with_power(recording, power):
    arrays = {"time": recording.seconds, "passes": recording.passes, **recording.observations}
    return Recording.from_arrays(power=power, **arrays)


def test_one_model_serves_every_budget_better_than_a_stale_sweep(tracker, road):
    results = freshbeam.evaluate(tracker, road, "0.02,0.1,1")
    losses = [result["power_loss_db"] for result in results]
    assert losses == sorted(losses, reverse=True)
    assert losses[1] < results[1]["baselines"]["last_best"]["power_loss_db"] / 2


def test_the_90_percent_set_holds_and_is_small(tracker, road):
    results = freshbeam.evaluate(tracker, road, "0.05,0.2,1", policy="random")
    # It allows for more GPS error than is simulated, so its sets may hold more than they claim.
    assert all(each["set90_held"] > each["set90_claimed"] - 0.03 for each in results)
    seldom, often, always = (each["set90_beams"] for each in results)
    assert always < often < seldom < road.beams / 3 and always < 4


def test_indoors_it_is_no_worse_than_nearest_neighbours(simulated):
    room = simulated("indoor", 4000, sensor="position")
    (train, test), places = map(room.rows, ("train", "test")), room.observations["position"]
    near = KDTree(places[train]).query(places[test], 5)[1]
    level = 10 * np.log10(room.power / room.power.max(1, keepdims=True))
    theirs = -level[test, level[near].mean(1).argmax(1)].mean()
    assert loss(freshbeam.train(room), room, 1) < theirs


def test_a_drone_needs_its_height_and_is_served_without_it(simulated):
    sky = simulated("drone", 4000)
    flat = replace(sky, observations={"gps": sky.observations["gps"][:, :2]})
    model = freshbeam.train(sky)
    assert loss(model, sky, 1) < 0.6 * loss(freshbeam.train(flat), flat, 1)
    assert loss(model, flat, link=True, probes=1) < 0.3
    assert not Predictor(model).step(gps=flat.observations["gps"][0]).rejected


def test_sparse_sweeps_and_labels_alone_will_do(tracker, road):
    rows = np.arange(len(road))[:, None]
    sparse = freshbeam.train(with_power(road, np.where(rows % 5, np.nan, road.power)))
    assert loss(sparse, road, link=True) < 2 * loss(tracker, road, link=True)
    labels = replace(road, power=None)
    top1 = [freshbeam.evaluate(m, road)[0]["top1"] for m in (freshbeam.train(labels), tracker)]
    assert top1[0] > top1[1] - 0.05


def test_a_codebook_in_any_order_is_learnt(tracker, road):
    shuffled = with_power(road, road.power[:, np.random.default_rng(0).permutation(32)])
    assert loss(freshbeam.train(shuffled), shuffled) == pytest.approx(loss(tracker, road), rel=0.15)


def test_a_sensors_lead_is_found(road):
    fixes = road.observations["gps"]
    ahead = np.minimum(np.arange(len(road)) + 4, len(road) - 1)
    early = np.where((road.passes[ahead] == road.passes)[:, None], fixes[ahead], np.nan)
    arrays = {"power": road.power, "time": road.seconds, "passes": road.passes}
    (site,) = freshbeam.train(Recording.from_arrays(gps=early, **arrays)).body.sites
    assert site.sensors["gps"].lead == pytest.approx(0.4, abs=0.15)


def test_which_way_the_next_pass_goes_is_learnt_unless_told_not_to(ramp):
    forth, back = ramp(800), (np.arange(800) // 20 % 2 == 1)[:, None]
    mirror = np.arange(800) // 20 * 20 + 19 - np.arange(800) % 20
    power, gps = (np.where(back, a[mirror], a) for a in (forth.power, forth.observations["gps"]))
    shuttle = ramp(800, power=power, gps=gps)
    models = [freshbeam.train(shuttle, independent_passes=each) for each in (None, True)]
    assert loss(models[0], shuttle, 0.05) < 0.3 * loss(models[1], shuttle, 0.05)


def test_the_user_is_found_among_boxes_that_nothing_marks(simulated):
    alone, busy = simulated(sensor="box"), simulated(sensor="box", traffic=3)
    reference, model = freshbeam.train(alone), freshbeam.train(busy)
    assert loss(model, busy, link=True) < 2 * loss(reference, alone, link=True) + 0.1
    assert loss(model, busy, 1, link=True, probes=1) < 0.03


def test_either_of_two_sensors_may_be_missing(trained, recording):
    model = freshbeam.Model.load(trained("anytime fused"))
    assert model.parameters["encoder"] < 10_000
    for budget in (1, "camera=1+gps=off", "camera=off+gps=1"):
        assert loss(model, recording, budget) < 1


def test_noise_hurts(tracker, road):
    assert loss(tracker, road, 1, noise=4) > 2 * loss(tracker, road, 1)


@pytest.mark.parametrize("sensor", ["lidar", "radar"])
def test_lidar_and_radar_go_the_way_of_frames(tmp_path, sensor):
    data = freshbeam.simulate(tmp_path / "street", 320, sensors=sensor)
    model = freshbeam.train(data, beams=32, epochs=6, split="220,20")
    # The test pass has an oncoming car, and to these sensors only the link tells the two apart.
    seen, unseen = freshbeam.evaluate(model, data, [1, "off"], link=True)
    assert seen["power_loss_db"] < min(unseen["power_loss_db"], 0.5)
    assert Predictor(model).step(**{sensor: next(data.rglob("*_30.mat"))}).age == 0


def test_a_backbone_can_stand_in_for_the_small_encoder(short_street, monkeypatch):
    build = Backbone.__init__
    monkeypatch.setattr(
        Backbone, "__init__", lambda s, n, shape, pretrained, maps: build(s, n, shape, False, maps)
    )
    model = freshbeam.train(short_street, encoder="resnet10t", epochs=3, batch_size=8)
    assert model.parameters["encoder"] > 1e6
    assert freshbeam.evaluate(model, short_street)[0]["slots"] == 46


def test_a_sensor_that_saw_too_little(ramp):
    gps = np.where(np.arange(200)[:, None] % 40 == 0, ramp().observations["gps"], np.nan)
    with pytest.raises(UserError, match="too few observations"):
        freshbeam.train(ramp(gps=gps))
