"""Large inputs: a second load against the first, and the memory for long and wide logs."""

import commands
import numpy as np
from training import seconds

import freshbeam
from freshbeam.simulation.scenes import make_scene


def _log(path, slots, beams):
    """A simulated street as a testbed's CSV. More than 64 beams are interpolated."""
    if not path.exists():
        scene = make_scene("street", slots, seed=3)
        places = np.linspace(0, 63, beams)
        power = np.array([np.interp(places, np.arange(64), row) for row in scene.power])
        header = ["time", "pass", "lat", "lon", *(f"power_{beam + 1}" for beam in range(beams))]
        table = np.column_stack([scene.seconds, scene.passes, scene.fixes, power])
        formats = ["%.3f", "%d", "%.9f", "%.9f", *["%.6g"] * beams]
        np.savetxt(path, table, formats, ",", header=",".join(header), comments="")
    return path


def run(work, scratch):
    folder, log = work / "numbers-60000", _log(work / "60000.csv", 60_000, 64)
    if not folder.exists():
        freshbeam.simulate(folder, 60_000, seed=5, sensors="gps,box")
    for file in folder.rglob("*.txt"):  # so that the first load does not wait for the disk
        file.read_bytes()
    print("\n| 60,000 slots | first load | second load | ratio |\n" + "| --- " * 4 + "|")
    for name, data in (("a folder with three files a slot", folder), ("one CSV", log)):
        first, second = seconds(freshbeam.load, data), seconds(freshbeam.load, data)
        print(f"| {name} | {first:.1f} s | {second:.2f} s | {first / second:.1f}× |", flush=True)
    long, wide = _log(work / "long.csv", 200_000, 64), _log(work / "wide.csv", 3000, 1024)
    steps = {
        "loading a CSV of 200,000 rows and 64 beams": [
            "-c",
            f"import freshbeam; freshbeam.load({str(long)!r})",
        ],
        "fitting 1,024 beams on 3,000 rows": [
            "-m",
            "freshbeam",
            "train",
            wide,
            "--out",
            scratch / "w",
        ],
    }
    for name, arguments in steps.items():
        print("{}: {:.1f} s, {:.0f} MB".format(name, *commands.measure(*arguments)), flush=True)
