import numpy as np
import pytest

import freshbeam
from freshbeam import UserError
from freshbeam.sensing.sensors import gps_metres
from freshbeam.simulation import radio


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
