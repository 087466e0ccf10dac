"""The predictor over a pipe: a JSON line in and a JSON line out for each slot."""

import json
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from freshbeam import limits
from freshbeam.conventions import PathLike
from freshbeam.errors import UserError
from freshbeam.models.model import Model
from freshbeam.runtime.choice import Choice
from freshbeam.runtime.predictor import ALONE, Predictor
from freshbeam.runtime.service import check_state_file
from freshbeam.runtime.station import Station

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
POWER_KEYS = ("measured", "measured_db")
LONGEST_NAME = 200


def resumed(model: Model, state: Path) -> Model:
    """The saved state, if there is one of this model; else the model."""
    check_state_file(state, [])
    if not state.exists() or not state.stat().st_size:
        return model
    saved = Model.load(state)
    if (saved.record, saved.settings, saved.spec.codebook) != (
        model.record,
        model.settings,
        model.spec.codebook,
    ):
        raise UserError(f"{state} is the state of another model. Give another --state.")
    return saved


class Saver:
    """Saves the predictor at intervals, and when the pipe ends or is told to."""

    def __init__(self, predictor: Predictor, path: PathLike, seconds: float) -> None:
        if not seconds >= 0:
            raise UserError(f"--save-every is {seconds}. Give seconds, from 0.")
        self.predictor, self.path, self.seconds = predictor, path, seconds
        self.saved = time.monotonic()

    def save(self) -> None:
        self.predictor.save(self.path)
        self.saved = time.monotonic()

    @property
    def due(self) -> bool:
        return time.monotonic() - self.saved >= self.seconds


class Stop(BaseException):
    """A signal asked the pipe to end."""


class _Signals:
    """Ends the pipe on SIGTERM or Ctrl-C, but never in the middle of a slot."""

    def __init__(self) -> None:
        self.busy = self.stopped = False

    def __call__(self, *_: Any) -> None:
        self.stopped = True
        if not self.busy:
            self.busy = True
            raise Stop

    @contextmanager
    def handled(self) -> Iterator["_Signals"]:
        before = {number: signal.signal(number, self) for number in (signal.SIGTERM, signal.SIGINT)}
        try:
            yield self
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)


def serve(
    predictor: Predictor, source: BinaryIO, sink: BinaryIO, saver: Saver | None = None
) -> None:
    """Answer every line until the input ends."""
    plans = "budget" in predictor.station.service.arguments  # then it says when to sense next
    with _Signals().handled() as signals:
        try:
            for line in _lines(source):
                signals.busy = True
                sink.write(_encode(_answer(predictor, line, plans)).encode() + b"\n")
                sink.flush()
                if saver and saver.due:
                    saver.save()
                signals.busy = False
                if signals.stopped:
                    break
        except Stop:
            pass
        finally:
            signals.busy = True
            predictor.close()
            if saver:
                saver.save()


def _lines(source: BinaryIO) -> Iterator[bytes | None]:
    """Each line; None for one past the limit, which is skipped without being held."""
    while line := source.readline(limits.LINE_BYTES + 1):
        fits = len(line) <= limits.LINE_BYTES
        while not fits and line and not line.endswith(b"\n"):
            line = source.readline(limits.LINE_BYTES)
        yield line if fits else None


def _parse(line: bytes | None) -> tuple[dict[str, Any], list[str]]:
    if line is None:
        return {}, [f"the line is over the limit of {limits.LINE_BYTES:,} bytes"]
    try:
        request = json.loads(line)
    except (ValueError, RecursionError):
        return {}, ["the line is not JSON; send {} for a slot in which nothing arrived"]
    return (request, []) if isinstance(request, dict) else ({}, ["the line is not a JSON object"])


