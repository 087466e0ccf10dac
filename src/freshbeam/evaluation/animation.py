"""One pass as an animation: what the model was looking at, and what it made of it."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image

from freshbeam import files, progress
from freshbeam.conventions import NONE, FloatArray, PathLike, to_number
from freshbeam.data.columns import Columns
from freshbeam.data.drawing import name_beams
from freshbeam.data.reader import load
from freshbeam.data.recording import Recording
from freshbeam.errors import Rejected, UserError
from freshbeam.evaluation.metrics import power_loss_db
from freshbeam.evaluation.outcome import Outcome
from freshbeam.evaluation.replay import Conditions, replay
from freshbeam.models.model import Model
from freshbeam.sensing.budget import Budget
from freshbeam.sensing.sensors import SENSORS, Camera

SIZE = (384, 216)  # of a picture
LONGEST = 600  # slots shown of a pass


def animate(
    model: PathLike | Model,
    data: PathLike | Recording,
    out: PathLike,
    *,
    number: str | int | None = None,
    budget: Any = 0.1,
    policy: str | None = None,
    probes: float = 0,
    link: bool = False,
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
    how = Conditions(**model.usual_options({"policy": policy, "probes": probes, "link": link}))
    seconds = recording.ticks if recording.seconds is None else recording.seconds
    # With the rows of all other users who are there meanwhile.
    during = np.flatnonzero((seconds >= seconds[rows[0]]) & (seconds <= seconds[rows[-1]]))
    during = rows if recording.users is None else during
    (outcome,) = replay(model, recording, [Budget.parse(budget)], how, during)
    scene = _Scene(recording, outcome, model, seconds)
    pictures = []
    with progress.bar("Drawing", len(rows)) as advance:
        for slot in np.searchsorted(outcome.rows, rows).tolist():
            pictures.append(scene.draw(slot))
            advance("")
    sample = [np.asarray(each) for each in pictures[:: len(pictures) // 6 + 1]]
    palette = Image.fromarray(np.vstack(sample)).quantize(128, Image.Quantize.FASTOCTREE)
    first, *rest = (p.quantize(palette=palette, dither=Image.Dither.NONE) for p in pictures)
    with files.atomic(out) as path:
        pause = 1000 * min(max(recording.slot_seconds or 0.1, 0.05), 0.5)
        first.save(path, save_all=True, append_images=rest, duration=pause, loop=0)
    return Path(out)


class _View:
    """The observation in use: a picture with its candidates, or a place on the user's way."""

    def __init__(
        self, axes: Axes, recording: Recording, outcome: Outcome, model: Model, seconds: FloatArray
    ) -> None:
        self.axes, self.recording, self.outcome, self.seconds = axes, recording, outcome, seconds
        self.name, self.sensor = next(iter(model.spec.sensors.items()))
        self.tracked = model.body.kind == "tracker"
        self.clock = recording.clock(None)
        self.captured = recording.captured.get(self.name, np.full(len(recording), np.nan))
        self.labels: list[Text] = []
        axes.axis("off")
        # Boxes are drawn on the frames that they were found in.
        shown = self.name if isinstance(self.sensor, Camera) else "camera"
        self.pictures = recording.observations.get(shown) if self.sensor.sees_street else None
        self.camera = SENSORS[shown](size=SIZE)
        if self.sensor.sees_street:
            grey = np.full((*SIZE[::-1], 3), 230, np.uint8)
            self.picture = axes.imshow(grey, extent=(0, 1, 1, 0), aspect=SIZE[1] / SIZE[0])
            axes.set(xlim=(0, 1), ylim=(1, 0))
        else:
            places = recording.observations.get(self.name, np.full((len(recording), 2), np.nan))
            self.places = places[:, 1::-1] if self.name == "gps" else places[:, [0, -1]]
            axes.plot(*self.places[outcome.rows].T, ".", color="0.75")
        ring: Any = {"markersize": 13, "fillstyle": "none", "markeredgewidth": 2}
        (self.candidates,) = axes.plot([], [], "o", color="C1", **ring)
        (self.user,) = axes.plot([], [], "o", color="lime", **ring)

    def draw(self, slot: int) -> None:
        row, age = self.outcome.rows[slot], self.outcome.age[slot]
        self.axes.set_title("nothing sensed yet" if age == NONE else f"in use: age {age:.0f}")
        if age == NONE or np.isnan(self.captured).all():
            return
        report = int(np.nanargmin(abs(self.captured - (self.clock[row] - age))))
        if not self.sensor.sees_street:
            self.user.set_data(*self.places[[report]].T)
            return
        if self.pictures is not None:
            with suppress(Rejected):
                self.picture.set_data(self.camera.prepare(self.pictures[report]))
        if (
            self.tracked
            and self.outcome.sensed[slot].any()
            and report in self.outcome.encoded[self.name]
        ):
            self.candidates.set_data(*self.outcome.encoded[self.name][report][:, 1:].T)
            self._mark_users(slot)

    def _mark_users(self, slot: int) -> None:
        """Ring the candidate that was taken for this user, and name every user at theirs."""
        outcome, users = self.outcome, self.recording.users
        while self.labels:
            self.labels.pop().remove()
        self.user.set_data(*np.reshape(outcome.vehicles[slot].get(self.name, ()), (-1, 2)).T)
        together = self.seconds[outcome.rows] == self.seconds[outcome.rows[slot]]
        for row, vehicles in zip(outcome.rows[together], outcome.vehicles[together], strict=True):
            if self.name in vehicles:
                (x, y), name = vehicles[self.name], "user" if users is None else str(users[row])
                look: Any = {"color": "white", "ha": "center", "fontsize": 8, "parse_math": False}
                box = {"facecolor": "black", "pad": 1, "linewidth": 0}
                self.labels.append(self.axes.text(x, y - 0.07, name, bbox=box, **look))


class _Scene:
    def __init__(
        self, recording: Recording, outcome: Outcome, model: Model, seconds: FloatArray
    ) -> None:
        self.recording, self.outcome = recording, outcome
        self.figure = Figure(figsize=(8.4, 2.9), dpi=90)
        self.canvas = FigureCanvasAgg(self.figure)
        axes = self.figure.add_axes((0.02, 0.05, 0.46, 0.82))
        self.view = _View(axes, recording, outcome, model, seconds)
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
        served = outcome.served[slot]
        self.view.draw(slot)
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
