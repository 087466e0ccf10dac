from dataclasses import replace
from functools import cache

import numpy as np
import onnxruntime
import pytest
import torch

from freshbeam import UserError
from freshbeam.models.detector import CANDIDATES, Detector
from freshbeam.models.encoders import Backbone
from freshbeam.sensing.sensors.lidar import Lidar
from freshbeam.sensing.sensors.radar import Radar
from freshbeam.simulation import camera, ranging
from freshbeam.simulation.scenes import make_scene
from freshbeam.training import detector as training
from freshbeam.training.augment import overlay
from freshbeam.training.checkpoint import Checkpoint
from freshbeam.training.detector import Footage, train_detector

SLOTS, TRAIN = 500, 400


def footage_of(scene, frames, every=1):
    """With the beams in a random order, and a few powers unmeasured."""
    rng = np.random.default_rng(0)
    power = scene.power[:, rng.permutation(64)]
    labels = power.argmax(1)
    power[rng.random(power.shape) < 0.05] = np.nan
    rows = np.flatnonzero(scene.slots % every == 0)
    train = scene.slots[rows] < TRAIN
    passes = scene.passes.astype(str)
    return Footage(frames[scene.slots], rows[train], rows[~train], labels, passes, power)


@cache
def street(users):
    scene = make_scene(slots=SLOTS, seed=2, users=users)
    frames = np.array([np.asarray(scene.frame(slot).reduce(8)) for slot in range(SLOTS)])
    return scene, footage_of(scene, frames)


@pytest.fixture(scope="module")
def alone():
    """Trained on one red car among others, with a label in every fifth slot and no powers."""
    scene, footage = street(1)
    return train_detector([replace(footage_of(scene, footage.frames, 5), power=None)], epochs=8)


def detect(detector, frames):
    with torch.no_grad():
        return detector(torch.from_numpy(frames)).numpy()


def nearest(found, places):
    """Each frame's candidate that is nearest to its place."""
    distance = np.abs(found[..., :2] - places[:, None]).sum(-1) + (found[..., 3] < 0.05)
    return found[np.arange(len(found)), distance.argmin(1)]


def user_places(scene, rows):
    return camera.detection(*scene.places[rows, :2].T)[:, :2]


def test_each_of_eight_users_is_found_once_with_its_heading():
    scene, footage = street(8)
    rows = footage.validation
    found = detect(train_detector([footage]), footage.frames[rows])
    user = nearest(found, user_places(scene, rows))
    error = user[:, :2] - user_places(scene, rows)
    assert (np.abs(error) < 0.03).all(1).mean() > 0.9
    assert np.median(np.abs(error[:, 0] - np.median(error[:, 0]))) < 0.005
    assert (user[:, 2] * scene.traffic.user[rows, 2] > 0).mean() > 0.9
    listed = np.mean([len(scene.boxes[slot]) for slot in scene.slots[rows]])
    assert (found[..., 3] > 0.05).sum(1).mean() < listed + 0.5


@pytest.mark.parametrize("light", [1, (0.4, 0.45, 0.65), np.linspace(0.4, 1, 120)[:, None]])
def test_a_user_with_looks_of_its_own_comes_first_from_day_to_dusk(alone, light):
    scene, footage = street(1)
    rows = np.arange(TRAIN, SLOTS)
    found = detect(alone, (footage.frames[rows] * light).astype(np.uint8))
    assert found.shape == (len(rows), CANDIDATES, 4) and (np.diff(found[..., 3]) <= 0).all()
    assert (np.abs(found[:, 0, :2] - user_places(scene, rows)) < 0.03).all(1).mean() > 0.9
    empty = np.asarray(scene.backdrop.reduce(8)) * light
    assert detect(alone, empty.astype(np.uint8)[None])[..., 3].max() < 0.05


def test_only_the_roads_rows_are_searched(alone):
    # The two lanes' cars fill rows 275 to 341 of 540.
    assert 24 <= alone.band.start <= 34 and 43 <= alone.band.stop <= 52


def test_a_candidate_is_the_weighted_mean_of_the_cells_around_a_peak():
    detector = Detector(torch.zeros(1, 20, 40, 3), slice(4, 16)).eval()
    cells = torch.zeros(1, 4, 6, 20)
    cells[0, 0] = -20
    cells[0, 0, 2, 5:7] = torch.tensor([3.0, 1.0]).log()
    cells[0, 3, 2, 5] = 20  # its heading is 1, and its neighbour's 0
    cells[0, 0, 5, 19] = 0
    detector.read.register_forward_hook(lambda *_: cells)
    found = detect(detector, np.zeros((1, 20, 40, 3), np.uint8))[0]
    assert found[0] == pytest.approx([(0.75 * 11 + 0.25 * 13) / 40, (4 + 5) / 20, 0.75, 0.8])
    assert found[1] == pytest.approx([39 / 40, (4 + 11) / 20, 0, 0.5])
    assert not found[2:].any()


