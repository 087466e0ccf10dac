import json

import numpy as np
import pytest
from scipy.io import savemat

import freshbeam
from freshbeam.errors import Rejected
from freshbeam.sensing.sensors.lidar import Lidar
from freshbeam.sensing.sensors.radar import Radar
from freshbeam.simulation.scenes import make_scene

LIDAR, RADAR = Lidar(size=(36, 20)), Radar(size=(36, 32))


def lit(picture):
    return {tuple(pixel): picture[tuple(pixel)] for pixel in np.argwhere(picture).tolist()}


def cube(sine, range_bin, doppler_bin):
    antenna, sample, chirp = np.ogrid[:4, :64, :32]
    turns = antenna * sine / 2 + sample * range_bin / 64 + chirp * doppler_bin / 32
    return np.exp(2j * np.pi * turns)


def test_an_echo_is_shared_among_the_nearest_pixels():
    # A pixel spans 10° and 2 m. 255 (1 − e⁻¹) = 161, and 255 (1 − e^−½) = 100.
    scan = [[25, 9], [270, 31], [100, 0], [110, np.inf], [120, 41], [np.nan, 5]]
    assert lit(LIDAR.prepare(scan)[..., 0]) == {(15, 20): 161, (4, 8): 100, (4, 9): 100}


def test_every_form_of_a_scan_gives_the_same_picture(tmp_path):
    raw, decluttered = np.zeros((460, 2)), np.zeros((216, 2))
    raw[7], decluttered[7] = (np.radians(25), 9), (9, 25)
    savemat(tmp_path / "raw.mat", {"data": raw, "other": 1})
    savemat(tmp_path / "scr.MAT", {"scan": decluttered}, appendmat=False, do_compression=True)
    np.save(tmp_path / "raw.npy", raw.astype(np.float32))
    for scan in (tmp_path / "raw.mat", str(tmp_path / "scr.MAT"), tmp_path / "raw.npy", raw):
        assert lit(LIDAR.prepare(scan)[..., 1]) == {(15, 20): 161}


@pytest.mark.parametrize(("doppler_bin", "colour"), [(-5, 0), (5, 1), (0, 2)])
def test_a_radar_echo_lies_at_its_angle_and_range_in_the_colour_of_its_motion(
    tmp_path, doppler_bin, colour
):
    # 32.5° is the middle of column 24, and bin 21 of 64 the middle of row 21. The window spreads
    # the echo by a bin either way, which is half a row.
    echo = cube(np.sin(np.radians(32.5)), 21, doppler_bin)
    np.save(tmp_path / "cube.npy", echo.astype(np.complex64))
    for observation in (echo, 1e-30 * echo, tmp_path / "cube.npy"):
        picture = RADAR.prepare(observation)
        assert set(lit(picture)) == {(row, 24, colour) for row in (20, 21, 22)}
        assert picture[21].max() > picture[20].max() == picture[22].max()


def test_both_see_the_simulated_car(tmp_path):
    folder = freshbeam.simulate(tmp_path / "street", 12, seed=1, sensors="lidar,radar")
    x, y, _ = make_scene(slots=12, seed=1).places[11]
    for sensor, span, reach in ((Lidar, 2 * np.pi, 40), (Radar, np.pi, 50)):
        path = folder / f"unit1/{sensor.kind}_data/{sensor.kind}_data_11.mat"
        picture = sensor(size=(120, 40)).prepare(path)
        assert picture.shape == (40, 120, 3) and picture.dtype == np.uint8
        column, row = 120 * (np.arctan2(x, y) / span + 0.5), 40 * (1 - np.hypot(x, y) / reach)
        near = picture[int(row) - 1 : int(row) + 2, int(column) - 1 : int(column) + 2]
        assert near[..., 0].max() > 100  # for the radar, red: it is coming nearer
    assert json.loads(json.dumps(LIDAR.describe()))["reach"] == 40


@pytest.mark.parametrize(
    ("sensor", "observation", "cause"),
    [
        (LIDAR, "cloud.ply", "point cloud"),
        (LIDAR, "scan.txt", "not a .mat or .npy"),
        (LIDAR, "absent.mat", "not found"),
        (LIDAR, "cut.mat", "truncated"),
        (LIDAR, "two.mat", "no variable named data"),
        (LIDAR, "text.mat", "not an array of numbers"),
        (LIDAR, "new.mat", "7.3"),
        (LIDAR, "huge.mat", "over 8,388,608 numbers"),
        (LIDAR, "folder.mat", "not a file"),
        (RADAR, "cut.npy", "truncated"),
        (RADAR, "pickled.npy", "not a .npy file of numbers"),
        (LIDAR, [[1, 2], [3]], "not an array"),
        (LIDAR, np.ones((50, 3)), "not a flat scan"),
        (LIDAR, np.zeros((216, 2)), "no echo within 40 m"),
        (RADAR, np.ones((4, 64, 32)), "not a complex cube"),
        (RADAR, cube(0, 3, 3) * np.nan, "not finite"),
        (RADAR, cube(0, 3, 3) * 0, "no echo"),
    ],
)
def test_what_cannot_be_used_is_rejected_with_the_cause(tmp_path, sensor, observation, cause):
    savemat(tmp_path / "two.mat", {"a": np.ones((99, 2)), "b": 1})
    savemat(tmp_path / "text.mat", {"data": "words"})
    (tmp_path / "cut.mat").write_bytes((tmp_path / "two.mat").read_bytes()[:400])
    (tmp_path / "new.mat").write_bytes(b"MATLAB 7.3".ljust(124) + b"\x00\x02IM")
    (tmp_path / "folder.mat").mkdir()
    np.save(tmp_path / "pickled.npy", np.array([{}]))
    np.save(tmp_path / "cube.npy", cube(0, 3, 3))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "cube.npy").read_bytes()[:999])
    if isinstance(observation, str):
        if observation == "huge.mat":
            savemat(tmp_path / observation, {"data": np.zeros(10**7, "u1")}, do_compression=True)
        observation = tmp_path / observation
    with pytest.raises(Rejected, match=cause):
        sensor.prepare(observation)
