"""Writing a simulated recording in DeepSense's layout."""

import csv
import shutil
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from freshbeam import limits, progress
from freshbeam.conventions import FloatArray, PathLike, to_number
from freshbeam.errors import UserError
from freshbeam.sensing.sensors import METRES_PER_DEGREE
from freshbeam.simulation import camera, radio
from freshbeam.simulation.traffic import Traffic, drive

STATION = (45.0, 7.0)
FILES = {
    "unit1_rgb": "./unit1/camera_data/image_{}.jpg",
    "unit1_pwr_60ghz": "./unit1/mmWave_data/mmWave_power_{}.txt",
    "unit1_loc": "./unit1/GPS_data/gps_location.txt",
    "unit2_loc": "./unit2/GPS_data/gps_location_{}.txt",
    "unit1_bbox": "./resources/annotations/bbox/image_{}.txt",
}


def simulate(out: PathLike, slots: int = 2000, seed: int = 0) -> Path:
    """Write a scenario with frames, GPS, boxes and powers into a new folder."""
    out = Path(out).absolute()
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise UserError(f"{out} is not empty. Give a new folder.")
    if not 1 <= slots <= limits.ROWS or seed < 0:
        raise UserError(f"Give --slots from 1 to {limits.ROWS:,}, and a --seed from 0.")
    partial = out.with_name(f".{uuid.uuid4().hex}")
    try:
        _write(partial, slots, np.random.default_rng(seed))
        out.mkdir(exist_ok=True)
        for path in sorted(partial.iterdir(), key=Path.is_file):  # the index last
            path.rename(out / path.name)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    return out


def _fixes(traffic: Traffic, rng: np.random.Generator) -> FloatArray:
    """Latitude and longitude, with a slow drift of half a metre and some jitter."""
    shape = (len(traffic.user), 2)
    drift = lfilter([0.05], [1, -0.995], rng.normal(size=shape), axis=0)
    metres = traffic.user[:, 1::-1] + drift + rng.normal(0, 0.05, shape)
    return STATION + metres / METRES_PER_DEGREE / [1, np.cos(np.radians(STATION[0]))]


def _stamp(seconds: float) -> str:
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    return f"['{whole // 3600 % 24:02}-{whole // 60 % 60:02}-{whole % 60:02}-{milliseconds:03}']"


def _write(folder: Path, slots: int, rng: np.random.Generator) -> None:
    street, traffic = camera.street(rng), drive(slots, rng)
    power, fixes = radio.powers(traffic, rng), _fixes(traffic, rng)
    box_errors, detected = rng.normal(0, 0.002, (slots, 4)), rng.random(slots) > 0.03
    for pattern in FILES.values():
        (folder / pattern).parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(folder / FILES["unit1_loc"], STATION)

    def write_slot(slot: int) -> list:
        names = [pattern.format(slot) for pattern in FILES.values()]
        frame, powers, _, fix, box = (folder / name for name in names)
        camera.frame(street, traffic, slot).save(frame, quality=90)
        powers.write_text("".join(f"{value:.8e}\n" for value in power[slot].tolist()))
        fix.write_text("{:.9f}\n{:.9f}\n".format(*fixes[slot]))
        found = camera.detection(*traffic.user[slot, :2]) + box_errors[slot]
        box.write_text("0 {:.6f} {:.6f} {:.6f} {:.6f}\n".format(*found) if detected[slot] else "")
        label, stamp = to_number(int(power[slot].argmax())), _stamp(traffic.seconds[slot])
        return [to_number(slot), *names, label, traffic.passes[slot], stamp]

    with (
        (folder / "simulated.csv").open("w", newline="") as file,
        ThreadPoolExecutor() as pool,
        progress.bar("Simulating", slots) as advance,
    ):
        writer = csv.writer(file)
        writer.writerow(["index", *FILES, "unit1_beam_index", "seq_index", "time_stamp[UTC]"])
        for row in pool.map(write_slot, range(slots)):
            writer.writerow(row)
            advance("")
