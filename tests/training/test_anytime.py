import numpy as np
import pytest
import torch

import freshbeam
from freshbeam.models.encoders import Backbone
from freshbeam.simulation import radio, traffic
from freshbeam.training.anytime import IDEAS
from freshbeam.training.augment import augment


def loss(model, recording, budget, **options):
    return freshbeam.evaluate(model, recording, budget, **options)[0]["power_loss_db"]


def test_one_model_serves_every_budget_better_than_a_stale_sweep(trained, recording):
    results = freshbeam.evaluate(trained("anytime gps"), recording, "0.05,0.1,1")
    losses = [result["power_loss_db"] for result in results]
    assert losses == sorted(losses, reverse=True)
    assert losses[1] < results[1]["baselines"]["last_best"]["power_loss_db"] / 2


def test_probabilities_are_calibrated():
    rng = np.random.default_rng(0)
    drives = traffic.drive(6000, rng)
    place = drives.user[:, :2] + rng.normal(0, 0.3, (6000, 2))
    street = freshbeam.Recording.from_arrays(
        power=radio.powers(drives, rng), position=place, passes=drives.passes
    )
    model = freshbeam.train(street, beams=32)
    for result in freshbeam.evaluate(model, street, "0.05,0.2,1", policy="random"):
        assert result["set90_held"] == pytest.approx(result["set90_claimed"], abs=0.05)


def test_the_camera_finds_the_user_among_traffic_and_either_sensor_may_be_missing(
    trained, recording
):
    model = freshbeam.Model.load(trained("anytime fused"))
    assert model.parameters["total"] < 60_000
    for budget in (1, "camera=1+gps=off", "camera=off+gps=1"):
        assert loss(model, recording, budget) < 1.5


def test_noise_hurts(trained, recording):
    model = trained("anytime gps")
    assert loss(model, recording, 1, noise=4) > 2 * loss(model, recording, 1)


@pytest.mark.parametrize("idea", IDEAS)
def test_leaving_an_idea_out_changes_the_model(short_street, idea):
    sensor = "camera" if idea in ("background", "augmentation") else "gps"
    settings = {"sensor": sensor, "frame_size": 48, "epochs": 1, "batch_size": 8}
    models = [freshbeam.train(short_street, without=w, **settings) for w in (None, idea)]
    first, second = (freshbeam.evaluate(m, short_street, 0.3)[0]["set90_claimed"] for m in models)
    assert first != second


def test_a_backbone_teaches_the_small_encoder(short_street, monkeypatch):
    build = Backbone.__init__
    monkeypatch.setattr(
        Backbone, "__init__", lambda s, n, shape, _, maps: build(s, n, shape, False, maps)
    )
    settings = {"frame_size": 64, "epochs": 1, "batch_size": 8}
    teacher = freshbeam.train(short_street, encoder="resnet10t", **settings)
    taught, alone = (freshbeam.train(short_street, teacher=t, **settings) for t in (teacher, None))
    assert teacher.parameters["encoder"] > 100 * taught.parameters["encoder"]
    assert not torch.equal(taught.network.bearings, alone.network.bearings)


def test_a_codebook_in_any_order_is_learnt(ramp):
    shuffled = ramp(power=ramp().power[:, np.random.default_rng(0).permutation(8)])
    assert freshbeam.evaluate(freshbeam.train(shuffled, epochs=16), shuffled, 1)[0]["top1"] > 0.8


def test_augmentation_says_how_far_it_moved_the_frame():
    torch.manual_seed(0)
    street = torch.zeros(64, 400, 3)
    street[:, 200:] = 150
    frames, moved = augment(street.expand(64, -1, -1, -1), street)
    edges = frames.mean(-1).median(1).values.diff().argmax(1) + 1
    assert (edges - 200 - 200 * moved[:, 0]).abs().median() < 0.6 < (200 * moved[:, 0]).abs().mean()
