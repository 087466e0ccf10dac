import numpy as np
import pytest

import freshbeam
from freshbeam import UserError
from freshbeam.sensing.sensors import SENSORS, Sensor


@pytest.fixture(autouse=True)
def forget_plugins():
    yield
    for name in ("bearing", "broken"):
        SENSORS.pop(name, None), SENSORS.sources.pop(name, None)


def test_a_sensors_own_prepare_survives_saving(ramp, tmp_path):
    @SENSORS.add("bearing")
    class Bearing(Sensor):
        @classmethod
        def fit(cls, recordings):
            sensor = super().fit(recordings)
            sensor.turn = np.array([-3.0])
            return sensor

        def prepare(self, observation):
            return (super().prepare(observation) * self.turn).astype(np.float32)

    recording = ramp(bearing=np.arange(200.0)[:, None] % 20)
    model = freshbeam.train(recording, tmp_path / "m", recipe="paper", sensor="bearing", epochs=3)
    assert freshbeam.evaluate(tmp_path / "m", recording) == freshbeam.evaluate(model, recording)
    del SENSORS["bearing"], SENSORS.sources["bearing"]
    with pytest.raises(UserError, match=r"Bearing.*--plugin"):
        freshbeam.Model.load(tmp_path / "m")


def test_a_read_that_raises_is_named_with_its_file(short_street):
    @SENSORS.add("broken")
    class Broken(Sensor):
        columns = ("unit2_loc",)

        @classmethod
        def read(cls, path):
            return {}["data"]

    with pytest.raises(UserError, match=r"read raised KeyError.*gps_location_0\.txt: 'data'"):
        freshbeam.train(short_street, sensor="broken")
