import csv

import numpy as np
import pytest
from scipy.io import loadmat

import freshbeam
from freshbeam import UserError
from freshbeam.sensing.sensors import gps_metres
from freshbeam.simulation import camera, radio, ranging
from freshbeam.simulation.scenes import make_scene
from freshbeam.simulation.traffic import HEADING, HUE, RED, X


def index(folder):
    with (folder / "simulated.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_the_arrays_first_null_and_side_lobe():
    sines = np.array([0, 2 / 16, 0.179])
    gain = np.abs(radio.steering(sines) @ radio.steering(np.zeros(1))[0].conj()) ** 2
    assert gain[:2] == pytest.approx([1, 0], abs=1e-9)
    assert 10 * np.log10(gain[2]) == pytest.approx(-13.15, abs=0.05)


def test_all_sensors_follow_the_beam_on_a_two_way_street(recording):
    seen = recording.present("box")
    for place in (
        gps_metres(recording.observations["gps"])[:, 1],
        recording.observations["box"][:, 0],
    ):
        assert np.corrcoef(place[seen], recording.labels[seen])[0, 1] > 0.97
    first = recording.labels[recording.new_pass]
    assert first.min() < 10 and first.max() > 54


def test_a_seed_repeats_and_nothing_is_overwritten(tmp_path):
    folders = [
        freshbeam.simulate(tmp_path / name, 5, seed)
        for name, seed in zip("abc", (3, 3, 4), strict=True)
    ]
    a, b, c = (freshbeam.load(folder).power for folder in folders)
    assert (a == b).all() and (a != c).any()
    with pytest.raises(UserError, match="not empty"):
        freshbeam.simulate(tmp_path / "a")


def test_the_default_street_does_not_change():
    scene = make_scene("street", 130, 0)
    assert scene.power.argmax(1)[::13].tolist() == [0, 10, 25, 47, 61, 53, 39, 21, 6, 54]
    assert scene.fixes[-1] == pytest.approx([45.000182043, 7.00009781], abs=1e-9)


def test_the_drones_beam_follows_its_bearing_which_needs_the_height(tmp_path):
    scene = make_scene("drone", 1500)
    sine = scene.places[:, 0] / np.linalg.norm(scene.places, axis=1)
    beam = np.clip((np.degrees(np.arcsin(sine)) + 50) * 0.63, 0, 63)
    assert np.abs(scene.power.argmax(1) - beam).max() < 1.5
    assert np.ptp(scene.places, axis=0).min() > 25
    assert np.abs(scene.heights - scene.places[:, 2]).max() < 2
    folder = freshbeam.simulate(tmp_path / "drone", 3, scene="drone")
    feet = np.loadtxt(folder / index(folder)[2]["unit2_height"])
    assert feet * 0.3048 == pytest.approx(make_scene("drone", 3).heights[2], abs=0.01)


def test_the_walkers_beam_is_the_cell_of_its_direction(tmp_path):
    scene = make_scene("indoor", 1500)
    cosines = scene.places[:, :2] / np.linalg.norm(scene.places, axis=1, keepdims=True)
    column, row = np.floor((cosines.T + 1) * 4)
    assert (scene.power.argmax(1) == 8 * row + column).mean() > 0.9
    assert len(set(scene.power.argmax(1))) > 30
    folder = freshbeam.simulate(tmp_path / "room", 300, scene="indoor")
    assert list(index(folder)[0])[:5] == ["time", "x", "y", "pass", "power_1"]
    assert freshbeam.load(folder).power == pytest.approx(make_scene("indoor", 300).power, rel=1e-5)


@pytest.mark.parametrize("users", [2, 8, 40])
def test_about_as_many_users_as_asked_come_and_go(users):
    scene = make_scene(slots=3000, users=users)
    assert len(scene.slots) / 3000 == pytest.approx(users, rel=0.2)
    assert np.median(np.bincount(scene.users)[1:]) < 100
    assert len(set(zip(scene.slots, scene.users, strict=True))) == len(scene.slots)


def test_cars_keep_their_distance_and_each_has_a_box_in_any_order():
    scene = make_scene(slots=600, users=8)
    for slot in range(600):
        cars = scene.traffic.at(slot)
        for heading in (1, -1):
            assert (np.diff(np.sort(cars[cars[:, HEADING] == heading, X])) > 5.9).all()
    own = camera.detection(*scene.places[:, :2].T)
    errors = [np.abs(scene.boxes[s] - box).max(1) for s, box in zip(scene.slots, own, strict=True)]
    assert np.mean([error.min() < 0.01 for error in errors]) == pytest.approx(0.97, abs=0.01)
    longest = scene.users == np.bincount(scene.users).argmax()
    assert len({errors[row].argmin() for row in np.flatnonzero(longest)}) > 5


def test_users_of_a_slot_share_its_files(tmp_path):
    folder = freshbeam.simulate(tmp_path / "crowd", 4, users=8)
    rows = [row for row in index(folder) if row["time"] == "36000.2"]
    assert len({row["user"] for row in rows}) == len({row["lon"] for row in rows}) == len(rows) > 3
    ((image, box),) = {(row["image"], row["box"]) for row in rows}
    assert (folder / image).is_file()
    assert np.loadtxt(folder / box)[:, 1:] == pytest.approx(
        make_scene(slots=4, users=8).boxes[2], abs=1e-6
    )


def test_lookalikes_go_both_ways_and_leave_the_users_drive_as_it_was():
    quiet, busy = (make_scene(slots=900, traffic=count) for count in (0, 3))
    assert (quiet.places == busy.places).all()
    assert max(map(len, quiet.boxes)) == 1 and np.mean([*map(len, busy.boxes)]) > 3
    red = busy.traffic.vehicles[:, 1:, HUE] == RED
    same_way = busy.traffic.vehicles[:, 1:, HEADING] == busy.traffic.user[:, None, HEADING]
    assert 0.2 < same_way[red].mean() < 0.6


def test_a_scan_meets_the_near_side_of_a_car_and_the_wall_beside_it():
    angles, ranges = ranging.scan(np.array([[0, 16.0, 1, 5, 0]]), np.random.default_rng(0)).T
    across = (ranges * np.cos(angles))[ranges > 0]
    on_car = np.abs(np.tan(angles[ranges > 0])) < 2.3 / 15.1
    assert across[on_car] == pytest.approx(15.1, abs=0.15) and on_car.sum() > 15
    assert across[~on_car] == pytest.approx(32, abs=0.15)


def test_only_the_chosen_sensors_are_written(tmp_path):
    folder = freshbeam.simulate(tmp_path / "street", 2, sensors="lidar,radar")
    row = index(folder)[1]
    assert not {"unit1_rgb", "unit2_loc", "unit1_bbox"} & set(row)
    assert not list(folder.rglob("*.jpg"))
    assert loadmat(folder / row["unit1_lidar"])["data"].shape == (460, 2)
    assert loadmat(folder / row["unit1_radar"])["data"].shape == (4, 256, 128)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scene": "dron"}, "Did you mean 'drone'"),
        ({"scene": "indoor", "users": 2}, "Only the street"),
        ({"scene": "drone", "sensors": ["camera"]}, "has the sensors gps"),
        ({"users": 0}, "users from 1"),
        ({"slots": 0}, "slots from 1"),
    ],
)
def test_impossible_scenes_are_refused(tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        freshbeam.simulate(tmp_path / "scene", **options)
    assert not list(tmp_path.iterdir())
