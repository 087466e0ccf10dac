"""Commands that deploy."""

import gc
import sys
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import freshbeam
from freshbeam.cli.options import (
    Budgets,
    Columns,
    Learn,
    Link,
    MaxProbes,
    ModelFile,
    Overwrite,
    Plugins,
    Policy,
    Probes,
    Search,
    Seed,
    load_plugins,
)
from freshbeam.errors import UserError


def export(
    model: ModelFile,
    /,
    *,
    out: Annotated[Path, Parameter(help="The ONNX file to write.")],
    overwrite: Overwrite = False,
    plugin: Plugins = None,
) -> None:
    """Write a model as one ONNX file, which is served without PyTorch."""
    load_plugins(plugin)
    print(freshbeam.export(model, out, overwrite))


def predict(
    model: Annotated[str, Parameter(help="A model, an export, a saved state, or blank.")],
    data: Annotated[Path | None, Parameter(help="A recording. Default: the pipe.")] = None,
    /,
    *,
    budget: Budgets = None,
    policy: Policy = None,
    probes: Probes | None = None,
    link: Link = False,
    max_probes: MaxProbes = None,
    learn: Learn = False,
    search: Search = None,
    seed: Seed = None,
    slot_seconds: Annotated[float | None, Parameter(help="Default: the model's.")] = None,
    beam_ids: Annotated[str | None, Parameter(help="For blank: the radio's ids, as 0-31.")] = None,
    sensor: Annotated[
        str | None, Parameter(help="For blank: gps (default), position, box.")
    ] = None,
    state: Annotated[Path | None, Parameter(help="Save here, and go on from here.")] = None,
    save_every: Annotated[float, Parameter(help="Seconds between saves of the state.")] = 60,
    log: Annotated[Path | None, Parameter(help="Record positions and powers in this CSV.")] = None,
    threads: int = 1,
    columns: Columns = None,
    plugin: Plugins = None,
) -> None:
    """Name a beam in every slot: of a recording as CSV, or of a pipe as JSON lines."""
    from freshbeam.runtime import Predictor, pipe
    from freshbeam.sensing.budget import parse_budgets

    load_plugins(plugin)
    loaded = _model(model, beam_ids, sensor, slot_seconds)
    budgets = parse_budgets(1 if budget is None else budget)
    options: dict[str, Any] = {"policy": policy, "probes": probes, "search": search, "seed": seed}
    options |= {"link": link or None, "max_probes": max_probes, "learn": learn or None}
    if data is not None:
        from freshbeam.evaluation.predict import predict

        if state or log:
            raise UserError("--state and --log are for the pipe. Leave them out, or the recording.")
        recording = freshbeam.load(data, slot_seconds, columns=columns)
        return predict(loaded, recording, budgets, options, threads, sys.stdout)
    if columns:
        raise UserError("--columns is for a recording. Give one, or leave it out.")
    if len(budgets) > 1:
        raise UserError("A pipe runs under one budget. Give one, or give a recording.")
    resumed = pipe.resumed(loaded, state) if state else loaded
    predictor = Predictor(
        resumed, budget, slot_seconds=slot_seconds, threads=threads, log=log, **options
    )
    saver = pipe.Saver(predictor, state, save_every) if state else None
    gc.freeze()  # or a full collection, through all that is loaded, would hold up a slot
    pipe.serve(predictor, sys.stdin.buffer, sys.stdout.buffer, saver)
    gc.unfreeze()  # some libraries report what is left at the exit as leaked


def _model(model: str, beam_ids: str | None, sensor: str | None, slot_seconds: float | None) -> Any:
    from freshbeam.core.codebook import Codebook
    from freshbeam.sensing.spec import NOMINAL_SLOT

    if model != "blank":
        if beam_ids or sensor:
            raise UserError("--beam-ids and --sensor are only for blank. Models know their own.")
        return freshbeam.Model.load(model)
    if not beam_ids:
        raise UserError("A blank model needs the radio's --beam-ids, such as 0-31 or 1-29,61-63.")
    seconds = NOMINAL_SLOT if slot_seconds is None else slot_seconds
    return freshbeam.blank(Codebook.parse(beam_ids), sensor or "gps", seconds)
