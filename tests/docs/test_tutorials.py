"""The tutorials' commands and programs, run in order as a reader would."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def follow(tmp_path, monkeypatch, cli, capsys):
    """Do a page in a folder with the examples. Returns what each step printed."""
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    def run(page):
        text, printed, names = (ROOT / "docs" / page).read_text("utf-8"), [], {}
        for language, block in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
            if language == "python":
                exec(block, names)
                printed.append(capsys.readouterr().out)
                continue
            for program, *arguments in map(shlex.split, block.splitlines()):
                if program == "python":
                    runpy.run_path(arguments[0], run_name="__main__")
                    continue
                status, out, error = cli(*arguments)
                assert status == 0, error
                printed.append(out)
        return printed

    return run


def loss(table, budget="0.1"):
    """From the model's row in what `evaluate` prints."""
    rows = (line.split() for line in table.splitlines())
    return float(next(row for row in rows if row[:2] == ["model", budget])[7])


def test_the_engineer_gets_from_a_log_to_a_predictor(follow):
    first, second, _, scored, served = follow("tutorial-engineer.md")
    assert "Ignored: t, attach, north, east, temperature." in first
    assert "Ignored: temperature." in second and "0.1 s" in second
    assert float(served.split()[0]) < loss(scored) / 3


def test_the_researcher_sees_that_age_and_the_link_help(follow):
    *_, with_age, no_age, _, alone, link, _ = follow("tutorial-researcher.md")
    assert loss(link) < loss(alone) < loss(with_age) < loss(no_age)
    assert "FiLM" in Path("my-study/report.html").read_text("utf-8")


def test_a_new_site_is_learnt_and_kept(follow):
    learning, resumed, *_ = follow("learning.md")
    first, last = map(float, re.findall(r"([\d.]+) dB", learning))
    assert last < min(first, 0.05) and resumed.strip() == "False"
