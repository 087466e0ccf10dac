"""A picture of a recording: its track, its powers and its split."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from freshbeam import files
from freshbeam.conventions import NONE, IntArray, PathLike, to_number
from freshbeam.data.recording import Recording
from freshbeam.errors import UserError
from freshbeam.sensing.sensors import gps_metres


def draw(recording: Recording, parts: dict[str, IntArray], out: PathLike) -> None:
    if Path(out).suffix.lower() not in (".png", ".pdf", ".svg"):
        raise UserError(f"--plot is {out}. Give a name that ends in .png, .pdf or .svg.")
    figure = Figure(figsize=(11, 6.5), layout="constrained")
    axes = figure.subplot_mosaic([["time", "time"], ["track", "beams"]])
    figure.suptitle(recording.name, parse_math=False)
    beams = np.where(recording.labels == NONE, np.nan, to_number(recording.labels))
    _over_time(axes["time"], recording, beams, parts)
    _track(axes["track"], recording, beams)
    edges = np.arange(recording.beams + 1) + 0.5
    for (name, rows), style in zip(parts.items(), ("-", ":", "--"), strict=False):
        counts = np.histogram(beams[rows][~np.isnan(beams[rows])], edges)[0]
        axes["beams"].stairs(counts / len(rows), edges, label=name, linestyle=style)
        axes["beams"].legend()
    axes["beams"].set(xlabel="strongest beam", ylabel="share of slots")
    with files.atomic(out) as path:
        figure.savefig(path, dpi=120)


def _over_time(axes: Axes, recording: Recording, beams: np.ndarray, parts: dict) -> None:
    if recording.power is None:
        axes.plot(to_number(np.arange(len(beams))), beams, ".", markersize=2)
    else:
        level = 10 * np.log10(recording.power / recording.power.max(1, keepdims=True))
        extent = (0.5, len(beams) + 0.5, 0.5, recording.beams + 0.5)
        step = -(-len(level) // 20_000)
        image = axes.imshow(level[::step].T, aspect="auto", origin="lower", extent=extent)
        axes.figure.colorbar(image, label="dB against the strongest", pad=0.01)
    for name, rows in parts.items():
        axes.axvline(rows[-1] + 1.5, color="C3")
        axes.text(rows.mean(), 1.02, name, ha="center", transform=axes.get_xaxis_transform())
    axes.set(xlabel="slot", ylabel="beam", xlim=(0.5, len(beams) + 0.5))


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
        axes.figure.colorbar(points, label="strongest beam")
