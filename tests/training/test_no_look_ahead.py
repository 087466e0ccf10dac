"""Change all that a model must not know, train again, and no prediction up to a slot changes."""

from dataclasses import replace

import numpy as np
import pytest

import freshbeam
from freshbeam.evaluation.replay import Conditions, replay
from freshbeam.sensing.budget import Budget
from freshbeam.sensing.policies import POLICIES

PAPER = {"recipe": "paper", "encoder": "compact"}
CASES = [
    *(
        (PAPER | {"sensor": "gps", "window": window}, policy, 0)
        for policy in POLICIES
        for window in (1, 2, 3)
    ),
    *(({"sensor": "gps"}, policy, k) for policy in POLICIES for k in (0, 2)),
    (PAPER | {"sensor": "gps", "full_sampling": True}, "accumulated", 2),
    (PAPER | {"sensor": "camera", "frame_size": 48}, "random", 0),
    ({"sensor": "camera,box", "frame_size": 48, "batch_size": 16}, "adaptive", 2),
]


@pytest.mark.parametrize(("settings", "policy", "probes"), CASES)
def test_no_look_ahead(recording, settings, policy, probes):
    test, cut = 585, 760
    rows = np.arange(len(recording))
    if "recipe" in settings:
        settings = settings | {
            "budget": 0.3,
            "policy": None if POLICIES[policy].watches else policy,
        }

    def run(data):
        model = freshbeam.train(data, epochs=1, device="cpu", **settings)
        return replay(model, data, [Budget.parse(0.3)], Conditions(policy, probes), rows)[0]

    honest = run(recording)
    observations = dict(recording.observations)
    for number, sensor in enumerate(settings["sensor"].split(",")):
        hidden = (rows > cut) | ((rows >= test) & ~honest.sensed[:, number])
        moved = [observations[sensor][row] for row in np.where(hidden, rows - 333, rows)]
        observations[sensor] = moved if sensor == "camera" else np.array(moved)
    power = recording.power.copy()
    power[test:] = np.roll(power[test:], 17, axis=1)
    for row in range(test, cut + 1):
        power[row, honest.probed[row]] = recording.power[row, honest.probed[row]]
    labels = np.where(rows >= test, (recording.labels + 17) % 64, recording.labels)
    passes = np.where(rows > cut, rows // 7 + 1000, recording.passes)
    changes = {"observations": observations, "power": power, "labels": labels, "passes": passes}
    shifted = run(replace(recording, **changes))

    before, after = slice(cut + 1), slice(cut + 1, None)
    np.testing.assert_allclose(
        shifted.probabilities[before], honest.probabilities[before], atol=1e-6
    )
    assert (shifted.served[before] == honest.served[before]).all()
    assert (shifted.probabilities[after] != honest.probabilities[after]).any()
