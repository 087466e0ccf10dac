"""How well does the detector, trained from beams alone, find vehicles whose places are known?

    python benchmarks/detector.py DEEPSENSE EXTRAS [--only NAME ...] [--encoder E] [--seed S]

DEEPSENSE has the scenario folders, and EXTRAS has real_frames/ and scene/. Each detector learns
from a recording's first half, and is judged on the slots from there to 65%. The known places
are for judging only.

    user, all   the share of users, and of all listed vehicles, with a candidate in their box
    first       the share of frames whose best candidate is the user
    extra       other candidates in a frame. Real recordings do not list every vehicle.
    x 50, x 90  percentiles of the error in % of the width, less each heading's median
    heading     the share of users whose heading has the right sign
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from real_frames import CHANGES, as_jpeg, label
from scipy.ndimage import median_filter
from scipy.optimize import linear_sum_assignment

import freshbeam
from freshbeam.models.detector import Detector
from freshbeam.sensing.sensors import Camera
from freshbeam.sensing.sensors.lidar import Lidar
from freshbeam.sensing.sensors.radar import Radar
from freshbeam.simulation import camera, ranging
from freshbeam.simulation.scenes import make_scene
from freshbeam.simulation.traffic import HEADING, X, Y
from freshbeam.training.detector import Footage, train_detector

CAMERA = Camera(size=(120, 67), coarse=True)
FOUND = 0.05  # the least score that counts

# A recording, and each row's boxes (x, y, width, height) with the user's first.
Case = tuple[Footage, list[np.ndarray]]


def footage_of(frames: np.ndarray, labels: np.ndarray, passes: np.ndarray, power) -> Footage:
    half, end = len(labels) // 2, int(0.65 * len(labels))
    return Footage(frames, np.arange(half), np.arange(half, end), labels, passes, power)


@cache
def recorded(folder: Path, extras: Path) -> Case:
    recording = freshbeam.load(folder)
    if recording.power is not None:
        recording = recording.with_beams(32)
    paths = recording.observations["camera"][: int(0.65 * len(recording))]
    frames = np.array([CAMERA.prepare(path) for path in paths])
    footage = footage_of(frames, recording.labels, recording.passes, recording.power)
    if folder.name == "scenario41":
        return footage, list(recording.observations["box"][:, None])
    if folder.name == "scenario9_drawn":  # always in the near lane
        places = np.loadtxt(extras / "scene/track9.csv", skiprows=1)
        return footage, [np.array([[x, 0.214, 0.1625, 0.0944]]) for x in places]
    users = np.loadtxt(extras / "scene/track.csv", delimiter=",", skiprows=1)[:, :4]
    if folder.name == "scenario5":
        return footage, list(users[:, None])
    truth = []
    for user, name in zip(users, recording.columns["unit1_bbox"], strict=True):
        boxes = np.array((folder / name).read_text().split(), float).reshape(-1, 6)[:, 1:5]
        truth.append(np.vstack([user, boxes[np.abs(boxes - user).max(1) > 0.02]]))
    return footage, truth


def toward_dusk(folder: Path, extras: Path) -> Case:
    """The light falls to a fifth and turns blue, and hard shadows creep across the street."""
    footage, truth = recorded(folder, extras)
    count, height, width, _ = footage.frames.shape
    hour, y, x, colour = np.ogrid[0 : 1 : count * 1j, 0 : 1 : height * 1j, 0 : 1 : width * 1j, :3]
    shade = 1 - 0.55 / (1 + np.exp(15 - 40 * np.sin(7 * (x + y) - 5 * hour)))
    light = (2.2 - 1.8 * hour) * (1 + hour * (0.35 * colour - 0.35)) * shade
    frames = 255 * (footage.frames / 255 * light).clip(0, 1) ** (0.7 + 0.5 * hour)
    return replace(footage, frames=frames.astype(np.uint8)), truth


def simulated(sensor: Camera, users: int = 1) -> Case:
    scene, rng = make_scene(slots=2000, seed=1, users=users), np.random.default_rng(0)
    used = scene.slots[: int(0.65 * len(scene.slots))]
    see = {
        "camera": scene.frame,
        "lidar": lambda slot: ranging.scan(scene.traffic.at(slot), rng),
        "radar": lambda slot: ranging.cube(scene.traffic.at(slot), rng),
    }[sensor.kind]
    frames = np.array([sensor.prepare(see(slot)) for slot in range(used[-1] + 1)])
    truth = []
    for slot, user in zip(used, scene.traffic.user, strict=False):
        cars = scene.traffic.at(slot)
        x, y = cars[np.abs(cars - user)[:, [X, Y, HEADING]].sum(1).argsort()].T[[X, Y]]
        if sensor.kind == "camera":
            truth.append(camera.detection(x, y))
        else:  # within 9° and a twentieth of the reach
            span, reach = (360, 40) if sensor.kind == "lidar" else (180, 50)
            place = np.degrees(np.arctan2(x, y)) / span + 0.5, 1 - np.hypot(x, y) / reach
            truth.append(np.column_stack(np.broadcast_arrays(*place, 18 / span, 0.1))[abs(x) < 19])
    power = scene.power[:, ::2]
    return footage_of(frames[used], power.argmax(1), scene.passes, power), truth


def detect(detector: Detector, frames: np.ndarray) -> np.ndarray:
    with torch.no_grad():
        return torch.cat([detector(each) for each in torch.from_numpy(frames).split(128)]).numpy()


def match(candidates: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """For each box, the candidate in it or −1. No candidate serves two boxes."""
    half = np.maximum(boxes[:, None, 2:] / 2, [0.015, 0.025])  # two pixels, for far cars
    distance = (np.abs(candidates[:, :2] - boxes[:, None, :2]) / half).max(-1)
    box, candidate = linear_sum_assignment(distance.clip(max=1.5))
    matched = np.full(len(boxes), -1)
    matched[box] = np.where(distance[box, candidate] < 1, candidate, -1)
    return matched


def judge(detector: Detector, footage: Footage, truth: list[np.ndarray]) -> list[float]:
    rows = footage.validation
    places, headings = np.array([truth[row][0, 0] for row in rows]), np.zeros(len(rows))
    for drive in (footage.passes[rows] == each for each in np.unique(footage.passes[rows])):
        headings[drive] = np.sign(median_filter(np.diff(places[drive], prepend=0), 21))
    users, every, extra, seen = [], [], [], []
    for row, heading, found in zip(
        rows, headings, detect(detector, footage.frames[rows]), strict=True
    ):
        candidates, boxes = found[found[:, 3] > FOUND], truth[row]
        matched, in_view = match(candidates, boxes), np.abs(boxes[:, 0] - 0.5) < 0.47
        every += list(matched[in_view] >= 0)
        extra.append(len(candidates) - (matched >= 0).sum())
        if in_view[0]:
            users.append(matched[0])
            if matched[0] >= 0 and heading:
                x, _, turned, _ = candidates[matched[0]]
                seen.append((100 * (x - boxes[0, 0]), heading, turned * heading > 0))
    error, heading, right = np.transpose(seen)
    for way in np.unique(heading):
        error[heading == way] -= np.median(error[heading == way])
    shares = np.array(users) >= 0, every, np.array(users) == 0, extra
    return [*map(np.mean, shares), *np.percentile(np.abs(error), [50, 90]), right.mean()]


def judge_real_frames(detector: Detector, folder: Path, extras: Path) -> None:
    """Read a beam from the best candidate's x, as the leftward training passes suggest."""
    footage, _ = recorded(folder, extras)
    known = detect(detector, footage.frames[footage.train])[:, 0]
    leftward = known[:, 2] < 0
    paths = sorted((extras / "real_frames").glob("*.jpg"))
    frames = np.array([np.asarray(Image.open(path)) for path in paths], float)
    labels = label(frames, extras, freshbeam.load(folder).with_beams(32))
    street = np.asarray(Image.open(extras / "scene/background.png").convert("RGB"), float)
    for name, change in CHANGES.items():
        shown = np.array([CAMERA.prepare(as_jpeg(change(each))) for each in (*frames, street)])
        found = detect(detector, shown)
        nearest = np.abs(known[leftward, 0] - found[:-1, :1, 0]).argsort(1)[:, :15]
        beams = np.median(footage.labels[footage.train][leftward][nearest], axis=1)
        right = (np.abs(beams - labels) <= 2) & (found[:-1, 0, 3] > FOUND)
        print(
            f"  true frames, {name:23} {right.mean():.2f} within two beams of the model's label;"
            f" the empty street scores {found[-1, 0, 3]:.2f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("deepsense", type=Path)
    parser.add_argument("extras", type=Path)
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--encoder", default="spot")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    root, extras = options.deepsense, options.extras
    scenarios = ("scenario5", "scenario5_traffic", "scenario9_drawn", "scenario41")
    cases: dict[str, Callable[[], Case]] = {
        **{name: partial(recorded, root / name, extras) for name in scenarios},
        "dusk": partial(toward_dusk, root / "scenario5_traffic", extras),
        "street": partial(simulated, CAMERA),
        "eight_users": partial(simulated, CAMERA, users=8),
        "lidar": partial(simulated, Lidar(size=(240, 32))),
        "radar": partial(simulated, Radar(size=(120, 32))),
    }
    columns = ("user", "all", "first", "extra", "x 50", "x 90", "heading", "CPU s")
    print(" " * 18 + "".join(f"{column:>8}" for column in columns))
    for name in options.only or cases:
        footage, truth = cases[name]()
        start = time.process_time()
        detector = train_detector([footage], options.encoder, seed=options.seed)
        seconds = time.process_time() - start
        figures = "".join(f"{each:8.2f}" for each in judge(detector, footage, truth))
        print(f"{name:18}{figures}{seconds:8.0f}", flush=True)
        if name == "scenario5":
            judge_real_frames(detector, root / name, extras)


if __name__ == "__main__":
    main()
