"""A picture of a recording: its track, its powers and its split."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from freshbeam import files
from freshbeam.conventions import NONE, IntArray, PathLike, to_number
from freshbeam.core.codebook import Codebook
from freshbeam.data.recording import Recording
from freshbeam.errors import UserError
from freshbeam.sensing.sensors import gps_metres

MARK = "freshbeam inspect"  # in a picture's metadata; see `files.check_output`


def name_beams(axis: Axis, codebook: Codebook) -> None:
    """Label an axis of beam indices with the numbers that users read."""
    places = np.unique(np.linspace(0, len(codebook) - 1, min(len(codebook), 8)).round()).astype(int)
    axis.set_ticks(places, labels=[str(number) for number in codebook.numbers[places]])


def draw(recording: Recording, parts: dict[str, IntArray], out: PathLike, overwrite: bool) -> None:
    files.check_output(out, overwrite, [recording], MARK.encode())
    if Path(out).suffix.lower() not in (".png", ".pdf", ".svg"):
        raise UserError(f"plot (--plot) is {out}. Give a name that ends in .png, .pdf or .svg.")
    figure = Figure(figsize=(11, 6.5), layout="constrained")
    axes = figure.subplot_mosaic([["time", "time"], ["track", "beams"]])
    figure.suptitle(recording.name, parse_math=False)
    beams = np.where(recording.labels == NONE, np.nan, recording.labels)
    _over_time(axes["time"], recording, beams, parts)
    _track(axes["track"], recording, beams)
    edges = np.arange(recording.beams + 1) - 0.5
    for (name, rows), style in zip(parts.items(), ("-", ":", "--"), strict=False):
        counts = np.histogram(beams[rows][~np.isnan(beams[rows])], edges)[0]
        axes["beams"].stairs(counts / len(rows), edges, label=name, linestyle=style)
        axes["beams"].legend()
    axes["beams"].set(xlabel="strongest beam", ylabel="share of slots")
    name_beams(axes["beams"].xaxis, recording.codebook)
    with files.atomic(out) as path:
        figure.savefig(path, dpi=120, metadata={"Title": MARK})


def _over_time(axes: Axes, recording: Recording, beams: np.ndarray, parts: dict) -> None:
    swept = np.flatnonzero(recording.labels != NONE)
    if recording.power is None or not len(swept):
        axes.plot(to_number(np.arange(len(beams))), beams, ".", markersize=2)
    else:
        # Each sweep is shown until the next; a lost cell stays blank.
        slots = np.arange(0, len(beams), -(-len(beams) // 20_000))
        power = recording.power[swept[(np.searchsorted(swept, slots, "right") - 1).clip(0)]]
        level = 10 * np.log10(power / np.nanmax(power, 1, keepdims=True))
        extent = (0.5, len(beams) + 0.5, -0.5, recording.beams - 0.5)
        image = axes.imshow(level.T, aspect="auto", origin="lower", extent=extent)
        axes.figure.colorbar(image, label="dB against the strongest", pad=0.01)
    for name, rows in parts.items():
        axes.axvline(rows[-1] + 1.5, color="C3")
        axes.text(rows.mean(), 1.02, name, ha="center", transform=axes.get_xaxis_transform())
    axes.set(xlabel="slot", ylabel="beam", xlim=(0.5, len(beams) + 0.5))
    name_beams(axes.yaxis, recording.codebook)


def _track(axes: Axes, recording: Recording, beams: np.ndarray) -> None:
    seen = recording.observations
    if "gps" in seen:
        y, x = gps_metres(seen["gps"]).T
        axes.set(xlabel="metres east", ylabel="metres north")
    elif sensor := next((name for name in ("position", "box") if name in seen), None):
        x, y = seen[sensor][:, :2].T
        axes.set(xlabel=f"{sensor} x", ylabel=f"{sensor} y")
    else:
        axes.text(0.5, 0.5, "no positions or boxes", ha="center")
        axes.axis("off")
        return
    axes.plot(x, y, ".", color="0.7", markersize=1, zorder=0)
    if not np.isnan(beams).all():
        points = axes.scatter(x, y, c=beams, s=4, cmap="turbo", rasterized=True)
        points.set_clim(-0.5, recording.beams - 0.5)
        bar = axes.figure.colorbar(points, label="strongest beam")
        name_beams(bar.ax.yaxis, recording.codebook)
