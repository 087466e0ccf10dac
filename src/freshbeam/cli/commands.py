"""The verbs and their options."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import App, Parameter

import freshbeam
from freshbeam.cli import printing
from freshbeam.errors import UserError
from freshbeam.settings import Settings

if TYPE_CHECKING:
    from freshbeam.studies.results import StudyResults

app = App(
    "freshbeam",
    freshbeam.__doc__,
    version=freshbeam.__version__,
    default_parameter=Parameter(negative=()),
    suppress_keyboard_interrupt=False,
    result_action="return_none",
)

Data = Annotated[Path, Parameter(help="A scenario folder, or its index CSV.")]
ModelFile = Annotated[Path, Parameter(help="A file that train wrote.")]
Plugins = Annotated[list[Path] | None, Parameter(help="A Python file with parts of your own.")]
Json = Annotated[bool, Parameter(help="Print JSON.")]
Overwrite = Annotated[bool, Parameter(help="Replace the output if it exists.")]
Beams = Annotated[int | None, Parameter(help="Keep this many of the beams, at even steps.")]
Split = Annotated[str | None, Parameter(help="Slots for training and validation, as 3000,1000.")]
Device = Annotated[
    str | None, Parameter(help="cpu, cuda or cuda:1. Default: CUDA if there is one.")
]
Probes = Annotated[int, Parameter(help="Beams to measure per slot, on average.")]
Search = Annotated[str | None, Parameter(help="How to probe: feedback, top, climb or sweep.")]
On = Annotated[Literal["test", "validation", "all"], Parameter(help="The slots to score.")]
Budgets = Annotated[
    str | None,
    Parameter(
        help="Share of slots to sense: 0.1, 1/3 or camera=0.05+gps=0.5; several with commas.",
        allow_leading_hyphen=True,
    ),
]
Policy = Annotated[
    str | None, Parameter(help="accumulated, uniform, random, bursty (or bursty:40) or adaptive.")
]


def _load(plugins: list[Path] | None) -> None:
    for plugin in plugins or []:
        freshbeam.load_plugin(plugin)


@app.command
def demo(*, out: Path = Path("freshbeam-demo"), jobs: int | None = None) -> None:
    """Simulate a street, compare models on it, and write a report. Needs no download.

    Parameters
    ----------
    out
        The folder to write into.
    jobs
        Fits at a time. Default: one per core or GPU.
    """
    from freshbeam.studies.demo import demo

    _show_study(demo(out, jobs), out)


@app.command
def simulate(folder: Path, /, *, slots: int = 2000, seed: int = 0) -> None:
    """Write a simulated scenario, in DeepSense's layout, into a new folder."""
    print(freshbeam.simulate(folder, slots, seed))


@app.command
def inspect(
    data: Data,
    /,
    *,
    json: Json = False,
    plot: Annotated[Path | None, Parameter(help="Draw the recording into this PNG.")] = None,
    beams: Beams = None,
    split: Split = None,
    plugin: Plugins = None,
) -> None:
    """Tell what a recording holds and what is wrong with it."""
    _load(plugin)
    found = freshbeam.inspect(data, beams=beams, split=split, plot=plot)
    (printing.as_json if json else printing.summary)(found)


@app.command
def train(
    *data: Data,
    out: Annotated[Path, Parameter(help="The model file to write.")],
    settings: Annotated[Settings | None, Parameter(name="*")] = None,
    teacher: Annotated[Path | None, Parameter(help="A model to distil.")] = None,
    init: Annotated[Path | None, Parameter(help="A model whose weights to start from.")] = None,
    device: Device = None,
    overwrite: Overwrite = False,
    plugin: Plugins = None,
) -> None:
    """Train a model. After an interruption, the same command goes on."""
    _load(plugin)
    given = (settings or Settings()).given()
    model = freshbeam.train(
        data, out, teacher=teacher, init=init, device=device, overwrite=overwrite, **given
    )
    counts = model.parameters
    print(f"{out}: {counts['total']:,} parameters, {counts['encoder']:,} of them in the encoder")


