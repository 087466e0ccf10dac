"""Commands that train and score."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import freshbeam
from freshbeam.cli import printing
from freshbeam.cli.options import (
    Beams,
    Budgets,
    Columns,
    Data,
    Device,
    Json,
    Learn,
    Link,
    MaxProbes,
    ModelFile,
    On,
    Overwrite,
    Plugins,
    Policy,
    Probes,
    Search,
    Seed,
    load_plugins,
)


def train(
    *data: Data,
    out: Annotated[Path, Parameter(help="The model file to write.")],
    settings: Any = None,
    teacher: Annotated[Path | None, Parameter(help="Paper: a model to distil.")] = None,
    init: Annotated[
        Path | None, Parameter(help="Paper: a model whose weights to start from.")
    ] = None,
    device: Device = None,
    overwrite: Overwrite = False,
    columns: Columns = None,
    plugin: Plugins = None,
) -> None:
    """Train a model. After an interruption, the same command goes on."""
    model = freshbeam.train(
        data,
        out,
        teacher=teacher,
        init=init,
        device=device,
        overwrite=overwrite,
        columns=columns,
        **settings,
    )
    counts = model.parameters
    part = "detector" if model.body.kind == "tracker" else "encoder"
    share = f", {counts['encoder']:,} of them in the {part}" if counts["encoder"] else ""
    print(f"{out}: {counts['total']:,} parameters{share}")


def evaluate(
    model: Annotated[
        str, Parameter(help="A file that train wrote, or blank to start from nothing.")
    ],
    data: Data,
    /,
    *,
    budget: Budgets = None,
    policy: Policy = None,
    probes: Probes = 0,
    link: Link = False,
    max_probes: MaxProbes = None,
    report_step: Annotated[float, Parameter(help="Round reported powers to so many dB.")] = 0.0,
    report_delay: Annotated[int, Parameter(help="Slots that reported powers take.")] = 0,
    ahead: Annotated[str, Parameter(help="Score beams named so many slots before: 0,3,6.")] = "0",
    learn: Learn = False,
    sensor: Annotated[str | None, Parameter(help="For blank: box, gps or position.")] = None,
    beams: Annotated[int | None, Parameter(help="For blank: keep this many of the beams.")] = None,
    search: Search = None,
    seed: Seed = None,
    noise: Annotated[float, Parameter(help="Sensor noise to add; for GPS, in metres.")] = 0.0,
    on: On = "test",
    json: Json = False,
    by_age: Annotated[bool, Parameter(help="Also print the metrics at each age.")] = False,
    slots: Annotated[Path | None, Parameter(help="Write a CSV with a row per slot.")] = None,
    overwrite: Overwrite = False,
    device: Device = None,
    columns: Columns = None,
    plugin: Plugins = None,
) -> None:
    """Score a model under sensing budgets, beside two baselines."""
    load_plugins(plugin)
    trained = None if model == "blank" else freshbeam.Model.load(model)
    results = freshbeam.evaluate(
        trained or model,
        data,
        budget,
        policy=policy,
        probes=probes,
        link=link,
        max_probes=max_probes,
        report_step=report_step,
        report_delay=report_delay,
        ahead=ahead,
        learn=learn,
        sensor=sensor,
        beams=beams,
        search=search,
        seed=seed,
        noise=noise,
        on=on,
        slots=slots,
        overwrite=overwrite,
        columns=columns,
        device=device,
    )
    if json:
        printing.as_json({"results": results, "parameters": trained and trained.parameters})
    else:
        printing.results(results, by_age)


def score(
    predictions: Path,
    data: Data,
    /,
    *,
    beams: Beams = None,
    json: Json = False,
    columns: Columns = None,
    plugin: Plugins = None,
) -> None:
    """Score a CSV of predictions, with the columns slot and beams."""
    load_plugins(plugin)
    results = freshbeam.score(predictions, data, beams, columns=columns)
    if json:
        printing.as_json({"results": results})
    else:
        printing.results(results)


def cheapest(
    model: ModelFile,
    data: Data,
    /,
    *,
    loss: Annotated[float, Parameter(help="The tolerated power loss, in dB.")],
    p95: Annotated[bool, Parameter(help="Limit the 95th percentile, not the mean.")] = False,
    budget: Budgets = None,
    link: Link = False,
    policy: Policy = None,
    json: Json = False,
    columns: Columns = None,
    plugin: Plugins = None,
) -> None:
    """Find the cheapest pairs of budget and probes that keep the loss tolerable."""
    load_plugins(plugin)
    pairs = freshbeam.cheapest(
        model, data, loss, p95=p95, budget=budget, link=link, policy=policy, columns=columns
    )
    if json:
        printing.as_json({"results": pairs})
    elif pairs:
        shown = ("budget", "max_probes", "probes", "validation_loss_db", "test_loss_db")
        printing.table(pairs, shown)
    else:
        print(f"No budget with up to 8 probes keeps the validation slots within {loss:g} dB.")


def animate(
    model: ModelFile,
    data: Data,
    /,
    *,
    out: Annotated[Path, Parameter(help="The GIF to write.")],
    number: Annotated[str | None, Parameter(name="--pass", help="Default: the last.")] = None,
    budget: str = "0.1",
    policy: Policy = None,
    probes: Probes = 0,
    link: Link = False,
    overwrite: Overwrite = False,
    columns: Columns = None,
    plugin: Plugins = None,
) -> None:
    """Render one pass: the observation in use, its age, the prediction and the powers."""
    load_plugins(plugin)
    options = {"number": number, "budget": budget, "policy": policy, "probes": probes, "link": link}
    print(freshbeam.animate(model, data, out, overwrite=overwrite, columns=columns, **options))  # type: ignore[arg-type]
