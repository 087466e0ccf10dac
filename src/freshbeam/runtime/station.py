"""A base station in service: many users, and one budget for the sensors that see them all."""

import logging
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from freshbeam.conventions import PathLike
from freshbeam.core.estimator import Measurement
from freshbeam.errors import Rejected, UserError
from freshbeam.models.model import Model
from freshbeam.runtime.choice import Choice
from freshbeam.runtime.clock import Clock, checked_age, number
from freshbeam.runtime.readings import read_levels
from freshbeam.runtime.service import Service
from freshbeam.sensing.loop import Loop
from freshbeam.sensing.sensors import Camera
from freshbeam.sensing.track import Track

log = logging.getLogger(__name__)

AWAY_SECONDS = 2.0  # a user who is not named for so long has left
TIMING = ("age", "captured", "new_pass")
FIRST = np.arange(1)


class Station:
    """Call `step` once in every slot, from one thread at a time.

    `model` is a model, an export or a saved state. With a `budget`, each choice says what to sense
    in the next slot; with `probes`, which beams to measure, at most `max_probes` in one slot. With
    `link`, the top-ranked beam is measured anyway and is no probe. With `learn`, the model goes on
    learning. `slot_seconds` is the length of your slots, and `log` a CSV to record them in.
    """

    def __init__(
        self,
        model: PathLike | Model | Service,
        budget: Any = None,
        policy: str | None = None,
        probes: float | None = None,
        *,
        link: bool | None = None,
        max_probes: int | None = None,
        learn: bool | None = None,
        search: str | None = None,
        seed: int | None = None,
        slot_seconds: float | None = None,
        threads: int = 1,
        log: PathLike | None = None,
    ) -> None:
        given = {"budget": budget, "policy": policy, "probes": probes, "link": link, "seed": seed}
        given |= {"max_probes": max_probes, "learn": learn, "search": search}
        given["slot_seconds"] = slot_seconds
        self.service = service = (
            model if isinstance(model, Service) else Service(model, given, threads, log)
        )
        self.spec, self.estimator, self.log = service.spec, service.estimator, service.log
        self.name: Hashable = None  # of its track, if a predictor made it for one
        self.clock = Clock(service.slot_seconds)
        self.loop = Loop(
            self.estimator,
            self.spec,
            service.budget,
            service.options,
            service.slot,
            service.next_number,
        )
        self.present: dict[Hashable, Track] = {}  # the users whose pass is under way
        self._warned = False
        if not isinstance(model, Service) and None in service.saved:
            self.resume(service.saved.pop(None))

    @property
    def sense(self) -> list[str]:
        """Which of the sensors that see the street to ask in the coming slot."""
        return self.loop.sense

    @property
    def sense_next(self) -> bool:
        return bool(self.loop.sense)

    def step(
        self,
        users: Mapping[Any, Mapping[str, Any] | None],
        /,
        *,
        age: Any = None,
        captured: Any = None,
        time: Any = None,
        **street: Any,
    ) -> dict[Any, Choice]:
        """One slot. `users` has each present user's own observations, and `street` the others.

        A user's entry may also have `age` or `captured` for those, and `new_pass`. A late
        observation has its `age` in slots, or was `captured` at a time in seconds on the clock that
        now shows `time`; both may be dictionaries by sensor. What cannot be used is named in the
        choices' `rejected`.
        """
        try:
            timings = {
                user: (own.get("age"), own.get("captured")) for user, own in users.items() if own
            }
        except (AttributeError, ValueError):
            raise UserError(
                'Give each user\'s observations, as in {"a": {"gps": fix}, "b": {}}.'
            ) from None
        common = {}
        try:
            self.clock.tick(time)
        except Rejected as reason:
            common["time"] = str(reason)
        tracks = self._advance(users)
        rejected = {track: dict(common) for track in tracks.values()}
        for user, timing in timings.items():
            for name, observation in (users[user] or {}).items():
                if name not in TIMING:
                    self._observe([tracks[user]], name, observation, (*timing, time), rejected)
        for name, observation in street.items():
            sensor = self.spec.sensors.get(name)
            if sensor and not sensor.sees_street and len(users) > 1 and observation is not None:
                for its in rejected.values():
                    its[name] = "is one user's own, so give it in that user's entry"
            else:
                self._observe([*rejected], name, observation, (age, captured, time), rejected)
        self.loop.plan([*rejected])
        return {user: self._choice(track, rejected[track]) for user, track in tracks.items()}

    def _advance(self, users: Mapping[Any, Any]) -> dict[Any, Track]:
        now = self.clock.now * self.loop.slot
        for user in [user for user in self.present if user not in users]:
            if now - self.present[user].now > AWAY_SECONDS:
                self.leave(user)
        tracks = {}
        for user, own in users.items():
            if own and own.get("new_pass"):
                self.leave(user)
            tracks[user] = self.present[user] = track = self.loop.track(user)
            track.advance(now)
            if self.log:
                name = next(
                    (each for each in (user, self.name) if each is not None), f"user {track.number}"
                )
                self.log.slot(track, name, track.passes, self._log_time(now))
        return tracks

    def _log_time(self, seconds: float) -> float:
        return (self.clock.origin or 0) + seconds / self.loop.slot * (
            self.clock.slot_seconds or self.loop.slot
        )

    def leave(self, user: Hashable) -> None:
        """The user's pass has ended. If they come back, another begins."""
        if track := self.present.pop(user, None):
            track.new_pass()
            if self.log:
                self.log.flush(track)

    def _observe(
        self,
        tracks: list[Track],
        name: str,
        observation: Any,
        timing: tuple[Any, Any, Any],
        rejected: dict[Track, dict[str, str]],
    ) -> None:
        if observation is None or not tracks:
            return
        try:
            if (sensor := self.spec.sensors.get(name)) is None:
                raise Rejected(
                    f"not a sensor of this model, which has {', '.join(self.spec.sensors)}"
                )
            age, mark = self.clock.age(name, *timing), None
            seconds = (self.clock.now - (age or 0)) * self.loop.slot
            receiver = None if age else tracks[0].receivers.get(name)
            if receiver and not receiver.is_news(sensor.check(observation), seconds):
                raise Rejected("held: the same fix as before")
            pictured = isinstance(sensor, Camera) or not self.estimator.tracks
            value = sensor.prepare(observation) if pictured else sensor.sightings(observation)
            if self.log:
                cells = self.log.sensor_cells(name, observation)
                for track in tracks:
                    self.log.add(track, self._log_time(seconds), cells)
            if pictured:
                mark, (value,) = sensor.mark(value), self.estimator.encode(name, value[None], FIRST)
            reasons = self.loop.show(tracks, Measurement(name, seconds, value), mark)
        except Rejected as reason:
            reasons = dict.fromkeys(tracks, str(reason))
        for track, why in reasons.items():
            rejected[track][name] = why

    def _choice(self, track: Track, rejected: dict[str, str]) -> Choice:
        choice = Choice.of(track, track.belief, track.read())
        choice.sense, choice.rejected = self.loop.asked(track), rejected
        if track.probe:
            choice.probe = self.spec.codebook.ids.take(track.probe).tolist()
        if track.vehicles:
            choice.vehicle = next(iter(track.vehicles.values()))
        if track.unused:
            rejected["measured"], track.unused = track.unused, None
        return choice

    def _track(self, user: Hashable) -> Track:
        if (track := self.present.get(user)) is None:
            who = "No pass is under way" if user is None else f"The user {user!r} is not present"
            raise UserError(f"{who}. Call step first.")
        return track

    def measured(self, powers: Any = None, *, db: Any = None, age: float = 0) -> dict[Any, int]:
        """Take each user's linear `powers`, or `db`, by the radio's ids; return the beams to serve.

        Powers that were measured `age` slots ago correct the belief, and the top beam is served.
        """
        given = db if powers is None else powers
        if (powers is None) == (db is None) or not isinstance(given, dict | Mapping):
            raise UserError(
                'Give powers by user and beam, as in {"a": {33: 0.31}}, or the same as db=.'
            )
        linear = powers is not None
        # All are checked before any is used.
        reports = {
            user: self._checked(user, its if linear else None, None if linear else its, age)
            for user, its in given.items()
        }
        return {user: self._hear(*report) for user, report in reports.items()}

    def measured_for(self, user: Hashable, powers: Any, db: Any, age: float) -> int:
        return self._hear(*self._checked(user, powers, db, age))

    def _checked(self, user: Hashable, powers: Any, db: Any, age: Any) -> tuple[Any, ...]:
        levels, failed = read_levels(self.spec.codebook, powers, db)
        try:
            captured = (self.clock.now - checked_age(number(age, "age"))) * self.loop.slot
        except Rejected:
            raise UserError(f"age is {age!r}. Give the slots since the measurement.") from None
        return self._track(user), levels, failed, captured

    def _hear(
        self, track: Track, levels: dict[int, float], failed: list[int], captured: float
    ) -> int:
        if failed:
            self._report(track, f"no finite power above 0 on beam {', '.join(map(str, failed))}")
        try:
            if levels:
                track.measured([*levels], np.array([*levels.values()]), min(captured, track.now))
                if self.log:
                    self.log.add(track, self._log_time(captured), self.log.power_cells(levels))
                told = track.search or self.loop.options.link  # then it has warned already
                if not self.estimator.hears and (captured < track.now or not told):
                    raise Rejected(
                        "this model takes no feedback, so they only choose their slot's beam"
                    )
        except Rejected as reason:
            self._report(track, str(reason))
        return int(self.spec.codebook.ids[track.served])

    def _report(self, track: Track, why: str) -> None:
        """Say why powers were not used: in the next choice, and the first time as a warning."""
        track.unused = why
        if not self._warned:
            self._warned = True
            log.warning("Measured powers were not used (%s). `rejected` tells of any more.", why)

    def forecast(self, slots: float, users: Any = None) -> dict[Any, Choice]:
        """Each present user's choice for so many slots on. It changes nothing."""
        try:
            slots = checked_age(number(slots, "slots"))
        except Rejected:
            raise UserError(f"slots is {slots!r}. Give how many to look ahead, from 0.") from None
        choices = {}
        for user in self.present if users is None else users:
            track = self._track(user)
            belief = track.forecast(slots + self.clock.now - track.now / self.loop.slot)
            choices[user] = Choice.of(track, belief, self.estimator.read([belief])[0], slots)
        return choices

    def save(self, path: PathLike) -> None:
        """Write all that `Station(path)` needs to go on. It replaces only an earlier state."""
        self.service.save(path, {None: self.snapshot()})

    def snapshot(self) -> dict[str, Any]:
        return {"clock": vars(self.clock), "loop": self.loop.snapshot()}

    def resume(self, snapshot: dict[str, Any]) -> None:
        vars(self.clock).update(snapshot["clock"])
        self.loop.resume(snapshot["loop"], self.service.rescheduled)
        self.present = {user: track for user, track in self.loop.tracks.items() if track.attached}

    def close(self) -> None:
        """Finish the log, as also happens when the program ends."""
        if self.log:
            self.log.close()