@app.command
def evaluate(
    model: ModelFile,
    data: Data,
    /,
    *,
    budget: Budgets = None,
    policy: Policy = None,
    probes: Probes = 0,
    search: Search = None,
    seed: Annotated[int | None, Parameter(help="Of the policy. Default: the model's.")] = None,
    noise: Annotated[float, Parameter(help="Sensor noise to add; for GPS, in metres.")] = 0.0,
    on: On = "test",
    json: Json = False,
    by_age: Annotated[bool, Parameter(help="Also print the metrics at each age.")] = False,
    slots: Annotated[Path | None, Parameter(help="Write a CSV with a row per slot.")] = None,
    device: Device = None,
    plugin: Plugins = None,
) -> None:
    """Score a model under sensing budgets, beside two baselines."""
    _load(plugin)
    trained = freshbeam.Model.load(model)
    results = freshbeam.evaluate(
        trained,
        data,
        budget,
        policy=policy,
        probes=probes,
        search=search,
        seed=seed,
        noise=noise,
        on=on,
        slots=slots,
        device=device,
    )
    if json:
        printing.as_json({"results": results, "parameters": trained.parameters})
    else:
        printing.results(results, by_age)


@app.command
def score(predictions: Path, data: Data, /, *, beams: Beams = None, json: Json = False) -> None:
    """Score a CSV of predictions, with the columns slot and beams."""
    results = freshbeam.score(predictions, data, beams)
    if json:
        printing.as_json({"results": results})
    else:
        printing.results(results)


@app.command
def cheapest(
    model: ModelFile,
    data: Data,
    /,
    *,
    loss: Annotated[float, Parameter(help="The tolerated power loss, in dB.")],
    p95: Annotated[bool, Parameter(help="Limit the 95th percentile, not the mean.")] = False,
    budget: Budgets = None,
    policy: Policy = None,
    json: Json = False,
    plugin: Plugins = None,
) -> None:
    """Find the cheapest pairs of budget and probes that keep the loss tolerable."""
    _load(plugin)
    pairs = freshbeam.cheapest(model, data, loss, p95=p95, budget=budget, policy=policy)
    if json:
        printing.as_json({"results": pairs})
    elif pairs:
        columns = ("budget", "max_probes", "probes", "validation_loss_db", "test_loss_db")
        printing.table(pairs, columns)
    else:
        print(f"No budget with up to 8 probes keeps the validation slots within {loss:g} dB.")


@app.command
def study(
    name: Annotated[str, Parameter(help="A shipped study (see studies), or a TOML file.")],
    data: Data,
    /,
    *,
    out: Annotated[Path, Parameter(help="The study's folder.")],
    sensor: str | None = None,
    runs: int | None = None,
    budget: Budgets = None,
    encoder: Annotated[str | None, Parameter(help="Replaces the paper's large encoder.")] = None,
    beams: Beams = None,
    split: Split = None,
    epochs: int | None = None,
    on: On = "test",
    init: Annotated[Path | None, Parameter(help="The model of variants with init.")] = None,
    jobs: Annotated[int | None, Parameter(help="Default: one per core or GPU.")] = None,
    ray: Annotated[str | None, Parameter(help="The address of a Ray cluster to run on.")] = None,
    device: Device = None,
    plan: Annotated[bool, Parameter(help="Only count the fits and estimate the time.")] = False,
    report: Annotated[bool, Parameter(help="Only report the fits that are done.")] = False,
    plugin: Plugins = None,
) -> None:
    """Compare variants over budgets and runs. The same command resumes it."""
    _load(plugin)
    results = freshbeam.study(
        name,
        data,
        out,
        runs=runs,
        budget=budget,
        on=on,
        init=init,
        jobs=jobs,
        ray=ray,
        device=device,
        only="plan" if plan else "report" if report else None,
        sensor=sensor,
        encoder=encoder,
        beams=beams,
        split=split,
        epochs=epochs,
    )
    if plan:
        print(results.plan)
    else:
        _show_study(results, out)


