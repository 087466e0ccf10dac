"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import freshbeam

Data = Annotated[Path, Parameter(help="A scenario folder, or its index CSV.")]
ModelFile = Annotated[Path, Parameter(help="A file that train wrote.")]
Plugins = Annotated[list[Path] | None, Parameter(help="A Python file with parts of your own.")]
Columns = Annotated[
    str | None, Parameter(help="Your columns' meanings, as beam=best_sector,time_ms=t.")
]
Json = Annotated[bool, Parameter(help="Print JSON.")]
Overwrite = Annotated[bool, Parameter(help="Replace the output if it exists.")]
Beams = Annotated[int | None, Parameter(help="Keep this many of the beams, at even steps.")]
Split = Annotated[
    str | None, Parameter(help="Training and validation: 3000,1000, 0.7,0.15 or passes:0.7,0.15.")
]
Device = Annotated[
    str | None, Parameter(help="cpu, cuda or cuda:1. Default: CUDA if there is one.")
]
Probes = Annotated[float, Parameter(help="Beams to measure per slot, on average, such as 0.25.")]
MaxProbes = Annotated[int | None, Parameter(help="The most beams to measure in one slot.")]
Link = Annotated[bool, Parameter(help="The top-ranked beam's power is reported in every slot.")]
Learn = Annotated[bool, Parameter(help="Go on learning from what is measured.")]
Search = Annotated[str | None, Parameter(help="How to probe: feedback, top, climb or sweep.")]
Seed = Annotated[int | None, Parameter(help="Of the policy. Default: the model's.")]
On = Annotated[Literal["test", "validation", "all"], Parameter(help="The slots to score.")]
Budgets = Annotated[
    str | None,
    Parameter(
        help="Share of slots to sense: 0.1, 1/3, off or camera=0.05+gps=0.5; several with commas.",
        allow_leading_hyphen=True,
    ),
]
Policy = Annotated[
    str | None, Parameter(help="accumulated, uniform, random, bursty (or bursty:40) or adaptive.")
]


def load_plugins(plugins: list[Path] | None) -> None:
    for plugin in plugins or []:
        freshbeam.load_plugin(plugin)
