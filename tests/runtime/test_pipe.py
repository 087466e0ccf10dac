import io
import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from freshbeam import limits
from freshbeam.runtime import Predictor, Station, pipe

FIX = [45.00015, 7.0]


def talk(model, lines, **options):
    text = b"".join((x if isinstance(x, bytes) else json.dumps(x).encode()) + b"\n" for x in lines)
    sink = io.BytesIO()
    pipe.serve(Predictor(model, **options), io.BytesIO(text), sink)
    return [json.loads(line) for line in sink.getvalue().splitlines()]


def test_every_line_is_a_slot(exported):
    long = b'{"camera": "' + b"x" * 3 * limits.LINE_BYTES + b'"}'
    lines = [
        {"gps": FIX, "age": 3},
        {},
        b"not json",
        b"[1]",
        long,
        {"gsp": FIX},
        {"new_pass": True},
    ]
    answers = talk(exported("anytime gps"), lines)
    assert [answer["age"] for answer in answers] == [3, 4, 5, 6, 7, 8, None]
    assert ["error" in answer for answer in answers] == [False] * 2 + [True] * 4 + [False]
    assert "limit" in answers[4]["error"]


def test_tracks_are_independent_and_new_pass_acts_first(exported):
    lines = [{"track": "a", "gps": FIX}, {"track": "b"}, {"track": "a"}]
    answers = talk(exported("anytime gps"), [*lines, {"gps": FIX, "new_pass": True, "track": "a"}])
    assert [(a["track"], a["age"]) for a in answers] == [("a", 0), ("b", None), ("a", 1), ("a", 0)]
    assert answers[3]["beams"][0] == pytest.approx(answers[0]["beams"][0], abs=1)


def test_the_closed_loop_matches_python(exported):
    options = {"budget": 0.5, "probes": 3}
    predictor = Predictor(exported("anytime gps"), **options)
    first = predictor.step(gps=FIX)
    served = predictor.measured({17: 0.31, 19: 0.27})
    second = predictor.step()
    lines = [{"gps": FIX}, {"measured": {"17": 0.31, "19": 0.27}}]
    answers = talk(exported("anytime gps"), lines, **options)
    assert [(a["probe"], a["sense_next"]) for a in answers] == [
        (first.probe, True),
        (second.probe, False),
    ]
    assert answers[1]["served"] == served == 17


values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["1", "gps", "x"]), inner)
    ),
    max_leaves=4,
)
keys = st.sampled_from(
    [
        *("gps", "camera", "age", "time", "captured", "track", "new_pass", "measured", "self"),
        *("measured_db", "measured_age", "ahead", "users"),
    ]
)


@given(
    st.lists(st.dictionaries(keys, values) | st.binary(max_size=9).filter(lambda b: b"\n" not in b))
)
def test_any_line_gets_strict_json(exported, lines):
    answers = talk(exported("anytime fused"), lines, probes=2)
    assert len(answers) == len(lines)
    for answer in answers:
        assert all(
            len(each["beams"]) == 5
            for each in answer.get("users", {"": answer}).values()
            if each.keys() - {"served"}
        )
    json.dumps(answers, allow_nan=False)


def test_the_command_answers_before_its_input_ends(exported):
    command = [sys.executable, "-m", "freshbeam", "predict", exported("paper gps")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for age, line in enumerate([{"gps": FIX}, {}]):
            process.stdin.write(json.dumps(line).encode() + b"\n")
            process.stdin.flush()
            assert json.loads(process.stdout.readline())["age"] == age
    assert process.returncode == 0


def test_decibels_late_reports_and_forecasts_match_python(tracker):
    predictor = Predictor(tracker, link=True)
    predictor.step(gps=FIX), predictor.step()
    served = predictor.measured(db={17: -71.0}, age=1)
    choice, later = predictor.step(), predictor.forecast(3)
    lines = [{"gps": FIX}, {}, {"measured_db": {"17": -71}, "measured_age": 1, "ahead": 3}]
    answer = talk(tracker, lines, link=True)[-1]
    assert (answer["served"], answer["beams"], answer["stale"]) == (served, choice.beams, False)
    assert answer["ahead"]["beams"] == later.beams and "error" not in answer


@pytest.mark.parametrize(
    ("powers", "cause"),
    [({"2": -75}, "measured_db"), ({"3": None}, "not a number"), ({"99": 1}, "1 to 32")],
)
def test_powers_that_cannot_be_used_are_named(tracker, powers, cause):
    assert cause in talk(tracker, [{}, {"measured": powers}], link=True)[-1]["error"]


def test_a_line_with_users_is_a_stations_slot(tracker):
    station = Station(tracker, link=True)
    station.step({"a": {"gps": FIX}, "b": {}})
    served = station.measured({"a": {17: 0.3}})
    choices = station.step({"a": {}, "b": {}})
    lines = [{"users": {"a": {"gps": FIX}, "b": {}}}, {"measured": {"a": {"17": 0.3}}}]
    users = talk(tracker, lines, link=True)[-1]["users"]
    assert {name: its["beams"] for name, its in users.items()} == {
        n: c.beams for n, c in choices.items()
    }
    assert users["a"]["served"] == served["a"]
