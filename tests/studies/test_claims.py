import pandas as pd
import pytest

from freshbeam.studies import claims, shipped
from freshbeam.studies.definition import read_study


def rows(top1, budget=0.1, prefix="paper/"):
    """Results in which each run has one pass, or a list of its passes' accuracies."""
    return pd.DataFrame(
        {"id": prefix + name, "budget": budget, "run": run, "fold": None, "swept": None}
        | {
            "passes": [
                {"first": first, "slots": 10, "top1": value, "top3": value}
                for first, value in enumerate(passes if isinstance(passes, list) else [passes])
            ]
        }
        for name, runs in top1.items()
        for run, passes in enumerate(runs)
    )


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
    verdicts = claims.judge(rows({"gate": gate, "no-age": [0.22, 0.21, 0.22]}))
    assert [row["verdict"] for row in verdicts] == [verdict] + ["undecided"] * 11


def test_a_lead_that_every_seed_has_in_one_pass_alone_is_undecided():
    lucky = rows({"gate": [[1, 0.3, 0.3, 0.3]] * 3, "no-age": [[0.2] * 4] * 3})
    assert claims.judge(lucky)[0]["verdict"] == "undecided"


def test_runs_are_paired():
    noisy, better = [0.2, 0.4, 0.6], [0.211, 0.410, 0.609]
    table = rows({"gate": better, "multiply": better, "add": noisy, "concat": noisy})
    assert claims.judge(table)[1]["verdict"] == "holds"


def test_only_the_papers_ids_make_claims():
    assert claims.judge(rows({"gate": [0.5, 0.6], "no-age": [0.2, 0.2]}, prefix="")) == []


def test_the_shipped_figures_have_every_claims_curves():
    figures = read_study(shipped.path("paper")).figures
    ids = {keys["id"]: [0.5, 0.6] for figure in figures for keys in figure.variants.values()}
    table = pd.concat([rows(ids, budget, "") for budget in (0.1, 0.2, 0.5, 0.8, 1)])
    assert all(row["evidence"] for row in claims.judge(table))
