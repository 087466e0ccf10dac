from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[2] / "examples" / "notebook.ipynb"
PLAN = 'print(freshbeam.study(study, recording, work / "study", only="plan").plan)'


def test_the_notebook_runs_and_an_edited_cell_is_fitted_again(tmp_path, monkeypatch):
    for variable in ("TMPDIR", "IPYTHONDIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(variable, str(tmp_path))
    notebook = nbformat.read(NOTEBOOK, 4)
    edit = "Drift.combine = lambda self, observation, age: observation + age"
    notebook.cells += [nbformat.v4.new_code_cell(code) for code in (PLAN, f"{edit}\n{PLAN}")]
    NotebookClient(notebook, timeout=300).execute()
    *shown, unchanged, edited = [c.outputs[-1] for c in notebook.cells if c.get("outputs")]
    recording, scores, curves, results, figure, differences = (each.data for each in shown)
    assert "gps (800 slots)" in recording["text/html"] and "last best" in scores["text/html"]
    assert "image/png" in curves and "image/png" in figure
    assert "Drift" in results["text/html"] and "Failed" not in results["text/html"]
    assert differences["text/html"].count("<td>Gate</td>") == 4
    assert unchanged.text.startswith("12 fits, 12 done")
    assert edited.text.startswith("12 fits, 8 done")
