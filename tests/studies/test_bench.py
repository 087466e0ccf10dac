"""Several sites, folds, choosing on validation slots, and the slots ahead, in one study."""

import numpy as np
import pandas as pd
import pytest

import freshbeam
from freshbeam import UserError
from freshbeam.data.folds import folds_of

SMALL = {"recipe": "paper", "encoder": "compact", "epochs": 12, "learning_rate": 0.03}
STUDY = {
    "budgets": [0.2],
    "runs": 2,
    "defaults": SMALL,
    "sweep": {"ahead": [0, 2]},
    "variants": {
        "Tuned": {"id": "mine", "choose": {"learning_rate": [1e-7, 0.03]}},
        "No age": {"fusion": "none"},
    },
}


def site(name, passes, length):
    place = np.arange(passes * length) % length / length
    place += np.random.default_rng(length).normal(0, 0.03, len(place))
    return freshbeam.Recording.from_arrays(
        power=0.1 + np.exp(-((np.arange(8) - 7.3 * place[:, None]) ** 2)),
        position=np.column_stack([30 * place, place]),
        passes=np.arange(len(place)) // length,
        name=name,
    )


SITES = [site("<north>", 12, 20), site("south", 10, 15)]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return freshbeam.study(STUDY, SITES, tmp_path_factory.mktemp("bench"), folds=2, jobs=1)


def test_every_pass_of_every_site_is_tested_once(results):
    table = pd.read_csv(results.folder.path / "results.csv")
    assert not results.failures and len(table) == 2 * 2 * 2 * 2 * 2
    slots = table[(table.id == "mine") & (table.run == 1)].groupby(["recording", "ahead"]).slots
    assert slots.sum().tolist() == [240, 240 - 2 * 12, 150, 150 - 2 * 10]


def test_a_row_is_what_evaluate_gives_on_that_fold(results):
    fold, split = folds_of(SITES[1], 2)[0]
    model = freshbeam.train(fold, split=split, budget=0.2, seed=1, **SMALL)
    (expected,) = freshbeam.evaluate(model, fold, ahead=2)
    where = "recording == 'south' and fold == 1 and id == 'mine' and run == 2 and ahead == 2"
    (row,) = results.table.query(where).to_dict("records")
    assert row["power_loss_db"] == pytest.approx(expected["power_loss_db"], abs=0.02)


def test_the_mean_over_all_counts_sites_alike_and_slots_within_them(results):
    rows = results.table.query("variant == 'Tuned, ahead 0'")
    each = [np.average(its.top1, weights=its.slots) for _, its in rows.groupby("recording")]
    means = [mean for mean in results.means() if mean["variant"] == "Tuned, ahead 0"]
    assert [mean["recording"] for mean in means] == ["<north>", "south", "all recordings"]
    assert [mean["top1"] for mean in means] == pytest.approx([*each, np.mean(each)])


def test_differences_are_those_of_the_means(results):
    top1 = {(m["recording"], m["variant"]): m["top1"] for m in results.means()}
    rows = pd.read_csv(results.folder.path / "tables/differences.csv").query("metric == 'top1'")
    assert len(rows) == 3 * 2 and rows.passes.max() == 22
    for row in rows.itertuples():
        expected = top1[row.recording, row.variant] - top1[row.recording, row.against]
        assert row.low < row.difference == pytest.approx(expected) and row.difference < row.high


def test_a_setting_is_chosen_on_validation_slots_alone(results, tmp_path):
    assert set(results.table.query("id == 'mine'").chosen) == {"learning_rate = 0.03"}
    scores = {p.score.key for p in results.points if p.chosen == "learning_rate = 1e-07"}

    def chosen_if_perfect(part):
        for key in {point.score.key for point in results.points}:
            score = results.scores[key]
            score[part] |= {"top1": 1.0} if key in scores else {}
            type(results.folder)(tmp_path).write_score(key, score)
        table = freshbeam.study(STUDY, SITES, tmp_path, folds=2, only="plan").table
        return set(table.query("id == 'mine'").chosen)

    assert chosen_if_perfect("test") == {"learning_rate = 0.03"}
    assert chosen_if_perfect("validation") == {"learning_rate = 1e-07"}


def test_no_model_without_age_passes_the_ceiling(results):
    def top1(points, curve):
        return np.array([point["top1"] for point in points if point["curve"] == curve])

    ceiling = top1(results.baselines("study"), "Ceiling without age")
    assert len(ceiling) == 6 and (top1(results.means(), "No age") <= ceiling).all()


def test_the_report_has_each_site_and_no_empty_column(results):
    tables = results.folder.path / "tables"
    for name in ("study", "study-1-_north_", "study-2-south"):
        assert pd.read_csv(tables / f"{name}.csv").notna().any().all()
        assert "probes" not in (tables / f"{name}.tex").read_text()
        assert (
            "Tuned, ahead 2 & No age, ahead 2" in (tables / f"{name}-differences.tex").read_text()
        )
    page = (results.folder.path / "report.html").read_text("utf-8")
    assert page.count("Paired differences") == 3 and "<north>" not in page + results._repr_html_()


def test_a_baseline_that_beats_every_model_stays_in_the_plot():
    model = freshbeam.train(SITES[0], **SMALL | {"epochs": 1, "learning_rate": 1e-7})
    for panel in freshbeam.evaluate(model, SITES[0], [0.5, 1]).plot().axes:
        drawn = np.concatenate([line.get_ydata() for line in panel.lines]).astype(float)
        low, high = panel.get_ylim()
        assert low <= drawn.min() and drawn.max() <= high and {0.0, 1.0} & set(drawn)


def test_one_teacher_serves_all_runs_and_an_option_fixes_a_choice(tmp_path):
    def fits(**options):
        plan = freshbeam.study("fig7", SITES[0], tmp_path, budget=0.1, beams=8, **options).plan
        return int(plan.split()[0])

    # A run has two teachers, three students at three values of γ, and three undistilled.
    assert fits(runs=2, only="plan") == 2 * (2 + 9 + 3)
    assert fits(runs=2, only="plan", one_teacher=True) == 2 + 2 * (9 + 3)
    assert fits(runs=1, only="plan", kd_weight=0.2) == 2 + 3 + 3


def test_two_sweeps_may_share_a_variants_name(tmp_path):
    study = {"include": ["noise", "new-site"], "runs": 1, "defaults": {"beams": 8}}
    assert freshbeam.study(study, SITES[0], tmp_path, only="plan").plan.startswith("10 fits")


@pytest.mark.parametrize(
    ("study", "options", "message"),
    [
        ({"variants": {"a": {"choose": {"split": ["9,9"]}}}}, {}, "any key but"),
        ({"variants": {"a": {"choose": {"windo": [1]}}}}, {}, "Did you mean 'window'"),
        ({"variants": {"a": {"id": "b"}, "b": {}}}, {}, "share an id"),
        ({"variants": {"a": {}}, "against": "b"}, {}, "compare against"),
        ({"variants": {"a": {}}}, {"window": 2}, "No variant takes window"),
        ({"variants": {"a": {}}}, {"folds": 2, "split": "50,20"}, "its own splits"),
        ({"variants": {"a": {}}}, {"folds": 11}, "south has 10 passes"),
    ],
)
def test_mistakes(study, options, message, tmp_path):
    with pytest.raises(UserError, match=message):
        freshbeam.study(study, SITES, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
