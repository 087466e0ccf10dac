import json
import shutil
from pathlib import Path

import pytest

import freshbeam

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_json_has_the_fixed_names(cli, street, trained):
    found = json.loads(cli("inspect", street, "--json")[1])
    assert (found["slots"], found["beams"], found["sensors"]) == (900, 64, ["camera", "box", "gps"])
    _, out, _ = cli("evaluate", trained("paper gps"), street, "--budget", "0.1,0.2", "--json")
    results = json.loads(out)["results"]
    assert [(r["budget"], r["policy"], r["slots"]) for r in results] == [
        (0.1, "accumulated", 315),
        (0.2, "accumulated", 315),
    ]
    names = "sensing_rate top1 top3 top5 dba power_loss_db power_loss_db_p95 probes"
    assert all(isinstance(results[0][name], float) for name in names.split())


def test_train_says_which_sensor_it_took_and_writes_nothing_into_the_data(cli, scenario, tmp_path):
    shutil.rmtree(scenario / "unit1/camera_data")
    before = sorted(scenario.rglob("*"))
    status, _, error = cli("train", scenario, "--out", tmp_path / "new/model", "--epochs", 1)
    assert status == 0 and "sensor box" in error
    assert sorted(scenario.rglob("*")) == before
    assert "By age" in cli("evaluate", tmp_path / "new/model", scenario, "--by-age")[1]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("inspect nowhere", "does not exist"),
        ("inspect {model}", "not a CSV"),
        ("train {data} --out {model}", "already exists"),
        ("train {data} --out {new} --budget 0.1", "not a setting of the anytime"),
        ("train {data} --out {new} --recipe paper --budget 1.5", "(0, 1]"),
        ("train {data} --out {new} --recipe paper --full-sampling --fusion gate", "--fusion none"),
        (
            "train {data} --out {new} --recipe paper --sensor gps --policy adaptive",
            "cannot be trained",
        ),
        ("train {data} --out {new} --recipe paper --kd-loss kl", "needs a teacher"),
        ("train {data} --out {new} --sensor sonar", "Unknown sensor"),
        ("train {data} --out {new} --beams 30", "divisor"),
        ("train {data} --out {new} --split 3000,1000", "too short"),
        ("train {data} --out {new} --epochs 0", "--epochs"),
        ("train {data} --out {new} --device cuda:99", "not available"),
        ("train {data} --out {new} --recipe paper --teacher {model} --sensor box", "same sensor"),
        ("train {data} --out {new} --teacher {model}", "takes no teacher"),
        ("train {data} --out {new} --init {model}", "takes no init"),
        ("train {data} --out {new} --plugin nowhere.py", "plugin"),
        ("train {data} --out {new} --epoks 3", "--epoks"),
        ("evaluate {model} {data} --budget -0.1", "(0, 1]"),
        ("evaluate {model} {data} --probes 99", "--probes"),
        ("evaluate {model} {data} --slots {data}/simulated.csv", "an input"),
        ("evaluate {model} {data} --slots {data}", "not an ordinary file"),
        ("evaluate {new} {data}", "no model"),
        ("export {model} --out {model} --overwrite", "an input"),
        ("predict {data}/simulated.csv", "not a model"),
        ("predict blank", "--beam-ids"),
        ("predict blank --beam-ids 3-1", "1-29,61-63"),
        ("predict {model} --state {model}", "not a saved state"),
        ("predict {model} --log {data}/simulated.csv", "not a log"),
        ("evaluate {model} {data} --learn --probes 1", "cannot learn"),
        ("evaluate {model} {data} --report-delay 2", "--link"),
        ("evaluate {model} {data} --ahead soon", "--ahead"),
        ("evaluate {model} {data} --ahead 900", "No pass is longer"),
        ("evaluate {model} {data} --probes 1 --max-probes 0", "--max-probes"),
        ("evaluate {model} {data} --beams 32", "only for the model blank"),
        ("evaluate blank {data} --learn", "--probes"),
        ("study fig9 {data} --out {new}", "Unknown study"),
    ],
)
def test_a_mistake_is_one_message(cli, short_street, trained, tmp_path, line, cause):
    names = {"data": short_street, "model": trained("paper gps"), "new": tmp_path / "new"}
    status, out, error = cli(*(word.format_map(names) for word in line.split()))
    assert (status, out) == (2, "")
    assert cause in error.splitlines()[-1] and "Traceback" not in error
    assert not list(tmp_path.iterdir())


def test_a_model_for_another_codebook_or_sensor(trained, ramp, scenario):
    with pytest.raises(freshbeam.UserError, match="codebook of 64 beams"):
        freshbeam.evaluate(trained("paper gps"), ramp())
    shutil.rmtree(scenario / "unit2")
    with pytest.raises(freshbeam.UserError, match="no gps data"):
        freshbeam.evaluate(trained("paper gps"), scenario)


def test_a_users_idea_runs_in_a_study_and_its_model_needs_the_plugin(python, street, tmp_path):
    options = ["--sensor", "gps", "--runs", 1, "--budget", 0.2, "--epochs", 2, "--jobs", 1]
    study = ["-m", "freshbeam", "study", EXAMPLES / "my_idea.toml", street, "--out", tmp_path]
    assert "FiLM" in python(*study, *options).stdout
    model = next(p for p in (tmp_path / "models").iterdir() if b"film" in p.read_bytes())
    evaluate = ["-m", "freshbeam", "evaluate", model, street]
    assert "--plugin" in python(*evaluate).stderr
    assert python(*evaluate, "--plugin", EXAMPLES / "my_idea.py").returncode == 0


def test_a_users_sensor_is_served_without_its_plugin(python, scenario, tmp_path):
    plugin = tmp_path / "sonar.py"
    plugin.write_text(
        "from freshbeam.sensing.sensors import SENSORS, Sensor\n"
        "@SENSORS.add('sonar')\n"
        "class Sonar(Sensor):\n"
        "    columns = ('unit1_pwr_60ghz',)\n"
        "    @classmethod\n"
        "    def read(cls, path): return super().read(path)[:3]\n"
    )
    code = (
        f"import freshbeam as f; f.load_plugin({str(plugin)!r})\n"
        f"f.export(f.train({str(scenario)!r}, sensor='sonar', epochs=1), {str(tmp_path / 'x')!r})"
    )
    assert python("-c", code).returncode == 0
    done = python("-m", "freshbeam", "predict", tmp_path / "x", input='{"sonar": [0.1, 0.2, 0.3]}')
    assert json.loads(done.stdout)["age"] == 0


def test_the_quickstart_runs(python, street):
    done = python(EXAMPLES / "quickstart.py", street)
    assert done.returncode == 0 and "a slot later" in done.stdout, done.stderr


def test_the_camera_loop_names_a_beam_in_every_slot(python, exported, recording, tmp_path):
    for path in recording.observations["camera"][:15]:
        shutil.copy(path, tmp_path)
    done = python(EXAMPLES / "camera_loop.py", exported("anytime fused"), tmp_path)
    assert (done.stdout.count("beam"), done.stderr) == (15, "")


def test_a_training_ends_without_noise(python, short_street, tmp_path):
    options = ["--recipe", "paper", "--sensor", "gps", "--epochs", 1, "--device", "cpu"]
    done = python("-m", "freshbeam", "train", short_street, "--out", tmp_path / "model", *options)
    assert (done.returncode, done.stderr) == (0, "")