def test_onnx_runtime_gives_the_same_candidates(alone, tmp_path):
    frames = street(8)[1].frames[::200]
    example, batch = (torch.from_numpy(frames[:2]),), ({0: torch.export.Dim("n")},)
    path = tmp_path / "detector.onnx"
    torch.onnx.export(alone, example, path, opset_version=18, dynamic_shapes=batch, verbose=False)
    (found,) = onnxruntime.InferenceSession(path).run(None, {"frames": frames})
    assert found.dtype == np.float32 and (found[..., 3] > 0).sum() > 2 * len(frames)
    assert found == pytest.approx(detect(alone, frames), abs=1e-3)


@pytest.mark.parametrize(
    ("sensor", "see", "span"), [(Lidar, ranging.scan, 2 * np.pi), (Radar, ranging.cube, np.pi)]
)
def test_it_learns_from_lidar_and_radar(sensor, see, span):
    scene, rng = make_scene(slots=SLOTS, seed=2), np.random.default_rng(0)
    prepare = sensor(size=(120, 32)).prepare
    frames = np.array([prepare(see(scene.traffic.at(slot), rng)) for slot in range(SLOTS)])
    found = detect(train_detector([footage_of(scene, frames)], epochs=6), frames[TRAIN:])
    angles = np.arctan2(*scene.places[TRAIN:, :2].T)
    error = np.abs((found[..., 0] - 0.5) * span - angles[:, None]) + (found[..., 3] < 0.05)
    assert np.degrees(np.median(error.min(1))) < 2.5
    assert (found[..., 3] > 0.05).sum(1).mean() < 4


def test_two_sites_share_a_detector():
    scene, footage = street(1)
    other = replace(footage, frames=np.ascontiguousarray(footage.frames[:, :, ::-1] // 2 + 9))
    detector = train_detector([footage, other], epochs=6)
    x = user_places(scene, footage.validation)[:, 0]
    for site, wanted in ((footage, x), (other, 1 - x)):
        found = detect(detector, site.frames[site.validation])
        assert (np.abs(found[:, 0, 0] - wanted) < 0.03).mean() > 0.85


def test_an_interrupted_training_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "STEPS", 12)
    footage = replace(street(1)[1], validation=np.arange(0))
    whole = train_detector([footage], epochs=3).state_dict()

    class Interrupted(Checkpoint):
        def save(self, state, notes):
            super().save(state, notes)
            if notes["epoch"] == 2:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_detector([footage], epochs=3, checkpoint=Interrupted(tmp_path / "state"))
    resumed = train_detector([footage], epochs=3, checkpoint=Interrupted(tmp_path / "state"))
    assert all(torch.equal(whole[name], each) for name, each in resumed.state_dict().items())


def test_a_backbone_stands_in_and_a_vector_encoder_does_not(monkeypatch):
    build = Backbone.__init__
    monkeypatch.setattr(
        Backbone, "__init__", lambda s, n, shape, pretrained, maps: build(s, n, shape, False, maps)
    )
    monkeypatch.setattr(training, "STEPS", 2)
    footage = street(1)[1]
    detector = train_detector([footage], "resnet10t", epochs=1)
    assert sum(each.numel() for each in detector.parameters()) > 1e6
    assert detect(detector, footage.frames[:3]).shape == (3, CANDIDATES, 4)
    with pytest.raises(UserError, match="gives a vector"):
        train_detector([footage], "compact")
    with pytest.raises(UserError, match="No training frame"):
        train_detector([replace(footage, train=np.arange(0))])


def test_an_overlay_keeps_the_vehicles_of_both_frames():
    empty = torch.full((8, 20, 3), 100.0)
    dark, bright, both = (empty.clone() for _ in range(3))
    dark[2:5, 2:6] = both[2:5, 2:6] = 10
    bright[2:5, 12:16] = both[2:5, 12:16] = 200
    assert torch.equal(overlay(dark[None], bright[None], empty)[0], both)


@pytest.mark.parametrize("name", ["swin_tiny_patch4_window7_224", "convnext_atto"])
def test_a_backbones_map_has_its_channels_first(name):
    backbone = Backbone(name, (32, 128, 3), pretrained=False, maps=True)
    frames = torch.zeros(2, 32, 128, 3, dtype=torch.uint8)
    assert backbone.eval()(frames).shape == (2, backbone.width, 2, 8)
