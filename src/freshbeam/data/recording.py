"""The one in-memory form of a recording."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from freshbeam import files, limits
from freshbeam.conventions import NONE, Array, BoolArray, FloatArray, IntArray, PathLike
from freshbeam.core.codebook import Codebook
from freshbeam.core.split import Split, parse_split
from freshbeam.data import arrays, clock, powers
from freshbeam.data.arrays import by_row, changes, take
from freshbeam.data.labels import label
from freshbeam.data.problems import Problems
from freshbeam.display import html_table
from freshbeam.errors import UserError, unknown
from freshbeam.sensing.budget import Budget
from freshbeam.sensing.held import usual_period
from freshbeam.sensing.sensors import SENSORS, Camera, Gps
from freshbeam.sensing.spec import Spec

PARTS = ("train", "validation", "test")
SCENARIO_9_SLOTS = 5964
SCENARIO_9_PASSES = "f48db0ca734dd21efc8a0231"  # a digest of the rows at which they begin
PAPER_SPLIT = Split(3000, 1000)
USUAL_SPLIT = Split(0.5, 0.15)


@dataclass
class Recording:
    """Slots, pass by pass. Make one with `freshbeam.load` or `Recording.from_arrays`.

    `labels` has each slot's strongest beam as an index from 0, or −1 outside sweeps. `power` is
    linear, (slots, beams), with NaN where nothing was measured. `observations` has a row per slot
    for each sensor, and `passes` and `users` a name per slot.
    """

    name: str
    labels: IntArray  # the index of each slot's strongest beam; NONE outside sweeps
    power: FloatArray | None  # (slots, beams), linear; NaN wherever nothing was measured
    codebook: Codebook  # empty without powers or labels
    codebook_known: bool  # or it only spans the labels, and the radio may have more beams
    passes: Array  # each slot's pass
    # Per sensor: (slots, numbers), or for a camera a path or array per slot. NaN or None stands
    # where nothing new came, and where what came is unusable; `captured` tells the two apart.
    observations: dict[str, Any]
    captured: dict[str, FloatArray]  # per sensor, each report's time in `ticks`; NaN without one
    ticks: FloatArray  # each slot's time, in slots; always rising
    slot_seconds: float | None = None
    timed: bool = False  # `ticks` come from time stamps, so that gaps count toward age
    seconds: FloatArray | None = None  # each slot's time on the clock that all users share
    users: Array | None = None  # each slot's user, if the log names them
    # For boxes: all that may be the user's in each slot, (k, 4), the most confident first.
    candidates: dict[str, list[FloatArray]] = field(default_factory=dict)
    disorder: str | None = None  # why the order of time is unknown, if it is
    columns: dict[str, list[Any]] = field(default_factory=dict)  # the index's text, slot by slot
    readings: dict[str, str | None] = field(default_factory=dict)  # of each column; None: ignored
    sources: list[PathLike] = field(default_factory=list)  # the files that it was read from
    problems: Problems = field(default_factory=Problems)

    @classmethod
    def from_arrays(
        cls,
        *,
        power: Any = None,
        power_db: Any = None,
        beam: Any = None,
        beams: int | None = None,
        beam_ids: Sequence[int] | None = None,
        time: Any = None,
        captured: Mapping[str, Any] | None = None,
        slot_seconds: float | None = None,
        passes: Any = None,
        users: Any = None,
        name: str = "recording",
        columns: Mapping[str, list[Any]] | None = None,
        problems: Problems | None = None,
        **observations: Any,
    ) -> "Recording":
        """A recording from one row per slot.

        `power` is linear and `power_db` in dB, (slots, beams), with NaN where unmeasured;
        `beam_ids` are the radio's ids of those beams, by default from 1. Without sweeps, `beam`
        is the strongest beam's id, out of `beams` or `beam_ids`. `time` is in seconds, and gaps
        in it count toward age. Observations go by sensor: `camera=` paths or RGB arrays, `gps=`
        latitude, longitude and perhaps height, `box=` a box or several. None or NaN is nothing
        new, and `captured={"gps": seconds}` dates observations that are older than their slots.
        Rows are put in time order, pass by pass, so those of several `users` may be interleaved.
        """
        if power is not None and power_db is not None:
            raise UserError("Give either power or power_db.")
        problems = Problems() if problems is None else problems
        levels, beam = by_row(power if power_db is None else power_db), by_row(beam)
        seen = {sensor: by_row(rows) for sensor, rows in observations.items() if rows is not None}
        given = {"power": levels, "beam": beam, "time": time, "passes": passes, "users": users}
        times = {f"captured {sensor}": rows for sensor, rows in (captured or {}).items()}
        slots = arrays.count_slots(given | seen | times)
        passes, users = (None if names is None else np.ravel(names) for names in (passes, users))
        order, seconds = arrays.arrange(slots, time, passes, users)
        lags = arrays.capture_lags(time, captured or {})
        levels, beam, passes, users = (take(rows, order) for rows in (levels, beam, passes, users))
        seen = {sensor: take(rows, order) for sensor, rows in seen.items()}
        new_user = changes(users, slots)
        ticks, slot_seconds = clock.slot_ticks(slots, seconds, new_user, slot_seconds)
        if passes is None:
            passes = arrays.inferred_passes(seconds, seen, new_user, problems)
        lags = {sensor: lag[order] / (slot_seconds or 1) for sensor, lag in lags.items()}
        new_pass, timed = changes(passes, slots) | new_user, seconds is not None
        reports = arrays.sensor_reports(seen, ticks, lags, new_pass, timed, problems)
        if levels is not None:
            levels = powers.linear_powers(levels, power_db is not None, problems)
        return cls(
            name,
            *label(slots, levels, beam, beams, beam_ids, problems),
            passes=passes,
            observations={sensor: each.values for sensor, each in reports.items()},
            captured={sensor: each.captured for sensor, each in reports.items()},
            candidates={s: each.candidates for s, each in reports.items() if each.candidates},
            ticks=ticks,
            slot_seconds=slot_seconds,
            timed=timed,
            seconds=seconds,
            users=users,
            columns={column: take(cells, order) for column, cells in (columns or {}).items()},
            problems=problems,
        )

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        return f"<Recording {self.name}: {len(self)} slots, {self.beams} beams, {self.sensors}>"

    def _repr_html_(self) -> str:
        sensors = (f"{name} ({self.present(name).sum()} slots)" for name in self.sensors)
        facts = {
            "recording": self.name,
            "slots": len(self),
            "passes": int(self.new_pass.sum()),
            "beams": self.beams,
            "labelled": int((self.labels != NONE).sum()),
            "powers": "no" if self.power is None else "yes",
            "sensors": ", ".join(sensors) or "none",
            "problems": ", ".join(each["kind"] for each in self.problems.summary()) or "none",
        }
        return html_table([[*facts], [*facts.values()]])

    @property
    def beams(self) -> int:
        return len(self.codebook)

    @property
    def strongest(self) -> IntArray:
        """Each slot's label, or else the strongest of several beams that it measured."""
        if self.power is None:
            return self.labels
        several = (~np.isnan(self.power)).sum(1) > 1
        return np.where(self.labels != NONE, self.labels, powers.strongest(self.power, several))

    @property
    def sensors(self) -> list[str]:
        return list(self.observations)

    @property
    def ignored(self) -> list[str]:
        """The columns that have no meaning here."""
        return [column for column, reading in self.readings.items() if reading is None]

    def explain(self, *subjects: str) -> str:
        """Sentences on why these sensors, or the powers, may be lacking."""
        why = self.problems.causes(*subjects)
        if self.ignored and not why:
            why = (
                f" The columns {', '.join(self.ignored[:8])} were ignored: give their meanings "
                "with columns (--columns)."
            )
        return why

    def present(self, sensor: str) -> BoolArray:
        """The slots that have an observation, short of decoding it."""
        if sensor not in self.observations:
            SENSORS[sensor]  # raises for a misspelt name
            others = f" It has {', '.join(self.sensors)}." if self.sensors else ""
            raise UserError(f"{self.name} has no {sensor} data.{self.explain(sensor)}{others}")
        rows = self.observations[sensor]
        if issubclass(SENSORS[sensor], Camera):
            return np.array([row is not None for row in rows])
        return ~np.isnan(rows[:, 0])

    def newest_reports(self, sensor: str) -> IntArray:
        """For each slot, the row of the sensor's newest report by then in this pass, or `NONE`.

        A report may be a miss: its row then has no observation, or one that is rejected.
        """
        rows = np.where(np.isnan(self.captured[sensor]), NONE, np.arange(len(self)))
        newest = np.maximum.accumulate(rows)
        return np.where(newest < self.pass_start, NONE, newest)

    def taken_reports(self, sensor: str, sensed: BoolArray) -> IntArray:
        """The row that each of the first slots takes: if `sensed`, the newest not taken before."""
        asked = np.where(sensed, self.newest_reports(sensor)[: len(sensed)], NONE)
        return np.where(asked > np.r_[NONE, np.maximum.accumulate(asked)[:-1]], asked, NONE)

    def period(self, sensor: str) -> float:
        """The usual time between a receiver's new fixes, in `ticks`, for `HeldFixes`."""
        return usual_period(self.observations[sensor], self.captured[sensor], self.new_pass)

    @property
    def default_sensor(self) -> str:
        """The first sensor that serves half the slots, or else the one that serves most."""
        if not self.sensors:
            raise UserError(f"{self.name} has no sensor's data.{self.explain(*SENSORS)}")

        def served(sensor: str) -> float:
            newest = self.newest_reports(sensor)
            return min(float((self.present(sensor)[newest] & (newest != NONE)).mean()), 0.5)

        return max(self.sensors, key=served)

    @property
    def new_pass(self) -> BoolArray:
        return changes(self.passes, len(self)) | changes(self.users, len(self))

    @property
    def pass_start(self) -> IntArray:
        """For each slot, the row at which its pass began."""
        return np.maximum.accumulate(np.where(self.new_pass, np.arange(len(self)), 0))

    def clock(self, slot_seconds: float | None, sensor: str | None = None) -> FloatArray:
        """Each slot's time, or its `sensor`'s capture time, in slots of this length."""
        ticks = self.ticks if sensor is None else self.captured[sensor]
        if self.timed and slot_seconds and self.slot_seconds:
            return ticks * (self.slot_seconds / slot_seconds)
        return ticks

    def require_order(self) -> None:
        if self.disorder:
            raise UserError(f"Ages cannot be computed for {self.name}: {self.disorder}")

    def require_labels(self) -> None:
        if (self.labels == NONE).all():
            raise UserError(
                f"{self.name} has neither sweeps of powers nor beam labels, so it cannot be "
                f"trained on or scored.{self.explain('power')} `freshbeam predict` works on it."
            )

    def with_beams(self, beams: int | None) -> "Recording":
        """Keep `beams` of the beams at even steps from the first, and label by the strongest."""
        if beams is None or beams == self.beams:
            return self
        if not 2 <= beams <= limits.BEAMS:
            raise UserError(f"beams (--beams) is {beams}. Give 2 to {limits.BEAMS:,}.")
        if not self.codebook_known and beams > self.beams:
            first = min(self.codebook.all_ids, default=1)
            return replace(self, codebook=Codebook.counted(beams, first))
        if self.power is None:
            raise UserError(
                f"{self.name} has labels for {self.beams} beams and no powers, so the strongest "
                f"of {beams} is unknown. Use all its beams, or download the power files."
            )
        codebook = self.codebook.keep(beams)
        power = self.power[:, :: self.beams // beams]
        labels = powers.strongest(power, (self.labels != NONE) | powers.sweeps(power))
        return replace(self, codebook=codebook, power=power, labels=labels)

    def on_codebook(self, codebook: Codebook, whose: str = "The model is for") -> "Recording":
        """The recording on these beams, matched by id. Refuses other ids."""
        named = self.codebook.ids[np.unique(self.labels[self.labels != NONE])]
        if not self.codebook_known and np.isin(named, codebook.all_ids).all():
            if not len(named):
                return replace(self, codebook=codebook)
            places = np.searchsorted(codebook.all_ids, self.codebook.ids[self.labels])
            labels = np.where(self.labels == NONE, NONE, places)
            whole = replace(self, labels=labels, codebook=codebook.whole, codebook_known=True)
            return whole.with_beams(len(codebook))
        if np.array_equal(self.codebook.ids, codebook.ids):
            return replace(self, codebook=codebook)
        if self.codebook.whole == codebook.whole and self.beams % len(codebook) == 0:
            return self.with_beams(len(codebook))
        raise UserError(
            f"{whose} a codebook of {codebook.whole}, but {self.name} has {self.codebook}. Beams "
            "are matched by id: train a model on that codebook, or give the log the same ids."
        )

    def matched(self, spec: Spec) -> "Recording":
        """The recording on a model's beams; refuses another codebook, or none of its sensors."""
        recording = self.on_codebook(spec.codebook)
        if spec.window > 1 and not spec.within_pass:  # it would use the rows before
            self.require_order()
        if not set(spec.sensors) & set(self.sensors):
            self.present(next(iter(spec.sensors)))
        for name, sensor in spec.sensors.items():
            fixes = self.observations.get(name)
            if isinstance(sensor, Gps) and fixes is not None and sensor.finds_swapped(fixes):
                raise UserError(
                    f"Latitude and longitude are swapped in {self.name}: only the other way round "
                    "do they lie at the model's site. Give columns (--columns lat=lon,lon=lat)."
                )
        return recording

    def check_playable(self, budgets: Sequence[Budget], probing: bool) -> None:
        if probing or any(budget.shared != 1 for budget in budgets):
            self.require_order()
        if probing and self.power is None:
            raise UserError(f"{self.name} has no powers to probe. Leave out probes (--probes).")

    @property
    def is_scenario_9(self) -> bool:
        """Whether this is the paper's whole recording, by its passes or its index's name."""
        if len(self) != SCENARIO_9_SLOTS:
            return False
        passes = files.digest(np.flatnonzero(self.new_pass).tolist())
        return passes == SCENARIO_9_PASSES or bool(re.fullmatch(r"(?i)scenario9(_dev)?", self.name))

    def rows(self, part: str, split: Any = None) -> IntArray:
        """The rows of "train", "validation", "test" or "all", under a `split` as `train` takes."""
        slots = len(self)
        if part == "all":
            return np.arange(slots)
        if part not in PARTS:
            raise unknown("part of a recording", part, (*PARTS, "all"))
        chosen = parse_split(split) or (PAPER_SPLIT if self.is_scenario_9 else USUAL_SPLIT)
        starts = np.flatnonzero(self.new_pass).tolist()
        borders = (0, *chosen.borders(starts, slots), slots)
        if np.diff(borders).min() < (1 if split else 3):
            length = f"{len(starts)} passes" if chosen.by_passes else f"{slots} slots"
            raise UserError(
                f"{self.name} has {length}: too short to split into {chosen} for training and "
                "validation, and the rest for testing. Give another split (--split) or a longer "
                "recording, or score it whole with on='all' (--on all)."
            )
        return np.arange(*borders[PARTS.index(part) :][:2])
