import numpy as np

import freshbeam
from freshbeam.data.inputs import Prepared


def test_each_sensor_has_noise_of_its_own(recording, trained):
    draws = []
    for name in ("gps", "box"):
        model = "paper gps" if name == "gps" else "paper box window"
        sensor = freshbeam.Model.load(trained(model)).spec.sensors[name]
        prepared = Prepared(recording, name, sensor)
        prepared.delivered(np.ones(len(recording), bool))
        exact = prepared.values.copy()
        prepared.disturb(1, seed=0)
        draws.append((prepared.values[np.arange(900)] - exact)[:, 0])
    assert abs(np.corrcoef(draws)[0, 1]) < 0.15


def test_cheapest_plays_the_policy_of_the_training(ramp):
    model = freshbeam.train(ramp(), recipe="paper", policy="random", epochs=1)
    (pair,) = freshbeam.cheapest(model, ramp(), 99, budget=0.1, probes=[0])
    assert pair["policy"] == "random"
