import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
import torch

import freshbeam
from freshbeam import UserError
from freshbeam.studies import demo, shipped
from freshbeam.studies.workers import Local

DEFAULTS = '[defaults]\nrecipe = "paper"\nsensor = "gps"\nencoder = "compact"\nepochs = 6\n'
STUDY = f"""
plugins = ["mortal.py"]
budgets = [0.1, 0.5]
runs = 2
{DEFAULTS}
[variants]
"Gate" = {{ policy = "random" }}
"Taught" = {{ teacher = {{ full_sampling = true }} }}
"Mortal" = {{ fusion = "mortal" }}
"""
# Kills its own worker, or waits to be killed, when a file beside it says so.
MORTAL = """
import os, time
from pathlib import Path
from freshbeam.models.fusions import FUSIONS, Add

@FUSIONS.add("mortal")
class Mortal(Add):
    def combine(self, observation, age):
        for name, act in (("die", lambda: os._exit(9)), ("hang", lambda: time.sleep(300))):
            try:
                Path(__file__).with_name(name).unlink()
            except FileNotFoundError:
                continue
            act()
        return super().combine(observation, age)
"""


@pytest.fixture(scope="module")
def definition(tmp_path_factory):
    folder = tmp_path_factory.mktemp("definition")
    (folder / "mortal.py").write_text(MORTAL)
    (folder / "study.toml").write_text(STUDY)
    return folder / "study.toml"


@pytest.fixture(scope="module")
def reference(definition, street):
    return freshbeam.study(definition, street, definition.parent / "one", jobs=1, device="cpu")


def numbers(folder):
    return (Path(folder) / "results.csv").read_text()


def command(definition, street, out, *options):
    arguments = ["study", definition, street, "--out", out, "--device", "cpu", *options]
    return [sys.executable, "-m", "freshbeam", *map(str, arguments)]


def test_a_study_gives_what_train_and_evaluate_give(reference, recording):
    table = pd.read_csv(reference.folder.path / "results.csv").set_index(
        ["variant", "budget", "run"]
    )
    assert len(table) == 12 and reference.plan.startswith("14 fits, 0 done")
    settings = {
        "recipe": "paper",
        "sensor": "gps",
        "encoder": "compact",
        "epochs": 6,
        "device": "cpu",
    }
    teacher = freshbeam.train(recording, budget=0.5, seed=1, full_sampling=True, **settings)
    student = freshbeam.train(recording, budget=0.5, seed=1, teacher=teacher, **settings)
    expected = freshbeam.evaluate(student, recording)[0]["power_loss_db"]
    assert table.power_loss_db["Taught", 0.5, 2] == pytest.approx(expected, abs=0.02)
    assert {p.name for p in (reference.folder.path / "figures").iterdir()} >= {
        "study.pdf",
        "study.png",
    }


def test_only_what_is_new_is_planned(reference, definition, recording):
    def plan(**options):
        return freshbeam.study(
            definition, recording, reference.folder.path, only="plan", **options
        ).plan

    assert plan() == plan(on="validation") == "14 fits, 14 done, 0 to do."
    assert plan(runs=3).startswith("21 fits, 14 done, 7 to do: about")
    assert plan(epochs=7).startswith("14 fits, 0 done")
    source = definition.with_name("mortal.py")
    source.write_text(MORTAL + "# edited")
    assert plan().startswith("14 fits, 10 done")
    source.write_text(MORTAL)


def test_changed_data_gets_no_old_results(reference, definition, street):
    changed = freshbeam.load(street)
    changed.observations["gps"][5, 0] += 1e-6
    assert "0 done" in freshbeam.study(definition, changed, reference.folder.path, only="plan").plan


def test_a_killed_study_and_a_dead_worker_end_with_the_same_numbers(
    reference, definition, street, tmp_path
):
    hang = definition.with_name("hang")
    hang.touch()
    with subprocess.Popen(command(definition, street, tmp_path, "--jobs", 1)) as process:
        while hang.exists() and process.poll() is None:
            time.sleep(0.05)
        process.kill()
    so_far = freshbeam.study(definition, street, tmp_path, only="report")
    assert 0 < so_far.missing < 12 and set(so_far.table.run) == {1}
    assert "Unfinished" in (tmp_path / "report.html").read_text("utf-8")
    definition.with_name("die").touch()
    # Two commands at once, too.
    both = [subprocess.Popen(command(definition, street, tmp_path, "--jobs", 2)) for _ in "12"]
    assert [process.wait() for process in both] == [0, 0]
    assert not definition.with_name("die").exists()
    assert numbers(tmp_path) == numbers(reference.folder.path)


TWO_NODES = """
import sys
from ray.cluster_utils import Cluster
node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 10**8}
cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
cluster.add_node(**node)
print("address", cluster.address, flush=True)
sys.stdin.read()
cluster.shutdown()
"""


