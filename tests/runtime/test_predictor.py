import csv
import io
import math
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import freshbeam
from freshbeam import UserError
from freshbeam.runtime import Predictor
from freshbeam.sensing.policies import POLICIES


@pytest.fixture
def fix(recording):
    return tuple(recording.observations["gps"][30])


def evaluated(model, recording, tmp_path, **options):
    freshbeam.evaluate(
        model, recording, 0.2, on="all", slots=tmp_path / "s", device="cpu", **options
    )
    return list(csv.DictReader((tmp_path / "s").open()))


@pytest.mark.parametrize(("policy", "probes"), [*((name, 0) for name in POLICIES), ("adaptive", 3)])
def test_streaming_gives_evaluates_rows(
    model_name, trained, exported, recording, street, tmp_path, cli, policy, probes
):
    expected = evaluated(trained(model_name), recording, tmp_path, policy=policy, probes=probes)
    options = ("--budget", 0.2, "--policy", policy, "--probes", probes)
    rows = list(
        csv.DictReader(io.StringIO(cli("predict", exported(model_name), street, *options)[1]))
    )
    fields = ("slot", "pass", "sensed", "age", "served", "best")
    same = [all(a[f] == b[f] for f in fields) for a, b in zip(rows, expected, strict=True)]
    assert np.mean(same) >= 0.998


@pytest.mark.parametrize(("name", "share"), [("paper camera", 0.998), ("anytime fused", 0.99)])
def test_frames_as_arrays_give_evaluates_beams(name, share, trained, exported, recording, tmp_path):
    predictor, same = Predictor(exported(name), budget=0.2), []
    for row, expected in enumerate(evaluated(trained(name), recording, tmp_path)):
        if recording.new_pass[row]:
            predictor.reset()
        arrived = {}
        if predictor.sense_next:
            arrived = {
                sensor: recording.observations[sensor][row] for sensor in predictor.spec.sensors
            }
            arrived["camera"] = np.asarray(Image.open(arrived["camera"]))
        same.append(predictor.step(**arrived).beams[0] == int(expected["served"]))
    assert np.mean(same) >= share


def test_bad_frames_are_named_and_age_goes_on(exported, recording):
    predictor, path = Predictor(exported("anytime fused")), recording.observations["camera"][30]
    assert predictor.step().age is None
    assert predictor.step(camera=path).age == 0
    bad = {
        "frozen": path.read_bytes(),
        "truncated or not an image": path.read_bytes()[:5000],
        "blank": np.full((540, 960, 3), (0, 0, 255), np.uint8),
        "file not found": "nowhere.jpg",
    }
    for age, (reason, frame) in enumerate(bad.items(), 1):
        choice = predictor.step(camera=frame)
        assert (choice.rejected, choice.age) == ({"camera": reason}, age)


def test_another_resolution_gives_the_same_place(exported, recording):
    image = Image.open(recording.observations["camera"][30])
    sizes = ((960, 540), (1920, 1080), (320, 180))
    frames = (np.asarray(image.resize(size)) for size in sizes)
    beams = [Predictor(exported("anytime fused")).step(camera=frame).beams[0] for frame in frames]
    assert max(beams) - min(beams) <= 1


@pytest.mark.parametrize(
    ("gps", "reason"),
    [((math.nan, 7), "not finite"), ((0, 0), "no fix"), ((7, 45), "far from the site")],
)
def test_bad_fixes(exported, gps, reason):
    choice = Predictor(exported("anytime gps")).step(gps=gps)
    assert (choice.rejected, choice.age) == ({"gps": reason}, None)


@pytest.mark.parametrize("name", ["anytime gps", "paper gps"])
def test_a_late_fix_counts_as_one_that_came_on_time(exported, fix, name):
    prompt = Predictor(exported(name))
    expected = [prompt.step(gps=fix), prompt.step(), prompt.step(), prompt.step()][-1]
    by_age = Predictor(exported(name)).step(gps=fix, age=3)
    by_clock = Predictor(exported(name)).step(gps=fix, captured=1.8e9, time=1.8e9 + 0.3)
    for late in (by_age, by_clock):
        assert late.age == 3
        np.testing.assert_allclose(late.distribution, expected.distribution, atol=1e-5)


def test_order_repeats_and_clocks(exported, fix):
    predictor = Predictor(exported("paper gps"))
    predictor.step(gps=fix, time=10.0)
    assert predictor.step(gps=fix, age=5).rejected == {"gps": "older than those in use"}
    assert predictor.step(gps=fix, age=2).rejected == {"gps": "repeated"}
    assert predictor.step(gps=fix, age=-1).rejected == {"gps": "captured in the future"}
    assert predictor.step(time=12.0).age == 20
    back = predictor.step(time=3.0)
    assert back.age == 21 and "clock" in back.rejected["time"]
    assert predictor.step(time=3.5).age == 26


