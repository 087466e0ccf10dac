"""Results as text for people, or JSON for programs."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

from freshbeam import display
from freshbeam.core.codebook import spell_ids
from freshbeam.evaluation.results import METRICS, Results


def table(rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> None:
    print(display.text_table(display.cells(rows, columns)))


def as_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def results(entries: Results, by_age: bool = False) -> None:
    print(display.text_table(entries.cells()))
    for entry in entries:
        if entry.get("missed") or entry["unscored"]:
            print(
                f"At budget {entry['budget']}: {entry.get('missed', 0)} sensed slots gave nothing "
                f"usable; {entry['unscored']} slots have no label or power, and are not scored."
            )
        if by_age:
            print(f"\nBy age, at budget {entry['budget']}:")
            table(entry["by_age"], ("age", "slots", *METRICS))


def _columns(readings: dict[str, str]) -> list[str]:
    """How the columns were read, with those of all the beams on one line."""
    lines = []
    read = [(name, how) for name, how in readings.items() if how != "ignored"]
    for how, run in groupby(read, lambda each: re.sub(r"of beam \d+", "of each beam", each[1])):
        names = [name for name, _ in run]
        shown = f"{names[0]} to {names[-1]}" if len(names) > 3 else ", ".join(names)
        lines.append(f"  {shown}: {how}")
    return ["Columns:", *lines] if lines else []


def summary(found: dict[str, Any]) -> None:
    sensors = ", ".join(f"{name} ({count} slots)" for name, count in found["observations"].items())
    split = ", ".join(f"{count} {part}" for part, count in found["split"].items())
    uncovered = found["uncovered"]
    lines = [
        "{name}: {slots} slots, {passes} passes, {beams} beams".format_map(found)
        + f", {found['users']} users" * (found["users"] > 1),
        f"Beam ids: {spell_ids(found['beam_ids']) or 'none'}",
        f"Sensors: {sensors or 'none'}",
        f"Labelled slots: {found['labelled']}, {'with' if found['powers'] else 'without'} powers",
        f"Slot length: {found['slot_seconds'] or 'unknown'}" + " s" * bool(found["slot_seconds"]),
        f"Split: {split or 'none'}",
    ]
    if uncovered.get("beams"):
        beams = ", ".join(map(str, uncovered["beams"][:20]))
        lines.append(
            f"Never best in training: beams {beams} ({uncovered['beam_slots']} test slots)"
        )
    if uncovered.get("position_slots"):
        lines.append(
            f"Over 3 m from any training position: {uncovered['position_slots']} test slots"
        )
    lines += _columns(found["columns"])
    if found["ignored"]:
        lines.append(f"Ignored: {', '.join(found['ignored'])}. --columns gives them a meaning.")
    fine = "The columns that were read are sound." if found["ignored"] else "No problems found."
    lines.append("Problems:" if found["problems"] else fine)
    for problem in found["problems"]:
        lines.append(f"  {problem['kind']}: {problem['count']}")
        lines += [f"    {example}" for example in problem["examples"]]
    print("\n".join(map(display.plain, lines)))