@pytest.fixture
def cluster():
    pytest.importorskip("ray")
    environment = os.environ | {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # which keeps Ray to loopback on Linux too
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", TWO_NODES], env=environment, **pipes) as nodes:
        address = next(line for line in nodes.stdout if line.startswith("address")).split()[1]
        assert address.startswith("127.0.0.1:")
        yield address, environment
        nodes.communicate(timeout=120)


@pytest.mark.skipif(sys.platform != "linux", reason="Ray clusters need Linux")
def test_a_ray_cluster_that_loses_a_worker_gives_the_same_numbers(
    reference, definition, street, tmp_path, cluster
):
    address, environment = cluster
    definition.with_name("die").touch()
    arguments = command(definition, street, tmp_path, "--ray", address)
    done = subprocess.run(arguments, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert "2 at a time" in done.stderr and "worker died" in done.stderr
    assert numbers(tmp_path) == numbers(reference.folder.path)


def test_a_failed_fit_stops_nothing_and_names_stay_text(recording, tmp_path):
    name = "=<script>$x_1$&"
    variants = f'[variants]\n"{name}" = {{}}\n"Broken" = {{ search = "feedback", probes = 2 }}'
    (tmp_path / "odd.toml").write_text(f"runs = 1\n{DEFAULTS}{variants}")
    results = freshbeam.study(tmp_path / "odd.toml", recording, tmp_path, jobs=1)
    assert "cannot take feedback" in next(iter(results.failures.values()))
    assert numbers(tmp_path).splitlines()[1].startswith(f"'{name},0.1,1,")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<script>" not in page and "=&lt;script&gt;" in page and "Failed fits" in page
    assert r"\$x\_1\$\&" in (tmp_path / "tables/odd.tex").read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("budgts = [0.1]", "Did you mean 'budgets'"),
        ('[variants.a]\nfuson = "add"', r"variants.a.*Did you mean 'fusion'"),
        ('[variants.a]\nrecipe = "paper"\nfusion = "gait"', "Did you mean 'gate'"),
        ('[variants.a]\nrecipe = "paper"\nwindow = "two"', "valid integer"),
        ('include = ["bad.toml"]', "includes itself"),
        ("[variants.a]\ninit = true", "--init"),
        ("runs = ", "line 1|end of document"),
    ],
)
def test_a_wrong_definition_is_refused_before_any_work(recording, tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(UserError, match=message):
        freshbeam.study(tmp_path / "bad.toml", recording, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_someone_elses_results_are_not_overwritten(recording, tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(UserError, match="of its own"):
        freshbeam.study("fig3", recording, tmp_path)


@pytest.mark.parametrize("name", shipped.FILES)
def test_every_shipped_study_plans(name, recording, tmp_path):
    results = freshbeam.study(name, recording, tmp_path, runs=1, split="600,100", only="plan")
    curves = {"fig3": 7, "fig4": 9, "fig5": 6, "fig6": 6, "fig7": 6, "paper": 27}
    assert len({point.curve for point in results.points}) == curves.get(name) or name not in curves
    assert results.missing == len(results.points) > 0


def test_the_papers_figures_share_their_fits(recording, tmp_path):
    # At 0.1 uniform is accumulated. Large: 5 fusions, 2 random, 4 windows, 1 on full sampling.
    # Compact: 4 distilled by KL, 3 by MSE at three values of γ, 2 not, 1 on full sampling.
    plan = freshbeam.study("paper", recording, tmp_path, runs=1, budget=0.1, only="plan").plan
    assert plan.startswith("28 fits")


def test_the_demo_ends_with_the_effects_of_age_and_the_link(tmp_path, monkeypatch, cli):
    monkeypatch.setattr(demo, "study", partial(freshbeam.study, runs=1, budget=0.1))
    status, out, _ = cli("demo", "--out", tmp_path, "--device", "cpu")
    assert status == 0 and "Paper, Age-KD" in out
    no_age, with_age = map(int, re.findall(r"(\d+)%", out))
    paper, alone, link = map(float, re.findall(r"([\d.]+) dB", out.partition("Report")[2]))
    assert no_age < with_age and link < alone < paper
    assert (tmp_path / "report.html").read_text("utf-8").count("data:image/png") == 2


def test_ray_chooses_the_gpus_itself(definition, recording, tmp_path):
    with pytest.raises(UserError, match="CUDA_VISIBLE_DEVICES"):
        freshbeam.study(definition, recording, tmp_path, ray="127.0.0.1:1", device="cuda:1")


def test_only_a_worker_tries_the_gpu(monkeypatch):
    if torch.cuda.is_available():
        pytest.skip("needs a GPU that fails")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch, "ones", None)  # in this process
    with closing(Local(None, None)) as workers:
        assert workers.devices == ["cpu"]
    with pytest.raises(UserError, match="'cuda:1' is not available"):
        Local(None, "cuda:1")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_workers_end_with_a_killed_parent():
    code = (
        "import os, time; from freshbeam.studies.workers import Local\n"
        "workers = Local(2, 'cpu'); seats = [workers._process(seat) for seat in (0, 1)]\n"
        "pids = [seat.submit(os.getpid).result() for seat in seats]\n"
        "seats[0].submit(time.sleep, 300); print(*pids, flush=True); time.sleep(300)"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as parent:
        pids = parent.stdout.readline().decode().split()
        parent.kill()

    def alive():
        return [pid for pid in pids if Path(f"/proc/{pid}/cwd").exists()]

    deadline = time.monotonic() + 30
    while alive() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert len(pids) == 2 and not alive()


def test_a_paper_variant_takes_a_budget_by_sensor(recording, tmp_path):
    options = {"sensor": "gps", "runs": 1, "budget": "gps=0.1", "only": "plan"}
    (tmp_path / "one.toml").write_text('[variants.a]\nrecipe = "paper"')
    results = freshbeam.study(tmp_path / "one.toml", recording, tmp_path / "out", **options)
    assert results.plan.startswith("1 fits, 0 done, 1 to do")


def test_a_format_1_study_of_students_is_found_under_its_own_gamma(tmp_path):
    stored = Path(__file__).parents[1] / "stored"
    out = shutil.copytree(stored / "study-fig7", tmp_path / "study")
    options = {"runs": 2, "budget": 0.2, "epochs": 1, "beams": 8, "only": "report"}
    freshbeam.study("fig7", stored / "street", out, **options)
    assert numbers(out) == numbers(stored / "study-fig7")
    # 0.1.0 reported this difference as 11.6 ± 11.3.
    claims = (out / "tables" / "claims.csv").read_text("utf-8")
    assert "Age-KD − FS-Img-KD: +11.6 [+0.3, +23.0]" in claims
