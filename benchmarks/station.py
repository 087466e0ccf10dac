"""A slot for 200 users on one detector's boxes, beside 200 tracks of release 0.1.0.

    python benchmarks/station.py [OLD]

OLD is the `src` folder of a checkout of 0.1.0. That has no Station, so there each user is given
their own box and two probes; here they get all boxes, the link and one probe. Both have one thread,
a simulated street and a budget of 0.1.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import freshbeam
from freshbeam import runtime

SLOTS = 100


def _slots(crowd):
    return [np.flatnonzero(crowd["slots"] == slot).tolist() for slot in np.unique(crowd["slots"])]


def _station(model, crowd):
    station, users, power = runtime.Station(model, 0.1, probes=1, link=True), *_lists(crowd)
    for rows in _slots(crowd):
        boxes = crowd["boxes"][rows] if station.sense_next else None
        choices = station.step({users[row]: None for row in rows}, box=boxes)
        station.measured(
            {
                user: {beam: power[row][beam - 1] for beam in (choice.beams[0], *choice.probe)}
                for row, (user, choice) in zip(rows, choices.items(), strict=True)
            }
        )
        yield len(rows)


def _tracks(model, crowd):
    first, tracks, (users, power) = runtime.Predictor(model, 0.1, probes=2), {}, _lists(crowd)
    for rows in _slots(crowd):
        for row in rows:
            track = tracks.get(users[row]) or tracks.setdefault(users[row], first.track())
            choice = track.step(box=crowd["boxes"][row] if track.sense_next else None)
            if choice.probe:
                track.measured({beam: power[row][beam - 1] for beam in choice.probe})
        yield len(rows)


def _lists(crowd):
    return crowd["users"].tolist(), crowd["power"].tolist()


def measure(folder):
    alone, crowd = (dict(np.load(folder / f"{name}.npz")) for name in ("alone", "crowd"))
    recording = freshbeam.Recording.from_arrays(
        power=alone["power"], box=alone["boxes"], passes=alone["passes"], time=alone["slots"] / 10
    )
    model = freshbeam.export(freshbeam.train(recording), folder / "model.onnx", True)
    slots = (_station if hasattr(runtime, "Station") else _tracks)(model, crowd)
    next(slots)
    began = time.thread_time()
    users = list(slots)
    each = (time.thread_time() - began) / sum(users)
    print(f"{freshbeam.__version__}: {200e3 * each:.0f} ms a slot for 200 users", end=" ")
    print(f"({1e6 * each:.0f} µs each, with {np.mean(users):.0f} at once)")


def main(old=None):
    from freshbeam.simulation import camera
    from freshbeam.simulation.scenes import make_scene

    with tempfile.TemporaryDirectory() as folder:
        for name, slots, users in (("alone", 3000, 1), ("crowd", SLOTS, 235)):
            made = make_scene("street", slots, 0, users=users)
            arrays = {"slots": made.slots, "users": made.users, "passes": made.passes}
            boxes = camera.detection(*made.places[:, :2].T).clip(-0.4, 1.4)
            boxes += np.random.default_rng(0).normal(0, 0.002, boxes.shape)
            np.savez(Path(folder, name), power=made.power[:, ::2], boxes=boxes, **arrays)
        for source in filter(None, (Path(freshbeam.__file__).parents[1], old)):
            environment = os.environ | {"PYTHONPATH": str(source), "OMP_NUM_THREADS": "1"}
            subprocess.run([sys.executable, __file__, "--in", folder], env=environment, check=True)


if __name__ == "__main__":
    measure(Path(sys.argv[2])) if sys.argv[1:2] == ["--in"] else main(*sys.argv[1:])
