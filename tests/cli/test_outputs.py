"""No command destroys a file, and none reports to anyone."""

import os
import shutil

import pytest

COMMANDS = {
    "slots.csv": "evaluate {model} {data} --slots",
    "plot.png": "inspect {data} --plot",
    "new.model": "train {data} --sensor gps --recipe paper --epochs 1 --out",
    "new.onnx": "export {model} --out",
    "pass.gif": "animate {model} {data} --out",
}


@pytest.fixture
def run(cli, scenario, trained, tmp_path):
    names = {"data": scenario, "model": shutil.copy(trained("paper gps"), tmp_path / "model")}
    return lambda name, *rest: cli(*(w.format_map(names) for w in COMMANDS[name].split()), *rest)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_users_file_is_kept(run, tmp_path, name):
    (tmp_path / name).write_text("\ntime,beam\n0,1\n")
    status, _, error = run(name, tmp_path / name)
    assert status == 2 and "--overwrite" in error
    assert (tmp_path / name).read_text() == "\ntime,beam\n0,1\n"


@pytest.mark.parametrize("name", COMMANDS)
def test_an_input_is_kept_under_any_name_even_with_overwrite(run, scenario, tmp_path, name):
    data = [scenario / "simulated.csv", scenario / "unit2/GPS_data/gps_location_3.txt"]
    inputs = data * ("{data}" in COMMANDS[name]) + [tmp_path / "model"] * (
        "{model}" in COMMANDS[name]
    )
    for source in inputs:
        os.link(source, tmp_path / name)
        status, _, error = run(name, tmp_path / name, "--overwrite")
        assert status == 2 and "an input" in error
        (tmp_path / name).unlink()


@pytest.mark.parametrize("name", ["slots.csv", "plot.png", "plot.pdf", "plot.svg"])
def test_an_earlier_table_or_plot_is_made_again(run, tmp_path, name):
    command = name.replace("pdf", "png").replace("svg", "png")
    assert [run(command, tmp_path / name)[0] for _ in range(2)] == [0, 0]


@pytest.mark.parametrize(("chosen", "expected"), [(None, "1"), ("0", "0")])
def test_telemetry_is_off_before_onnx_runtime_starts(python, exported, chosen, expected):
    # It stops at the import, so that nothing is sent even where the user has allowed it.
    code = (
        "import os, sys\n"
        "def watch(event, arguments):\n"
        "    if event == 'import' and arguments[0] == 'onnxruntime':\n"
        "        print(os.environ.get('ORT_DISABLE_TELEMETRY'), flush=True); os._exit(0)\n"
        "sys.addaudithook(watch)\n"
        f"from freshbeam.runtime import Predictor; Predictor({str(exported('paper gps'))!r})"
    )
    environment = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
    environment |= {"ORT_DISABLE_TELEMETRY": chosen} if chosen else {}
    assert python("-c", code, env=environment).stdout.strip() == expected
