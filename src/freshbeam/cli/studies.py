"""Commands that run studies."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

import freshbeam
from freshbeam.cli import printing
from freshbeam.cli.options import (
    Budgets,
    Columns,
    Data,
    Device,
    On,
    Plugins,
)

if TYPE_CHECKING:
    from freshbeam.studies.results import StudyResults

Jobs = Annotated[int | None, Parameter(help="Fits at a time. Default: one per core, or 3 per GPU.")]


def demo(
    *,
    out: Annotated[Path, Parameter(help="The folder to write into.")] = Path("freshbeam-demo"),
    sensor: Annotated[
        Literal["gps", "camera"], Parameter(help="camera takes some minutes and 600 MB.")
    ] = "gps",
    jobs: Jobs = None,
    device: Device = None,
) -> None:
    """Simulate a street, compare models on it, and write a report. Needs no download."""
    from freshbeam.studies.demo import demo, findings

    results = demo(out, sensor, jobs, device)
    _show_study(results, out)
    print(f"\n{findings(results)}")


def study(
    name: Annotated[str, Parameter(help="A shipped study (see studies), or a TOML file.")],
    /,
    *data: Data,
    out: Annotated[Path, Parameter(help="The study's folder.")],
    runs: Annotated[int | None, Parameter(help="Seeds per point. Default: the file's.")] = None,
    budget: Budgets = None,
    folds: Annotated[int | None, Parameter(help="Cross-validate over passes.")] = None,
    one_teacher: Annotated[bool, Parameter(help="The first run's teachers serve all.")] = False,
    on: On = "test",
    init: Annotated[Path | None, Parameter(help="The model of variants with init.")] = None,
    jobs: Jobs = None,
    ray: Annotated[str | None, Parameter(help="The address of a Ray cluster to run on.")] = None,
    device: Device = None,
    plan: Annotated[bool, Parameter(help="Only count the fits and estimate the time.")] = False,
    report: Annotated[bool, Parameter(help="Only report the fits that are done.")] = False,
    columns: Columns = None,
    plugin: Plugins = None,
    settings: Any = None,
) -> None:
    """Compare variants over budgets and runs. The same command resumes it.

    A setting replaces the file's default in the variants that take it. --encoder replaces the
    paper's large encoder.
    """
    results = freshbeam.study(
        name,
        data,
        out,
        runs=runs,
        budget=budget,
        on=on,
        folds=folds,
        init=init,
        one_teacher=one_teacher,
        jobs=jobs,
        ray=ray,
        device=device,
        columns=columns,
        only="plan" if plan else "report" if report else None,
        **settings,
    )
    if plan:
        print(results.plan)
    else:
        _show_study(results, out)


def studies(name: str | None = None, /) -> None:
    """List the shipped studies, or print one to copy and edit."""
    from freshbeam.studies import shipped

    if name:
        print(shipped.path(name).read_text("utf-8"), end="")
    else:
        printing.table(shipped.titles(), ("study", "title"))


def _show_study(results: "StudyResults", out: Path) -> None:
    columns = ["recording"] * (len(results.recordings) > 1)
    columns += ["variant", "budget", "runs", "top1", "top3", "power_loss_db", "probes"]
    printing.table(results.means(), columns)
    print(f"Report: {out / 'report.html'}")
    if results.failures:
        sys.exit(
            f"{len(results.failures)} fits failed, as told above. The same command retries them."
        )
