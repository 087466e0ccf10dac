import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from torch.utils.data import DataLoader

import freshbeam
from freshbeam import WindowDataset


def test_windows_by_hand(ramp):
    train = WindowDataset(ramp(), budget=0.25, window=2)
    assert (train[0]["slot"], len(train), train.shape) == (4, 97, (2,))
    assert train[0]["ages"].tolist() == [0, -1] and not train[0]["observations"][1].any()
    tenth = train[6]
    assert (tenth["slot"], tenth["label"], tenth["ages"].tolist()) == (10, 3, [2, 6])
    assert torch.equal(tenth["observations"][1], train[0]["observations"][0])
    assert len(WindowDataset(ramp(), "all", 0.25)) == 200


def test_a_window_ahead_is_the_earlier_slots(ramp):
    now, later = (WindowDataset(ramp(), "all", 0.25, ahead=ahead) for ahead in (0, 3))
    assert (
        len(later) == 10 * 17 and later[7]["slot"] == 11 and later[7]["label"] == now[10]["label"]
    )
    assert later[7]["ages"] == 3 and torch.equal(later[7]["observations"], now[7]["observations"])


def test_a_loop_of_ones_own_over_frames_scores_what_evaluate_gives(trained, recording):
    model = freshbeam.Model.load(trained("paper camera"))
    test = WindowDataset(recording, "test", window=2, sensor="camera", frame_size=64, beams=32)
    sent = pickle.dumps(test)  # as to a loader's worker
    assert len(sent) < 100_000
    (batch,) = DataLoader(pickle.loads(sent), len(test))
    with torch.no_grad():
        features = model.network.encoders[0](batch["observations"].flatten(0, 1))
        logits = model.network.head([features.view(len(test), 2, -1)], batch["ages"][:, None], None)
    predictions = {"slot": batch["slot"], "beams": test.beams[logits.topk(5).indices]}
    (ours,), (theirs,) = (
        freshbeam.score(predictions, recording, 32),
        freshbeam.evaluate(model, recording),
    )
    assert [ours[name] for name in ("slots", "top1", "dba", "within_1db")] == pytest.approx(
        [theirs[name] for name in ("slots", "top1", "dba", "within_1db")], abs=0.005
    )


def test_the_share_within_one_decibel():
    # Serving beam 1 loses 0, 0.97, 1.02 and 3 dB.
    power = np.column_stack([[1, 0.8, 0.79, 0.5], [0.3, 1, 1, 1]])
    predictions = pd.DataFrame({"slot": [1, 2, 3, 4], "beams": [[1, 2]] * 4})
    (result,) = freshbeam.score(predictions, freshbeam.Recording.from_arrays(power=power))
    assert (result["within_1db"], result["top1"]) == (0.5, 0.25)
