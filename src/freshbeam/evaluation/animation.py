"""One pass as an animation: what the model was looking at, and what it made of it."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from freshbeam import files, progress
from freshbeam.conventions import NONE, Array, PathLike, to_number
from freshbeam.data.columns import Columns
from freshbeam.data.drawing import name_beams
from freshbeam.data.reader import load
from freshbeam.data.recording import Recording
from freshbeam.errors import Rejected, UserError
from freshbeam.evaluation.metrics import power_loss_db
from freshbeam.evaluation.outcome import Outcome
from freshbeam.evaluation.replay import Conditions, replay
from freshbeam.models.model import Model
from freshbeam.sensing import frames
from freshbeam.sensing.budget import Budget

LONGEST = 600  # slots shown of a pass


def animate(
    model: PathLike | Model,
    data: PathLike | Recording,
    out: PathLike,
    *,
    number: str | int | None = None,
    budget: Any = 0.1,
    policy: str | None = None,
    probes: int = 0,
    overwrite: bool = False,
    columns: Columns = None,
) -> Path:
    """Write a GIF of the pass with this `number`; by default, of the last."""
    if Path(out).suffix.lower() != ".gif":
        raise UserError(f"{out} does not end in .gif. The animation is a GIF.")
    model = Model.load(model)
    recording = load(data, columns=columns).matched(model.spec)
    files.check_output(out, overwrite, [model, recording])
    names = recording.passes.astype(str)
    rows = np.flatnonzero(names == str(names[-1] if number is None else number))[:LONGEST]
    if not len(rows):
        raise UserError(f"There is no pass {number}. They run from {names[0]} to {names[-1]}.")
    rows = rows[recording.pass_start[rows] == rows[0]]
    how = Conditions(
        policy or model.settings.policy or "accumulated", probes, seed=model.settings.seed
    )
    (outcome,) = replay(model, recording, [Budget.parse(budget)], how, rows)
    scene = _Scene(recording, outcome, model.settings.sensors[0], model.spec.slot_seconds)
    pictures = []
    with progress.bar("Drawing", len(rows)) as advance:
        for slot in range(len(rows)):
            pictures.append(scene.draw(slot))
            advance("")
    palette = pictures[len(pictures) // 2].quantize(128)
    first, *rest = (p.quantize(palette=palette, dither=Image.Dither.NONE) for p in pictures)
    with files.atomic(out) as path:
        pause = 1000 * min(max(recording.slot_seconds or 0.1, 0.05), 0.5)
        first.save(path, save_all=True, append_images=rest, duration=pause, loop=0)
    return Path(out)


class _Scene:
    def __init__(self, recording: Recording, outcome: Outcome, sensor: str, slot: float | None):
        self.recording, self.outcome = recording, outcome
        self.clock = recording.clock(slot)
        self.captured = recording.clock(slot, sensor if sensor in recording.sensors else None)
        self.seen = recording.observations.get(sensor, np.full((len(recording), 2), np.nan))
        self.figure = Figure(figsize=(8.4, 2.9), dpi=90)
        self.canvas = FigureCanvasAgg(self.figure)
        self.view = self.figure.add_axes((0.02, 0.05, 0.46, 0.82))
        self.view.axis("off")
        self.picture = self.fix = None
        if sensor == "camera":
            self.picture = self.view.imshow(np.zeros((216, 384, 3), np.uint8))
        else:
            self.seen = self.seen[:, 1::-1] if sensor == "gps" else self.seen[:, :2]
            self.view.plot(*self.seen[outcome.rows].T, ".", color="0.75")
            (self.fix,) = self.view.plot([], [], "o", color="C0", markersize=10)
        beams = np.arange(recording.beams)
        self.chart = self.figure.add_axes((0.56, 0.17, 0.42, 0.7), xlabel="beam", ylim=(0, 1.35))
        self.chart.set(yticks=[0, 0.5, 1], xlim=(-1, recording.beams))
        name_beams(self.chart.xaxis, recording.codebook)
        self.bars = self.chart.bar(beams, 0, color="C0", label="probability")
        (self.power,) = self.chart.plot(
            beams, beams * np.nan, "k-", lw=1, label="power / strongest"
        )
        (self.probes,) = self.chart.plot([], [], "o", color="C1", markersize=4)
        (self.served,) = self.chart.plot([], [], "v", color="C3", label="served")
        self.chart.legend(loc="upper center", ncols=3, fontsize=8, frameon=False, columnspacing=1)

    def draw(self, slot: int) -> Image.Image:
        outcome, row = self.outcome, self.outcome.rows[slot]
        age, served = outcome.age[slot], outcome.served[slot]
        self.view.set_title("nothing sensed yet" if age == NONE else f"in use: age {age:.0f}")
        if age != NONE:
            self._show(self.seen[np.nanargmin(np.abs(self.captured - (self.clock[row] - age)))])
        for bar, chance in zip(self.bars, outcome.probabilities[slot], strict=True):
            bar.set_height(chance)
        self.served.set_data([served], [1.08])
        title = f"slot {to_number(row)}: beam {self.recording.codebook.numbers[served]}"
        if (powers := self.recording.power) is not None:
            swept = self.recording.labels[row] != NONE
            power = powers[row] / (np.nanmax(powers[row]) if swept else np.nan)
            probed = np.array(outcome.probed[slot], dtype=int)
            self.power.set_ydata(power)
            self.probes.set_data(probed, power[probed])
            if swept:
                title += f", {power_loss_db(powers[[row]], np.array([served]))[0]:.2f} dB lost"
        self.chart.set_title(title)
        self.canvas.draw()
        return Image.fromarray(np.asarray(self.canvas.buffer_rgba())).convert("RGB")

    def _show(self, observation: Array) -> None:
        if self.fix:
            self.fix.set_data(observation[:1], observation[1:])
        elif self.picture:
            with suppress(Rejected):
                self.picture.set_data(frames.decode(observation, (384, 216)))
