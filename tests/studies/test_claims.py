import pandas as pd
import pytest

from freshbeam.studies.claims import judge
from freshbeam.studies.results import half_interval


def table(**top1):
    rows = [
        {"variant": name.replace("_", " "), "budget": 0.1, "run": run, "top1": value, "top3": value}
        for name, values in top1.items()
        for run, value in enumerate(values)
    ]
    return pd.DataFrame(rows)


def test_students_interval():
    assert half_interval([1, 2, 3]) == pytest.approx(4.303 / 3**0.5, abs=1e-3)


@pytest.mark.parametrize(
    ("gate", "verdict"),
    [
        ([0.47, 0.48, 0.46], "holds"),
        ([0.25, 0.26, 0.24], "fails"),
        ([0.30, 0.55, 0.40], "undecided"),
        ([0.9], "undecided"),
    ],
)
def test_verdicts(gate, verdict):
    verdicts = judge(table(Gate=gate, No_age=[0.22, 0.21, 0.22]))
    assert [row["verdict"] for row in verdicts] == [verdict] + ["undecided"] * 11


def test_runs_are_paired():
    noisy = [0.2, 0.4, 0.6]
    better = [0.211, 0.410, 0.609]
    assert (
        judge(table(Gate=better, Multiply=better, Add=noisy, Concat=noisy))[1]["verdict"] == "holds"
    )


def test_another_study_has_no_claims():
    assert judge(table(Mine=[0.5, 0.6])) == []