def _show_study(results: "StudyResults", out: Path) -> None:
    columns = ("variant", "budget", "runs", "top1", "top3", "power_loss_db", "probes")
    printing.table(results.means(), columns)
    print(f"Report: {out / 'report.html'}")
    if results.failures:
        sys.exit(
            f"{len(results.failures)} fits failed, as told above. The same command retries them."
        )


@app.command
def studies(name: str | None = None, /) -> None:
    """List the shipped studies, or print one to copy and edit."""
    from freshbeam.studies import shipped

    if name:
        print(shipped.path(name).read_text("utf-8"), end="")
    else:
        printing.table(shipped.titles(), ("study", "title"))


@app.command
def export(
    model: ModelFile,
    /,
    *,
    out: Annotated[Path, Parameter(help="The ONNX file to write.")],
    overwrite: Overwrite = False,
    plugin: Plugins = None,
) -> None:
    """Write a model as one ONNX file, for predict and the Predictor."""
    _load(plugin)
    print(freshbeam.export(model, out, overwrite))


@app.command
def predict(
    model: Annotated[Path, Parameter(help="A file that export wrote.")],
    data: Annotated[Path | None, Parameter(help="A recording. Default: the pipe.")] = None,
    /,
    *,
    budget: Budgets = None,
    policy: Policy = None,
    probes: Probes = 0,
    search: Search = None,
    seed: int | None = None,
    slot_seconds: Annotated[float | None, Parameter(help="Default: the model's.")] = None,
    threads: int = 1,
    plugin: Plugins = None,
) -> None:
    """Name a beam in every slot: of a recording as CSV, or of a pipe as JSON lines."""
    from freshbeam.runtime import Predictor, pipe
    from freshbeam.sensing.budget import parse_budgets

    _load(plugin)
    budgets = parse_budgets(1 if budget is None else budget)
    if data is None and len(budgets) > 1:
        raise UserError("A pipe runs under one budget. Give one, or give a recording.")
    predictors = [
        Predictor(
            model,
            each,
            policy,
            probes,
            search=search,
            seed=seed,
            slot_seconds=slot_seconds,
            threads=threads,
        )
        for each in budgets
    ]
    if data is None:
        pipe.serve(predictors[0], sys.stdin.buffer, sys.stdout.buffer, plans=budget is not None)
        return
    from freshbeam.evaluation.outcome import write_slots
    from freshbeam.evaluation.stream import stream

    recording = freshbeam.load(data).matched(predictors[0].spec)
    write_slots(sys.stdout, recording, [stream(each, recording) for each in predictors])


@app.command
def animate(
    model: ModelFile,
    data: Data,
    /,
    *,
    out: Annotated[Path, Parameter(help="The GIF to write.")],
    number: Annotated[str | None, Parameter(name="--pass", help="Default: the last.")] = None,
    budget: str = "0.1",
    policy: Policy = "accumulated",
    probes: Probes = 0,
    overwrite: Overwrite = False,
    plugin: Plugins = None,
) -> None:
    """Render one pass: the observation in use, its age, the prediction and the powers."""
    _load(plugin)
    options = {"number": number, "budget": budget, "policy": policy, "probes": probes}
    print(freshbeam.animate(model, data, out, overwrite=overwrite, **options))  # type: ignore[arg-type]


@app.command
def cache(action: Literal["list", "clear"] = "list", /) -> None:
    """List or clear the decoded frames. FRESHBEAM_CACHE moves them."""
    from freshbeam.data import cache

    if action == "clear":
        cache.clear()
    print(cache.root())
    entries = [entry | {"MB": round(entry["bytes"] / 1e6)} for entry in cache.entries()]
    printing.table(entries, ("source", "frames", "MB"))
