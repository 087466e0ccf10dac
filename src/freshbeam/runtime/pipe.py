"""The predictor over a pipe: a JSON line in and a JSON line out for each slot."""

import json
from collections.abc import Iterator
from typing import Any, BinaryIO

from freshbeam import limits
from freshbeam.errors import UserError
from freshbeam.runtime.predictor import Predictor

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def serve(predictor: Predictor, source: BinaryIO, sink: BinaryIO, plans: bool) -> None:
    """Answer every line until the input ends. With `plans`, say when to sense next."""
    tracks: dict[str | int | None, Predictor] = {}
    for line in _lines(source):
        request, errors = _parse(line)
        name = request.pop("track", None)
        if not isinstance(name, str | int | None) or len(str(name)) > 200:
            # Whose observation this is cannot be told, so it goes to nobody.
            name, request, errors = None, {}, ["track is not a short name or a whole number"]
        track = tracks.pop(name, None) or predictor.track()
        tracks[name] = track  # at the end, so that the first is the longest unused
        if len(tracks) > limits.TRACKS:
            del tracks[next(iter(tracks))]
        answer = _answer(track, request, errors, plans)
        if name is not None:
            answer["track"] = name
        sink.write(_encode(answer).encode() + b"\n")
        sink.flush()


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


def _answer(track: Predictor, request: dict[str, Any], errors: list[str], plans: bool) -> dict:
    extra: dict[str, Any] = {}
    if (powers := request.pop("measured", None)) is not None:  # of the slot before
        try:
            extra["served"] = track.measured({int(b): float(p) for b, p in powers.items()})
        except UserError as error:
            errors.append(f"measured: {error}")
        except (AttributeError, TypeError, ValueError, OverflowError):
            errors.append('measured: not powers by beam, as in {"17": 0.31}')
    new_pass = request.pop("new_pass", None)
    if new_pass not in (True, False, None):
        errors.append("new_pass: not true or false")
    elif new_pass:
        track.reset()
    choice = track.step(**request)
    age = choice.age
    answer = {
        "beams": choice.beams,
        "probabilities": [round(chance, 6) for chance in choice.probabilities],
        "age": int(age) if age is not None and age.is_integer() else age,
    }
    if track.spec.codebook.reduced or choice.codebook_beams != choice.beams:
        answer["codebook_beams"] = choice.codebook_beams
    if len(choice.ages) > 1:
        answer["ages"] = choice.ages
    if plans:
        answer |= {"sense_next": choice.sense_next, "sense": choice.sense}
    if track.loop.search:
        answer |= {"probe": choice.probe, "lost": choice.lost}
    if choice.rejected:
        answer["rejected"] = choice.rejected
        errors += [f"{name}: {reason}" for name, reason in choice.rejected.items()]
    if errors:
        answer["error"] = "; ".join(errors)
    return answer | extra
