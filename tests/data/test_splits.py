import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import freshbeam
from freshbeam import UserError
from freshbeam.data.folds import folds_of

PARTS = ("train", "validation", "test")


def drives(lengths):
    """Each slot's position is its row."""
    passes = np.repeat(np.arange(len(lengths)), lengths)
    rows = np.arange(len(passes))
    return freshbeam.Recording.from_arrays(
        beam=rows % 4 + 1,
        position=np.column_stack([rows, rows]),
        passes=passes,
        time=rows / 10 + 30 * passes,
    )


@pytest.mark.parametrize(
    ("split", "sizes"),
    [
        ("30,20", [30, 20, 50]),
        ("0.7,0.15", [70, 15, 15]),
        ((0.7, 0.15), [70, 15, 15]),
        ("passes:0.6,0.2", [45, 25, 30]),
        ("passes:1,2", [10, 35, 55]),
    ],
)
def test_splits(split, sizes):
    assert [len(drives([10, 15, 20, 25, 30]).rows(part, split)) for part in PARTS] == sizes


@pytest.mark.parametrize(
    "split",
    ["0.9,0.1", "0.5", "30,0.2", "0,0.5", "nan,0.1", "inf,1", "passes:4,1", "passes:.9,.05"],
)
def test_a_split_that_leaves_a_part_empty_is_refused(split):
    with pytest.raises(UserError, match="--split"):
        drives([20] * 5).rows("test", split)


def test_a_model_remembers_its_split_by_passes(ramp, tmp_path):
    options = {"recipe": "paper", "epochs": 1, "split": "passes:0.62,0.1"}
    freshbeam.train(ramp(), tmp_path / "model", **options)
    assert [freshbeam.evaluate(tmp_path / "model", ramp(n))[0]["slots"] for n in (200, 400)] == [
        3 * 20,
        6 * 20,
    ]


@settings(max_examples=25)
@given(st.lists(st.integers(2, 9), min_size=5, max_size=12), st.integers(2, 5))
def test_folds_test_every_slot_once_and_keep_passes_whole(lengths, count):
    whole, tested = drives(lengths), []
    for fold, split in folds_of(whole, count):
        rows = fold.observations["position"][:, 0].astype(int)
        parts = [rows[fold.rows(part, split)] for part in PARTS]
        passes = [set(whole.passes[part]) for part in parts]
        assert sum(map(len, passes)) == len(lengths) == fold.new_pass.sum()
        assert (fold.labels == whole.labels[rows]).all() and (np.diff(fold.ticks) > 0).all()
        assert fold.captured["position"] == pytest.approx(fold.ticks)
        assert np.diff(fold.seconds)[~fold.new_pass[1:]] == pytest.approx(0.1)
        tested += parts[2].tolist()
    assert tested == list(range(len(whole)))


@pytest.mark.parametrize(("slots", "split"), [(8, None), (200, "300,50"), (200, "passes:9,1")])
def test_inspect_tells_of_a_recording_too_short_to_split(ramp, slots, split):
    found = freshbeam.inspect(ramp(slots), split=split)
    assert found["split"] == {} and found["problems"][-1]["kind"] == "too short to split"
