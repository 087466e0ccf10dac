"""Commands that deploy."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import freshbeam
from freshbeam.cli.options import (
    Budgets,
    Columns,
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
    """Write a model as one ONNX file, for predict and the Predictor."""
    load_plugins(plugin)
    print(freshbeam.export(model, out, overwrite))


def predict(
    model: Annotated[Path, Parameter(help="A file that export wrote.")],
    data: Annotated[Path | None, Parameter(help="A recording. Default: the pipe.")] = None,
    /,
    *,
    budget: Budgets = None,
    policy: Policy = None,
    probes: Probes = 0,
    search: Search = None,
    seed: Seed = None,
    slot_seconds: Annotated[float | None, Parameter(help="Default: the model's.")] = None,
    threads: int = 1,
    columns: Columns = None,
    plugin: Plugins = None,
) -> None:
    """Name a beam in every slot: of a recording as CSV, or of a pipe as JSON lines."""
    from freshbeam.runtime import Predictor, pipe
    from freshbeam.sensing.budget import parse_budgets

    load_plugins(plugin)
    budgets = parse_budgets(1 if budget is None else budget)
    if data is None and len(budgets) > 1:
        raise UserError("A pipe runs under one budget. Give one, or give a recording.")
    if data is None and columns:
        raise UserError("--columns is for a recording. Give one, or leave it out.")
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

    recording = freshbeam.load(data, columns=columns).matched(predictors[0].spec)
    write_slots(sys.stdout, recording, [stream(each, recording) for each in predictors])
