"""A network is spared the observations that no scored slot can use."""

import numpy as np
import pytest

import freshbeam
from freshbeam.evaluation.replay import Conditions, replay
from freshbeam.sensing.budget import parse_budgets


@pytest.mark.parametrize("name", ["paper gps", "paper box window", "paper camera"])
@pytest.mark.parametrize("policy", ["accumulated", "bursty"])
def test_late_slots_get_the_beams_of_a_whole_replay(trained, street, name, policy):
    model = freshbeam.Model.load(trained(name))
    recording = freshbeam.load(street).matched(model.spec)
    frames = recording.observations["camera"]
    frames[570:612] = [frames[570]] * 42  # the camera is frozen as the slots begin
    budgets, how = parse_budgets("0.05,0.5"), Conditions(policy, ahead=(0, 4))
    rows = np.arange(600, 700)
    late, whole = (replay(model, recording, budgets, how, r) for r in (rows, np.arange(700)))
    for ours, theirs in zip(late, (each.within(rows) for each in whole), strict=True):
        assert np.array_equal(ours.age, theirs.age) and np.array_equal(ours.missed, theirs.missed)
        assert np.array_equal(ours.all_sensed, theirs.all_sensed)
        assert np.allclose(ours.probabilities, theirs.probabilities, atol=1e-4)
        (encoded,), (all_encoded,) = ours.encoded.values(), theirs.encoded.values()
        assert len(encoded) < len(all_encoded) / 2