def _answer(predictor: Predictor, line: bytes | None, plans: bool) -> dict[str, Any]:
    request, errors = _parse(line)
    name = request.pop("track", None)
    if not isinstance(name, str | int | None) or len(str(name)) > LONGEST_NAME:
        # Whose observation this is cannot be told, so it goes to nobody.
        name, request, errors = None, {}, ["track is not a short name or a whole number"]
    station = (predictor if name is None else predictor.track(name)).station
    many = "users" in request or (None not in station.present and bool(station.present))
    users = _users(request.pop("users", None), station, errors) if many else ALONE
    served = _take_powers(station, request, many, errors)  # of the slot before
    new_pass, ahead = request.pop("new_pass", None), request.pop("ahead", None)
    if new_pass not in (True, False, None):
        errors.append("new_pass: not true or false")
    for user in users if new_pass is True else ():
        station.leave(user)
    choices = station.step(users, **request)
    answers = {user: _describe(station, choice, plans) for user, choice in choices.items()}
    try:
        for user, later in {}.items() if ahead is None else station.forecast(ahead, users).items():
            answers[user]["ahead"] = {"slots": ahead, **_beams(station, later)}
    except UserError as error:
        errors.append(f"ahead: {error}")
    for user, choice in choices.items():
        errors += [f"{f'{user}: ' * many}{what}: {why}" for what, why in choice.rejected.items()]
    for user, beam in served.items():
        answers.setdefault(user, {})["served"] = beam
    answer = {"users": answers} if many else answers[None]
    if many and plans:
        answer |= {"sense_next": station.sense_next, "sense": station.sense}
    return (
        answer
        | ({"error": "; ".join(errors)} if errors else {})
        | ({} if name is None else {"track": name})
    )


def _users(given: Any, station: Station, errors: list[str]) -> dict[Any, Any]:
    """A line that names none, or cannot be read, is a slot of those who are present."""
    if (
        isinstance(given, dict)
        and len(given) <= limits.TRACKS
        and all(len(n) <= LONGEST_NAME and isinstance(own, dict | None) for n, own in given.items())
    ):
        return given
    if given is not None:
        errors.append('users: not observations by name, as in {"a": {"gps": [45.0, 7.0]}, "b": {}}')
    return dict.fromkeys(user for user in station.present if user is not None)


def _take_powers(
    station: Station, request: dict[str, Any], many: bool, errors: list[str]
) -> dict[Any, int]:
    served, age = {}, request.pop("measured_age", None) or 0
    for key in POWER_KEYS:
        if (given := request.pop(key, None)) is None:
            continue
        for user, powers in given.items() if many and isinstance(given, dict) else [(None, given)]:
            try:
                by_id = {int(beam): power for beam, power in powers.items()}
                linear, db = (by_id, None) if key == "measured" else (None, by_id)
                served[user] = station.measured_for(user, linear, db, age)
            except UserError as error:
                errors.append(f"{key}: {error}")
            except (AttributeError, ValueError, OverflowError):
                errors.append(f'{key}: not powers by beam, as in {{"17": 0.31}}')
    return served


def _beams(station: Station, choice: Choice) -> dict[str, Any]:
    chances = [round(chance, 6) for chance in choice.probabilities]
    ids = {"codebook_beams": choice.codebook_beams} if station.spec.codebook.reduced else {}
    return {"beams": choice.beams, "probabilities": chances, **ids}


def _describe(station: Station, choice: Choice, plans: bool) -> dict[str, Any]:
    age, options = choice.age, station.loop.options
    answer = _beams(station, choice) | {
        "age": int(age) if age is not None and age % 1 == 0 else age
    }
    if len(choice.ages) > 1:
        answer["ages"] = choice.ages
    if plans:
        answer |= {"sense_next": choice.sense_next, "sense": choice.sense}
    if options.probes or options.search or options.link:
        answer |= {"probe": choice.probe, "lost": choice.lost}
    if station.estimator.hears:
        answer["stale"] = choice.stale
    optional = {
        "stale_reason": choice.stale_reason,
        "vehicle": choice.vehicle,
        "rejected": choice.rejected,
    }
    return answer | {key: value for key, value in optional.items() if value}
