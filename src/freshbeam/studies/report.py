"""A study's outputs: results.csv, figures, tables and one self-contained page."""

import base64
import platform
from importlib.metadata import version
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader

from freshbeam import files
from freshbeam.data.recording import Recording
from freshbeam.studies import claims, figures, tables
from freshbeam.studies.definition import Figure
from freshbeam.studies.results import StudyResults


def write_report(
    results: StudyResults, recording: Recording, pictures: dict[str, bytes] | None = None
) -> None:
    """Report what is done so far. `pictures` are further PNGs for the page, by title."""
    out, table = results.folder.path, results.table
    verdicts = claims.judge(table)
    with results.folder.locked("reporting"):
        files.write(out / "results.csv", tables.csv(table))
        if verdicts:
            files.write(out / "tables" / "claims.csv", tables.csv(pd.DataFrame(verdicts)))
        sections = [_section(results, figure) for figure in results.study.figures]
        sections += [{"title": t, "picture": _inline(png)} for t, png in (pictures or {}).items()]
        environment = Environment(loader=PackageLoader("freshbeam.studies", "."), autoescape=True)
        page = environment.get_template("report.html.j2").render(
            results=results,
            recording=recording,
            table=table,
            sections=sections,
            header=tables.HEADER,
            verdicts=verdicts,
            settings=_settings(results),
            versions={"freshbeam": results.folder.version(), "Python": platform.python_version()}
            | {name: version(name) for name in ("torch", "timm", "numpy")},
        )
        files.write(out / "report.html", page)


def _inline(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()


def _section(results: StudyResults, figure: Figure) -> dict[str, Any]:
    means = results.means(figure.name)
    if not means:
        return {"title": figure.title}
    baselines = results.baselines(figure.name)
    out = results.folder.path
    for kind, content in figures.draw(means, baselines, figure.axis).items():
        files.write(out / "figures" / f"{figure.name}.{kind}", content)
    wide = figures.draw(means, baselines, figure.axis, wide=True)["png"]
    files.write(out / "figures" / f"{figure.name}-wide.png", wide)
    points = [*means, *{(row["variant"], row["budget"]): row for row in baselines}.values()]
    table = pd.DataFrame(points).drop(columns=["curve", "x"]).convert_dtypes()
    files.write(out / "tables" / f"{figure.name}.csv", tables.csv(table))
    files.write(out / "tables" / f"{figure.name}.tex", tables.latex(points))
    return {"title": figure.title, "picture": _inline(wide), "rows": [*map(tables.cells, points)]}


def _settings(results: StudyResults) -> dict[str, str]:
    """Each variant's settings in full, less what changes from point to point."""

    def spell(settings: dict[str, Any]) -> str:
        kept = {k: v for k, v in settings.items() if v and k not in ("seed", "budget")}
        return ", ".join(f"{key} = {value}" for key, value in kept.items())

    spelt = {}
    for point in results.points:
        fit, played = point.score.fit, vars(point.score.how) | {"policy": point.policy}
        if point.variant not in spelt:
            teacher = f". Teacher: {spell(fit.teacher.settings.given())}" if fit.teacher else ""
            start = f". Starts from {fit.init.name}" if fit.init else ""
            spelt[point.variant] = spell(fit.settings.given() | played) + teacher + start
    return spelt