def test_a_new_pass_is_a_clean_start_for_anytime_only(exported, fix):
    anytime, paper = Predictor(exported("anytime gps")), Predictor(exported("paper gps"))
    for predictor in (anytime, paper):
        predictor.step(gps=fix)
        predictor.step()
        predictor.reset()
    choice = anytime.step(gps=fix, age=1)
    assert choice.rejected == {"gps": "from an earlier pass"}
    assert choice.age is None
    assert paper.step().age == 2


def test_confidence_falls_over_an_outage(exported, fix):
    predictor = Predictor(exported("anytime gps"))
    sure = [predictor.step(gps=fix if slot == 0 else None).probabilities[0] for slot in range(500)]
    assert sure[0] > 0.2 and max(sure[200:]) < 0.15


def test_what_a_choice_tells(exported, fix):
    choice = Predictor(exported("anytime gps")).step(gps=fix)
    assert choice.codebook_beams == [2 * beam - 1 for beam in choice.beams]
    assert choice.probabilities == [choice.distribution[beam - 1] for beam in choice.beams]
    assert choice.state.sum() == pytest.approx(1, abs=1e-4)
    assert abs(choice.expected_power_db.argmax() + 1 - choice.beams[0]) <= 1


def test_a_paper_model_refuses_feedback_and_serves_its_best(exported, fix, caplog):
    predictor = Predictor(exported("paper gps"), probes=3)
    choice = predictor.step(gps=fix)
    assert "cannot take feedback" in caplog.text and choice.probe == choice.codebook_beams[:3]
    assert (
        predictor.measured(dict(zip(choice.probe, (0.1, 0.3, math.nan), strict=True)))
        == choice.probe[1]
    )
    with pytest.raises(UserError, match="cannot take feedback"):
        Predictor(exported("paper gps"), probes=3, search="feedback")


def test_tracks_on_threads_do_not_disturb_each_other(tracker, road, drive_past):
    def follow(track, start):
        return drive_past(track, road, range(start, start + 150))[0].tolist()

    def tracks():
        shared = Predictor(tracker, 0.2, probes=2)
        made = [shared.track() for _ in range(8)]
        assert {track.sense_next for track in made} == {True, False}  # they take turns
        return made, range(0, 600, 75)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(follow, *tracks())) == list(map(follow, *tracks()))


def test_a_slot_without_an_observation_runs_no_encoder(exported):
    graph = Predictor(exported("paper camera")).station.estimator.backend
    inputs = graph.empty | {"features_0": np.zeros((1, 2, graph.widths[0]), "f")}
    inputs |= {"ages": np.zeros((1, 1, 2), "f"), "elapsed": np.zeros(1, "f")}
    assert [output.size for output in graph.session.run(None, inputs)] == [32, 0]


def test_memory_is_flat(exported, fix):
    predictor, sizes = Predictor(exported("anytime gps"), 0.1, "adaptive", 2), []
    tracemalloc.start()
    for _ in range(3):
        for _ in range(1500):
            choice = predictor.step(gps=fix if predictor.sense_next else None)
            predictor.measured({beam: beam for beam in choice.probe})
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[2] - sizes[1] < 100_000  # the belief's last seconds come and go


numbers = st.floats() | st.integers(-5, 50) | st.integers()
junk = (
    numbers
    | st.text(max_size=3)
    | st.binary(max_size=9)
    | st.lists(numbers, max_size=5)
    | st.none()
)
near = st.tuples(st.floats(45, 45.0003), st.floats(6.9997, 7.0003))
arrays = st.sampled_from([(4, 4), (9, 9, 3), (9, 9, 4), (9, 9, 7), (0, 0, 3), (1, 1, 3), (5,)]).map(
    lambda shape: np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
)
events = st.fixed_dictionaries(
    {},
    optional={
        "gps": near | junk,
        "camera": arrays | junk,
        "box": junk,
        **dict.fromkeys(("age", "time", "captured"), st.floats(0, 9) | junk),
        "reset": st.just(True),
        "powers": st.dictionaries(st.sampled_from(range(1, 64, 2)), st.floats(0), max_size=4),
    },
)


@pytest.mark.parametrize("name", ["anytime fused", "paper gps"])
@given(st.lists(events, max_size=25))
def test_any_events_get_an_answer(exported, name, sequence):
    predictor = Predictor(exported(name), 0.3, "adaptive", 3)
    for event in map(dict, sequence):
        if event.pop("reset", False):
            predictor.reset()
        powers = event.pop("powers", {})
        choice = predictor.step(**event)
        assert len(set(choice.beams)) == 5 and np.isfinite(choice.distribution).all()
        assert choice.distribution.sum() == pytest.approx(1, abs=1e-3)
        assert choice.age is None or choice.age >= 0
        assert predictor.measured(powers) in (*powers, choice.codebook_beams[0])
