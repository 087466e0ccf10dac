"""A simulated recording in memory: `make_scene("drone", 2000)`."""

from dataclasses import dataclass, field

import numpy as np
from PIL import Image
from scipy.signal import lfilter

from freshbeam import limits
from freshbeam.conventions import FloatArray, IntArray
from freshbeam.errors import UserError, unknown
from freshbeam.sensing.sensors import METRES_PER_DEGREE
from freshbeam.simulation import camera, radio, roaming
from freshbeam.simulation.traffic import Traffic, X, Y, crowd, drive, with_lookalikes

SCENES = ("street", "drone", "indoor")
STATION = (45.0, 7.0)
DRONE_TURN = np.radians(25)  # from east to the array's axis, which a model must not be told
MOST_VEHICLES = 500
MISSED = 0.03  # the share of vehicles that get no box


@dataclass
class Scene:
    """A row for each user in each slot, in time order. With one user, rows are slots."""

    slots: IntArray  # from 0; rows of one slot share its frame and boxes
    seconds: FloatArray
    passes: IntArray  # from 1; no two users share a number
    users: IntArray  # from 1
    places: FloatArray  # (rows, 3): the truth, in metres from the base station
    power: FloatArray  # (rows, 64), linear
    fixes: FloatArray | None = None  # (rows, 2): latitude and longitude
    heights: FloatArray | None = None  # metres
    positions: FloatArray | None = None  # (rows, 2), in metres
    # For each slot, (vehicles, 4): centre and size in fractions of the frame, in random order.
    boxes: list[FloatArray] = field(default_factory=list)
    traffic: Traffic | None = None
    backdrop: Image.Image | None = None

    def frame(self, slot: int) -> Image.Image:
        """What the street's camera sees."""
        assert self.backdrop and self.traffic, "only the street has a camera"
        return camera.frame(self.backdrop, self.traffic, slot)


def make_scene(
    scene: str = "street", slots: int = 2000, seed: int = 0, *, users: int = 1, traffic: int = 0
) -> Scene:
    """The arrays that `simulate` writes for the same arguments, which it explains."""
    if scene not in SCENES:
        raise unknown("scene", scene, SCENES)
    if not 1 <= slots * max(users, 1) <= limits.ROWS or seed < 0:
        raise UserError(f"Give slots from 1 to {limits.ROWS:,} for all users, and a seed from 0.")
    if users < 1 or traffic < 0 or users + traffic > MOST_VEHICLES:
        raise UserError(f"Give users from 1 and traffic from 0, at most {MOST_VEHICLES} in all.")
    rng = np.random.default_rng(seed)
    if scene == "street":
        return _street(slots, users, traffic, rng)
    if users > 1 or traffic:
        raise UserError(f"Only the street has several users or traffic, not the scene {scene}.")
    return _drone(slots, rng) if scene == "drone" else _indoor(slots, rng)


def _street(slots: int, users: int, others: int, rng: np.random.Generator) -> Scene:
    backdrop = camera.street(rng)
    traffic = drive(slots, rng) if users == 1 else crowd(slots, users, others, rng)
    if users == 1 and others:  # drawn apart, so that the user drives as on the quiet street
        traffic = with_lookalikes(traffic, others, rng.spawn(1)[0])
    names = traffic.passes if users > 1 else np.ones(slots, int)
    places = np.pad(traffic.user[:, [X, Y]], ((0, 0), (0, 1)))
    power = radio.powers(traffic, rng)
    fixes = _degrees(places[:, 1::-1] + _gps_errors(names, 2, rng))
    listed = traffic.vehicles if users > 1 or others else traffic.user[:, None]
    seconds = traffic.seconds[traffic.slots]
    scene = Scene(traffic.slots, seconds, traffic.passes, names, places, power, fixes)
    scene.boxes, scene.traffic, scene.backdrop = _boxes(listed, rng), traffic, backdrop
    return scene


def _drone(slots: int, rng: np.random.Generator) -> Scene:
    seconds, passes, places = roaming.roam(roaming.AIRSPACE, slots, rng)
    users, power = np.ones(slots, int), radio.drone_powers(places, rng)
    cos, sin = np.cos(DRONE_TURN), np.sin(DRONE_TURN)
    north_east_up = places @ np.array([[sin, cos, 0], [cos, -sin, 0], [0, 0, 1]])
    read = north_east_up + _gps_errors(users, 3, rng)
    fixes, heights = _degrees(read[:, :2]), read[:, 2]
    return Scene(np.arange(slots), seconds, passes, users, places, power, fixes, heights)


def _indoor(slots: int, rng: np.random.Generator) -> Scene:
    seconds, passes, places = roaming.roam(roaming.ROOM, slots, rng)
    users, power = np.ones(slots, int), radio.room_powers(places, rng)
    positions = places[:, :2] + rng.normal(0, 0.05, (slots, 2))
    return Scene(np.arange(slots), seconds, passes, users, places, power, positions=positions)


def _gps_errors(users: IntArray, axes: int, rng: np.random.Generator) -> FloatArray:
    """Each user's own slow drift of half a metre, and some jitter."""
    drift = np.empty((len(users), axes))
    # The filter runs through one user after another, so each starts at a typical offset.
    steps = rng.normal(size=drift.shape)
    drift[np.argsort(users, kind="stable")] = lfilter([0.05], [1, -0.995], steps, axis=0)
    return drift + rng.normal(0, 0.05, drift.shape)


def _degrees(north_east: FloatArray) -> FloatArray:
    return STATION + north_east / METRES_PER_DEGREE / [1, np.cos(np.radians(STATION[0]))]


def _boxes(vehicles: FloatArray, rng: np.random.Generator) -> list[FloatArray]:
    """What a detector reports of these vehicles, shaped (slots, most at once, 5)."""
    true = camera.detection(vehicles[..., X], vehicles[..., Y])
    boxes = true + rng.normal(0, 0.002, true.shape)
    chance = rng.random(true.shape[:2])
    chance[~(np.abs(true[..., 0] - 0.5) < 0.55)] = 0  # most of it is out of the picture
    return [
        found[order[luck[order] > MISSED]]
        for found, luck, order in zip(boxes, chance, chance.argsort(1), strict=True)
    ]
