"""Writing a simulated scene: as a DeepSense download, or as a testbed's own CSV."""

import csv
import shutil
import uuid
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from scipy.io import savemat

from freshbeam import progress
from freshbeam.conventions import PathLike, to_number
from freshbeam.errors import UserError
from freshbeam.simulation import ranging
from freshbeam.simulation.scenes import STATION, Scene, make_scene

FOOT = 0.3048  # metres
# Each scene's sensors: those written by default, and those written on request.
SCENE_SENSORS = {
    "street": (("camera", "gps", "box"), ("lidar", "radar")),
    "drone": (("gps",), ()),
    "indoor": (("position",), ()),
}
# What has a file in each slot: DeepSense's column, a plain CSV's, and the path.
FILES = {
    "camera": ("unit1_rgb", "image", "./unit1/camera_data/image_{}.jpg"),
    "power": ("unit1_pwr_60ghz", "", "./unit1/mmWave_data/mmWave_power_{}.txt"),
    "station": ("unit1_loc", "", "./unit1/GPS_data/gps_location.txt"),
    "gps": ("unit2_loc", "", "./unit2/GPS_data/gps_location_{}.txt"),
    "height": ("unit2_height", "", "./unit2/height/height_{}.txt"),
    "box": ("unit1_bbox", "box", "./resources/annotations/bbox/image_{}.txt"),
    "lidar": ("unit1_lidar", "lidar", "./unit1/lidar_data/lidar_data_{}.mat"),
    "radar": ("unit1_radar", "radar", "./unit1/radar_data/radar_data_{}.mat"),
}

Columns = dict[str, Iterable[object]]


def simulate(
    out: PathLike,
    slots: int = 2000,
    seed: int = 0,
    *,
    scene: str = "street",
    users: int = 1,
    traffic: int = 0,
    sensors: str | Sequence[str] | None = None,
) -> Path:
    """Write a simulated recording into a new folder.

    Args:
        scene: `street`; `drone`, which flies freely before a linear array; or `indoor`, a walker
            under an 8×8 array.
        users: About how many are on the street at once. Several each make one pass.
        traffic: About how many more cars are there, which look like a user's. The box files then
            list every vehicle.
        sensors: Whose files to write. The street has `camera`, `gps` and `box`, and on request
            `lidar` and `radar` (1 MB a slot); the drone has `gps`, and the walker `position`.
    """
    out = Path(out).absolute()
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise UserError(f"{out} is not empty. Give a new folder.")
    made = make_scene(scene, slots, seed, users=users, traffic=traffic)
    chosen = _choose(scene, sensors)
    partial = out.with_name(f".{uuid.uuid4().hex}")
    try:
        partial.mkdir(parents=True)
        write = _write_plain if users > 1 or scene == "indoor" else _write_deepsense
        columns = write(partial, made, chosen, seed)
        with (partial / "simulated.csv").open("w", newline="") as file:
            csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
        out.mkdir(exist_ok=True)
        for path in sorted(partial.iterdir(), key=Path.is_file):  # the index last
            path.rename(out / path.name)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    return out


def _choose(scene: str, sensors: str | Sequence[str] | None) -> set[str]:
    usual, more = SCENE_SENSORS[scene]
    if sensors is None:
        return set(usual)
    chosen = {
        name.strip() for name in (sensors.split(",") if isinstance(sensors, str) else sensors)
    }
    if not chosen or not chosen <= {*usual, *more}:
        known = ", ".join((*usual, *more))
        raise UserError(f"The scene {scene} has the sensors {known}. Name one or more of those.")
    return chosen


def _write_deepsense(folder: Path, scene: Scene, sensors: set[str], seed: int) -> Columns:
    wanted = {"power", "station", *sensors, *([] if scene.heights is None else ["height"])}
    paths = _write_files(folder, scene, [kind for kind in FILES if kind in wanted], seed)
    return {
        "index": to_number(scene.slots),
        **{FILES[kind][0]: names for kind, names in paths.items()},
        "unit1_beam_index": to_number(scene.power.argmax(1)),
        "seq_index": scene.passes,
        "time_stamp[UTC]": map(_stamp, scene.seconds.tolist()),
    }


def _write_plain(folder: Path, scene: Scene, sensors: set[str], seed: int) -> Columns:
    columns: Columns = {"time": scene.seconds.round(3)}
    if scene.traffic:
        columns["user"] = scene.users
    kinds = [kind for kind in FILES if kind in sensors and FILES[kind][1]]
    for kind, names in _write_files(folder, scene, kinds, seed).items():
        columns[FILES[kind][1]] = names
    if "gps" in sensors and scene.fixes is not None:
        columns["lat"], columns["lon"] = scene.fixes.round(9).T
    if scene.positions is not None:
        columns["x"], columns["y"] = scene.positions.round(4).T
    columns["pass"] = scene.passes
    for beam, powers in enumerate(scene.power.T):
        columns[f"power_{to_number(beam)}"] = map("{:.6g}".format, powers.tolist())
    return columns


def _write_files(folder: Path, scene: Scene, kinds: list[str], seed: int) -> dict[str, list[str]]:
    """Write each slot's files, and return each row's path for each kind."""
    patterns = {kind: FILES[kind][2] for kind in kinds}
    for pattern in patterns.values():
        (folder / pattern).parent.mkdir(parents=True, exist_ok=True)
    if "station" in kinds:
        np.savetxt(folder / patterns["station"], STATION)

    def write_slot(slot: int) -> None:
        for kind, pattern in patterns.items():
            _write_file(folder / pattern.format(slot), kind, scene, slot, seed)

    slots = np.unique(scene.slots).tolist()
    with ThreadPoolExecutor() as pool, progress.bar("Simulating", len(slots)) as advance:
        for _ in pool.map(write_slot, slots):
            advance("")
    return {kind: list(map(each.format, scene.slots.tolist())) for kind, each in patterns.items()}


def _write_file(path: Path, kind: str, scene: Scene, slot: int, seed: int) -> None:
    if kind == "camera":
        scene.frame(slot).save(path, quality=90)
    elif kind == "power":
        path.write_text("".join(f"{value:.8e}\n" for value in scene.power[slot].tolist()))
    elif kind == "gps" and scene.fixes is not None:
        path.write_text("{:.9f}\n{:.9f}\n".format(*scene.fixes[slot]))
    elif kind == "height" and scene.heights is not None:
        path.write_text(f"{scene.heights[slot] / FOOT:.2f}\n")
    elif kind == "box":
        line = "0 {:.6f} {:.6f} {:.6f} {:.6f}\n"
        path.write_text("".join(line.format(*box) for box in scene.boxes[slot]))
    elif kind in ("lidar", "radar") and scene.traffic:
        see = ranging.scan if kind == "lidar" else ranging.cube
        # Seeded by the slot, since threads write slots in any order.
        savemat(path, {"data": see(scene.traffic.at(slot), np.random.default_rng([seed, 1, slot]))})


def _stamp(seconds: float) -> str:
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    return f"['{whole // 3600 % 24:02}-{whole // 60 % 60:02}-{whole % 60:02}-{milliseconds:03}']"
