"""The default model's figures in the docs.

    python benchmarks/accuracy.py DEEPSENSE [--on validation] [--only sites sensors ...]

DEEPSENSE has the scenario folders. Unless a table says otherwise, a figure is the mean power loss
in dB with 32 beams at a budget of 0.1, over three seeds of the filter. Each model is trained once.
"""

import argparse
import logging
from functools import cache
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

import freshbeam
from freshbeam.simulation.scenes import make_scene

SITES = (1, 3, 5, 6, 9)
SEEDS = (0, 1, 2)
LINK, PROBE = {"link": True}, {"link": True, "probes": 1}
CONDITIONS = {
    "sensor alone": {},
    "sensor alone, in every slot": {"budget": 1},
    "sensor alone, adaptive": {"policy": "adaptive"},
    "link, no sensor": {"budget": "off", **LINK},
    "link": LINK,
    "link, sensor in every slot": {"budget": 1, **LINK},
    "link, adaptive at 0.03": {"budget": 0.03, "policy": "adaptive", **LINK},
    "link, two slots late": {"report_delay": 2, **LINK},
    "link, 0.25 probes": {"probes": 0.25, **LINK},
    "link, one probe": PROBE,
    "link, one probe, 1 dB steps": {"report_step": 1, **PROBE},
    "link, one probe, three slots ahead": {"ahead": 3, **PROBE},
    "link, two probes": {"probes": 2, **LINK},
}
INDEPENDENT = ("sensor alone", "link", "link, one probe")


@cache
def scenario(folder, name):
    recording = freshbeam.load(Path(folder, f"scenario{name}"))
    return recording if recording.power is None else recording.with_beams(32)


def simulated(scene, slots, sensor, seed=0, **crowd):
    made = make_scene(scene, slots, seed, **crowd)
    return freshbeam.Recording.from_arrays(
        power=made.power if scene == "indoor" else made.power[:, ::2],
        time=made.seconds,
        passes=made.passes,
        users=made.users if crowd else None,
        **{sensor: [made.boxes[n] for n in made.slots] if sensor == "box" else made.positions},
    )


def score(model, recording, on, budget=0.1, **options):
    """Each metric's mean over the seeds."""
    runs = [
        freshbeam.evaluate(model, recording, budget, on=on, seed=s, **options)[0] for s in SEEDS
    ]
    return {k: np.mean([run[k] for run in runs]) for k, v in runs[0].items() if type(v) is float}


def loss(*arguments, **options):
    return score(*arguments, **options)["power_loss_db"]


def header(*names):
    print(f"\n| {' | '.join(map(str, names))} |\n" + "| --- " * len(names) + "|")


def row(name, values):
    cells = (v if isinstance(v, str) else f"{v:.{3 if v < 0.1 else 2}f}" for v in values)
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def site_row(name, values):
    row(name, [*values, np.mean(values)])


def sites(folder, on):
    recordings = [scenario(folder, number) for number in SITES]
    header("GPS", *(f"Scenario {number}" for number in SITES), "mean")
    for independent in (False, True):
        models = [
            freshbeam.train(r, sensor="gps", independent_passes=independent) for r in recordings
        ]
        for name in INDEPENDENT if independent else CONDITIONS:
            scores = [
                score(*pair, on, **CONDITIONS[name])
                for pair in zip(models, recordings, strict=True)
            ]
            name += ", independent passes" * independent
            site_row(name, [each["power_loss_db"] for each in scores])
            for key in ("top1", "set90_held", "set90_beams") if name in INDEPENDENT[:2] else ():
                site_row(f"  {key}", [each[key] for each in scores])


def _inputs(folder, on, inputs):
    header("input", "alone", "in every slot", "link", "link, one probe", "90% set", "independent")
    for name, sensor in inputs:
        recording = scenario(folder, name)
        model = freshbeam.train(recording, sensor=sensor)
        alone = score(model, recording, on)
        others = [loss(model, recording, on, **how) for how in ({"budget": 1}, LINK, PROBE)]
        apart = freshbeam.train(recording, sensor=sensor, independent_passes=True)
        likely = "{set90_held:.0%} in {set90_beams:.1f}".format_map(alone)
        row(
            f"{name}, {sensor}",
            [alone["power_loss_db"], *others, likely, loss(apart, recording, on)],
        )


def numbers(folder, on):
    _inputs(folder, on, [(5, "box"), (5, "box,gps"), ("5_traffic", "box"), (23, "gps")])


def frames(folder, on):
    _inputs(folder, on, [(name, "camera") for name in (5, "9_drawn", "5_traffic")])


def labels(folder, on):
    recording = scenario(folder, 41)
    header("Scenario 41", "top-1", "top-3", "DBA", "90% set held", "its size")
    for sensor in ("box", "camera"):
        result = score(freshbeam.train(recording, sensor=sensor), recording, on)
        row(sensor, [result[key] for key in ("top1", "top3", "dba", "set90_held", "set90_beams")])


def indoors(_, on):
    header("simulated room, every slot sensed", "tracker", "five nearest neighbours")
    for seed in SEEDS:
        room = simulated("indoor", 6000, "position", seed)
        places, known, rows = room.observations["position"], room.rows("train"), room.rows(on)
        levels = 10 * np.log10(room.power / room.power.max(1, keepdims=True))
        beams = levels[known][KDTree(places[known]).query(places[rows], 5)[1]].mean(1).argmax(1)
        row(f"room {seed}", [loss(freshbeam.train(room), room, on, 1), -levels[rows, beams].mean()])


def crowds(_, on):
    header("simulated street, boxes, link", "one user", "eight users")
    for seed in SEEDS:
        streets = (
            simulated("street", 4000, "box", seed),
            simulated("street", 1500, "box", seed, users=8),
        )
        row(f"street {seed}", [loss(freshbeam.train(s), s, on, **LINK) for s in streets])


if __name__ == "__main__":
    sections = {f.__name__: f for f in (sites, numbers, frames, labels, indoors, crowds)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("deepsense", type=Path)
    parser.add_argument("--on", default="test", choices=("test", "validation"))
    parser.add_argument("--only", nargs="+", choices=sections, default=sections)
    arguments = parser.parse_args()
    logging.getLogger("freshbeam").setLevel(logging.ERROR)
    for section in arguments.only:
        sections[section](arguments.deepsense, arguments.on)
