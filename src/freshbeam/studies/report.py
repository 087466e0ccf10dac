"""A study's outputs: results.csv, figures, tables and one self-contained page."""

import base64
import platform
import re
from importlib.metadata import version
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader

from freshbeam import files
from freshbeam.data.recording import Recording
from freshbeam.evaluation.figures import draw, render
from freshbeam.evaluation.results import CEILING
from freshbeam.studies import claims, tables
from freshbeam.studies.definition import Figure
from freshbeam.studies.results import StudyResults


def write_report(
    results: StudyResults, recordings: list[Recording], pictures: dict[str, bytes] | None = None
) -> None:
    """Report what is done so far. `pictures` are further PNGs for the page, by title."""
    out, table = results.folder.path, results.table
    judged = {name: results.drawn[results.drawn.recording == name] for name in results.recordings}
    verdicts = [v | {"recording": name} for name, its in judged.items() for v in claims.judge(its)]
    with results.folder.locked("reporting"):
        files.write(out / "results.csv", tables.csv(table))
        files.write(out / "tables" / "differences.csv", tables.csv(results.differences))
        for name, rows in (("claims", pd.DataFrame(verdicts)), ("choices", results.choices)):
            if len(rows):
                files.write(out / "tables" / f"{name}.csv", tables.csv(_filled(rows)))
        scopes = [*results.scopes[len(results.recordings) :], *results.recordings]
        sections = [_section(results, f, scope) for f in results.study.figures for scope in scopes]
        sections += [{"title": t, "picture": _inline(png)} for t, png in (pictures or {}).items()]
        environment = Environment(loader=PackageLoader("freshbeam.studies", "."), autoescape=True)
        page = environment.get_template("report.html.j2").render(
            results=results,
            recordings=dict(zip(results.recordings, recordings, strict=False)),
            table=table,
            sections=sections,
            verdicts=verdicts,
            settings=_settings(results),
            versions={"freshbeam": results.folder.version(), "Python": platform.python_version()}
            | {name: version(name) for name in ("torch", "timm", "numpy")},
        )
        files.write(out / "report.html", page)


def _inline(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()


def _filled(table: pd.DataFrame) -> pd.DataFrame:
    return table.loc[:, (table.notna() & table.map(str).ne("")).any()]


def _section(results: StudyResults, figure: Figure, scope: str) -> dict[str, Any]:
    """Write a figure's files for one recording or for all, and return its part of the page."""
    out, name, title = results.folder.path, figure.name, figure.title
    if len(results.recordings) > 1:
        title += f" ({scope})"
        if scope in results.recordings:
            name += f"-{results.recordings.index(scope) + 1}-" + re.sub(r"\W", "_", scope)[:40]
    if not (means := results.means(figure.name, scope)):
        return {"title": title}
    baselines = results.baselines(figure.name, scope)
    narrow, wide = (draw(means, baselines, figure.axis, each) for each in (False, True))
    for kind in ("png", "pdf"):
        files.write(out / "figures" / f"{name}.{kind}", render(narrow, kind))
        narrow.set_layout_engine("none")  # it is laid out now
    files.write(out / "figures" / f"{name}-wide.png", picture := render(wide, "png"))
    points = means + baselines
    table = pd.DataFrame(points).drop(columns=["curve", "x"]).convert_dtypes()
    files.write(out / "tables" / f"{name}.csv", tables.csv(_filled(table)))
    section: dict[str, Any] = {"title": title, "picture": _inline(picture)}
    section["means"] = tables.of_means(points)
    section["ceiling"] = any(point["curve"] == CEILING for point in points)
    files.write(out / "tables" / f"{name}.tex", tables.latex(section["means"]))
    pairs = results.differences
    if len(pairs := pairs[(pairs.figure == figure.name) & (pairs.recording == scope)]):
        section["differences"] = tables.of_differences(pairs)
        files.write(
            out / "tables" / f"{name}-differences.tex", tables.latex(section["differences"])
        )
    return section


def _settings(results: StudyResults) -> dict[str, str]:
    """Each variant's settings in full, less what changes from point to point."""

    def spell(settings: dict[str, Any]) -> str:
        kept = {k: v for k, v in settings.items() if v and k not in ("seed", "budget")}
        return ", ".join(f"{key} = {value}" for key, value in kept.items())

    spelt, choices = {}, results.choices
    for point in results.points:
        fit, played = point.score.fit, vars(point.score.how) | {"policy": point.policy}
        if point.variant not in spelt:
            teacher = f". Teacher: {spell(fit.teacher.given)}" if fit.teacher else ""
            start = f". Starts from the model {fit.init[:8]}" if fit.init else ""
            offered = choices.setting[choices.variant == point.variant].unique()
            chosen = f". Chooses from: {'; '.join(offered)}" if len(offered) else ""
            played |= {"ahead": max(point.score.how.ahead)}
            keys = {k: v for k, v in (fit.given | played).items() if f"{k} = " not in point.chosen}
            spelt[point.variant] = spell(keys) + chosen + teacher + start
    return spelt
