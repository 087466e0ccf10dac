"""Saving a predictor, and its log."""

import json
import signal
import subprocess
import sys

import numpy as np
import pytest

import freshbeam
from freshbeam import UserError
from freshbeam.runtime import Predictor, Station

FIX = [45.00015, 7.0]


def answers(choices):
    return [(c.beams, c.probabilities, c.probe, c.sense, c.stale) for c in choices]


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("blank", {"link": True, "probes": 2}),
        ("tracker", {"link": True, "probes": 0.25, "policy": "adaptive", "learn": True}),
        ("tracker", {"probes": 2, "search": "climb", "policy": "bursty"}),
    ],
)
@pytest.mark.parametrize("cut", [1, 333, 420])
def test_a_saved_predictor_goes_on_with_the_same_beams(
    tracker, road, drive_past, tmp_path, model, options, cut
):
    predictor = Predictor(freshbeam.blank(32) if model == "blank" else tracker, 0.1, **options)
    link, rest = "link" in options, range(cut, 650)
    drive_past(predictor, road, range(cut), link)
    predictor.save(tmp_path / "state")
    resumed = Predictor(tmp_path / "state")
    assert answers(drive_past(resumed, road, rest, link)[1]) == answers(
        drive_past(predictor, road, rest, link)[1]
    )


@pytest.mark.parametrize("name", ["paper gps", "anytime fused"])
def test_every_user_of_any_model_is_saved(exported, tmp_path, name):
    station = Station(exported(name), 0.5)
    station.step({"a": {"gps": FIX}, 7: {}}, time=100.0)
    station.save(tmp_path / "state")
    first, second = (
        s.step({"a": {}, 7: {}}, time=100.3) for s in (station, Station(tmp_path / "state"))
    )
    assert answers(first.values()) == answers(second.values()) and second["a"].age == 3


def test_other_options_can_be_given_to_a_saved_state(tracker, tmp_path):
    predictor = Predictor(tracker, 0.1, probes=1)
    predictor.step(gps=FIX)
    predictor.save(tmp_path / "state")
    choice = Predictor(tmp_path / "state", 1, probes=4, search="top").step()
    assert (choice.age, choice.sense_next, choice.probe) == (1, True, choice.beams[:4])


def test_a_state_replaces_only_a_state(tracker, tmp_path):
    tracker.save(tmp_path / "model")
    (tmp_path / "notes").write_text("mine")
    predictor = Predictor(tmp_path / "model")
    for name in ("model", "notes"):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(UserError, match="not a saved state"):
            predictor.save(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before
    for age in range(2):
        predictor.step(gps=None if age else FIX)
        predictor.save(tmp_path / "state")
        assert Predictor(tmp_path / "state").step().age == age + 1


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize(("end", "every"), [("SIGTERM", 1000), ("SIGKILL", 0)])
def test_the_pipe_goes_on_after_it_is_ended(tracker, python, tmp_path, end, every):
    tracker.save(tmp_path / "model")
    command = ["-m", "freshbeam", "predict", tmp_path / "model", "--state", tmp_path / "state"]
    lines = [{"gps": FIX, "track": "a"}, {"track": "a"}, {"track": "b"}]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, *command, f"--save-every={every}"], **pipes) as process:
        for line in lines:
            print(json.dumps(line), file=process.stdin, flush=True)
            process.stdout.readline()
        process.send_signal(getattr(signal, end))  # perhaps in the middle of the third save
        process.wait(60)
    unbroken = Predictor(tracker).track("a")
    expected = [unbroken.step(gps=FIX), unbroken.step(), unbroken.step()][-1]
    answer = json.loads(python(*command, input='{"track": "a"}').stdout)
    assert (answer["age"], answer["beams"]) == (2, expected.beams)


def test_a_state_of_another_model_is_refused(tracker, trained, cli, tmp_path):
    Predictor(tracker).save(tmp_path / "state")
    status, _, error = cli("predict", trained("anytime gps"), "--state", tmp_path / "state")
    assert status == 2 and "another model" in error


def test_a_log_of_few_beams_a_slot_trains_a_model(tracker, road, drive_past, tmp_path):
    for rows in (range(600), range(600, 1500)):  # as after a restart
        predictor = Predictor(
            freshbeam.blank(32), 0.2, probes=2, link=True, log=tmp_path / "log.csv"
        )
        _, choices = drive_past(predictor, road, rows, True)
        predictor.close()
    log = freshbeam.load(tmp_path / "log.csv")
    assert (len(log), log.beams, log.slot_seconds, log.ignored) == (1500, 32, 0.1, [])
    measured = ~np.isnan(log.power)
    assert measured[600:].sum(1).tolist() == [1 + len(choice.probe) for choice in choices]
    np.testing.assert_allclose(log.power[measured], road.power[:1500][measured], rtol=1e-3)
    ours, reference = (freshbeam.evaluate(m, road)[0] for m in (freshbeam.train(log), tracker))
    assert ours["power_loss_db"] < reference["power_loss_db"] + 0.5


def test_a_blank_predictor_logs_the_frames_that_train_its_detector(recording, tmp_path):
    blank, frames = freshbeam.blank(64, "camera"), recording.observations["camera"]
    predictor = Predictor(blank, probes=6, link=True, log=tmp_path / "log.csv")
    for row in range(500):
        if recording.new_pass[row]:
            predictor.reset()
        choice = predictor.step(camera=frames[row].read_bytes())
        predictor.measured(
            {b: recording.power[row, b - 1] for b in (choice.beams[0], *choice.probe)}
        )
    predictor.close()
    assert "only logged" in choice.rejected["camera"]
    model = freshbeam.train(tmp_path / "log.csv", epochs=6, split="420,60")
    (result,) = freshbeam.evaluate(model, recording, 1)
    assert result["power_loss_db"] < result["baselines"]["most_frequent"]["power_loss_db"] / 5


def test_a_log_has_late_readings_in_their_slots_and_names_as_text(tracker, tmp_path):
    station = Station(tracker, link=True, log=tmp_path / "log.csv")
    for slot in range(5):
        station.step({"=a": {"gps": FIX, "age": 2} if slot == 3 else {}})
    station.measured(db={"=a": {4: -70.0}}, age=2)
    station.close()
    log = freshbeam.load(tmp_path / "log.csv")
    assert np.flatnonzero(log.present("gps")).tolist() == [1] and set(log.users) == {"'=a"}
    assert np.argwhere(~np.isnan(log.power)).tolist() == [[2, 3]]


def test_nothing_is_logged_unless_asked(tracker, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Predictor(tracker, link=True, learn=True).step(gps=FIX)
    assert not list(tmp_path.iterdir())
