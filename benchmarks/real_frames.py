"""How well does a model trained on Scenario 5's composite frames place the car in true ones?

    python benchmarks/real_frames.py SCENARIO5 EXTRAS MODEL...

EXTRAS has real_frames/ and scene/. The frames are model-labelled: the car is found against the
empty street, and gets the median beam measured at that place in the leftward passes.
"""

import io
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import uniform_filter1d

import freshbeam
from freshbeam.evaluation.replay import Conditions, replay
from freshbeam.sensing.budget import Budget

CHANGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "as taken": lambda frame: frame,
    "half the exposure": lambda frame: frame * 0.5,
    "1.6 times the exposure": lambda frame: frame * 1.6,
    "camera 8 pixels off": lambda frame: np.roll(frame, (6, 8), (0, 1)),
    "left half in shadow": lambda frame: frame * np.linspace(0.4, 1.3, 960).clip(0, 1)[:, None],
}


def label(frames: np.ndarray, extras: Path, recording: freshbeam.Recording) -> np.ndarray:
    x, y, width, height, heads_right = np.loadtxt(
        extras / "scene/track.csv", delimiter=",", skiprows=1
    ).T
    left = heads_right == 0
    middle, half, length = np.median([y[left] * 540, height[left] * 270, width[left] * 960], axis=1)
    street = np.asarray(Image.open(extras / "scene/background.png").convert("RGB"), float)
    lane = slice(int(middle - half), int(middle + half))
    changed = (np.abs(frames[:, lane] - street[lane]).sum(-1) > 45).mean(1)
    places = uniform_filter1d(changed, int(length), mode="constant").argmax(1) / 960
    nearest = np.abs(x[left] - places[:, None]).argsort(1)[:, :15]
    return np.median(recording.labels[left][nearest], axis=1)


def as_jpeg(frame: np.ndarray) -> bytes:
    file = io.BytesIO()
    Image.fromarray(frame.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=95)
    return file.getvalue()


def main(scenario: str, extras: str, *models: str) -> None:
    paths = sorted(Path(extras, "real_frames").glob("*.jpg"))
    frames = np.array([np.asarray(Image.open(path)) for path in paths], float)
    labels = label(frames, Path(extras), freshbeam.load(scenario).with_beams(32))
    rows = np.arange(len(frames))
    print(f"Share of {len(frames)} true frames within two beams of 32, for each model:")
    for name, change in CHANGES.items():
        camera = [as_jpeg(change(frame)) for frame in frames]
        shares = []
        for passes in (rows * 0, rows):  # as one drive, then each frame on its own
            recording = freshbeam.Recording.from_arrays(camera=camera, passes=passes)
            for model in map(freshbeam.Model.load, models):
                (outcome,) = replay(model, recording, [Budget.parse(1)], Conditions(), rows)
                shares.append(f"{(np.abs(outcome.served - labels) <= 2).mean():.2f}")
        count = len(models)
        print(f"{name:24} in order {' '.join(shares[:count])}   alone {' '.join(shares[count:])}")


if __name__ == "__main__":
    main(*sys.argv[1:])
