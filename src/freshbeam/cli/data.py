"""Commands on recordings."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import freshbeam
from freshbeam.cli import printing
from freshbeam.cli.options import (
    Beams,
    Columns,
    Data,
    Json,
    Overwrite,
    Plugins,
    Split,
    load_plugins,
)


def simulate(
    folder: Annotated[Path, Parameter(help="A new folder.")],
    /,
    *,
    slots: int = 2000,
    seed: int = 0,
    scene: Literal["street", "drone", "indoor"] = "street",
    users: Annotated[int, Parameter(help="About how many are on the street at once.")] = 1,
    traffic: Annotated[int, Parameter(help="About how many other cars look like them.")] = 0,
    sensors: Annotated[str | None, Parameter(help="Whose files to write, as gps,lidar.")] = None,
) -> None:
    """Write a simulated recording into a new folder."""
    print(
        freshbeam.simulate(
            folder, slots, seed, scene=scene, users=users, traffic=traffic, sensors=sensors
        )
    )


def inspect(
    data: Data,
    /,
    *,
    json: Json = False,
    plot: Annotated[Path | None, Parameter(help="Draw the recording into this PNG.")] = None,
    beams: Beams = None,
    split: Split = None,
    columns: Columns = None,
    overwrite: Overwrite = False,
    plugin: Plugins = None,
) -> None:
    """Tell what a recording holds and what is wrong with it."""
    load_plugins(plugin)
    found = freshbeam.inspect(
        data, beams=beams, split=split, plot=plot, overwrite=overwrite, columns=columns
    )
    (printing.as_json if json else printing.summary)(found)


def cache(action: Literal["list", "clear"] = "list", /) -> None:
    """List or clear the cached recordings and frames. FRESHBEAM_CACHE moves them."""
    from freshbeam.data import cache

    if action == "clear":
        cache.clear()
    print(cache.root())
    entries = [entry | {"MB": round(entry["bytes"] / 1e6)} for entry in cache.entries()]
    printing.table(entries, ("source", "holds", "MB"))
