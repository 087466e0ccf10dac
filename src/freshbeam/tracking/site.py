"""What is learnt of one site. These are plain tuples, so that compiled code can read them.

A *place* is 2 or 3 numbers in the first sensor's own space, turned to lie along the traffic. Its
unit is a metre for GPS, and otherwise a twelfth of the site's spread, which is about the same.
"""

from collections.abc import Sequence
from typing import NamedTuple

from freshbeam.conventions import FloatArray, IntArray
from freshbeam.tracking.grid import Grid


class Motion(NamedTuple):
    """How users move. Route 0 is free motion; the others are the ways that passes take."""

    flow: FloatArray  # (routes, cells, axes + 1): the usual velocity, and passes ending per second
    visits: FloatArray  # (slots, 1 + 2 axes): a training slot's route, place and excess velocity
    succession: IntArray  # (routes, draws): visits that begin a pass after one on this route


class Starts(NamedTuple):
    """How passes begin."""

    visits: IntArray  # the first of each training pass
    variance: FloatArray  # (axes,) of the place, around one of those
    follows: FloatArray  # (routes + 1, routes): the chance of a route after another, or after none
    longest: float  # seconds that a training pass took
    succession: bool  # whether `follows` was learnt, or is the same after every route


class PowerMap(NamedTuple):
    """What the radio measures. A fade is the natural log of the signal against its usual power."""

    levels: FloatArray  # (beams, cells, 2): log of signal over noise floor; a reading's noise, dB²
    fade_variance: float
    fade_rate: float  # variance gained per second
    jump_rate: float  # sudden changes per second


class BeamMap(NamedTuple):
    """Which beam is good where. The last row of a table is the mean over the site."""

    table: FloatArray  # (cells + 1, 2 beams): dB against the strongest; chance of being it
    ignorance: FloatArray  # (cells + 1, beams): from 1, if never measured there, toward 0
    when_best: FloatArray  # (beams, beams): the row's dB when the column's beam is the strongest


class Projection(NamedTuple):
    """From a sensor's numbers to a place.

    With p = (numbers − origin) @ linear, it is monomials(p / (1 + perspective × p[0])) @ cubic.
    """

    origin: FloatArray
    linear: FloatArray
    perspective: float = 0.0  # for a camera that looks along the road
    cubic: FloatArray | None = None  # for a sensor other than the first
    fan: float = 0.0  # see `paths.on_ground`, which comes first


class SensorModel(NamedTuple):
    """A reading, as a place, is z + lead × velocity + drift + wander + noise."""

    projection: Projection
    reads: FloatArray  # H: (axes, states)
    noise: FloatArray  # (axes,) variances
    lead: float  # seconds by which the sensor's clock is ahead of the radio's
    drift_row: int  # where its drift is in the state; its wander follows
    others: float  # candidates in a report that are not the user
    missed: float  # the chance that the user is not among them


class Tuning(NamedTuple):
    """The filter's constants, chosen on validation slots. Rates are per second."""

    particles: int = 512
    anywhere_rate: float = 0.01  # the user is somewhere else altogether
    leap_rate: float = 0.15  # the user is further on than the speed says, as when a log skips
    leap_seconds: float = 0.45
    leap_tail: float = 0.5
    speed_change: float = 0.25  # with a leap, as a share of the speed
    turn_rate: float = 0.01  # the user stops, or takes another route
    late_start: float = 0.08  # the chance that a pass begins where none has
    cut_rate: float = 0.02  # a pass ends where none has
    stir: float = 0.015  # dB by which a beam falls in the ranking each time only it is heard
    calm: float = 0.08  # the least share of the usual unrest that a user at rest keeps
    calm_speed: float = 0.3  # the share of the velocity's variance below which a user is calmer
    calm_seconds: float = 1.0  # in which that takes hold; four times as long unseen, it is over
    start_speed: float = 0.8  # the share of the speed's variance that the Gaussians start with
    move_rate: float = 0.06  # a candidate far from the belief is the user after all
    wrong: float = 0.01  # the least chance that a reading is not of the user
    crowding: float = 12.0  # the density of other vehicles on the road, against the whole site
    hiding: float = 20.0  # how much likelier a miss is right after a miss
    hiding_seconds: float = 2.0
    shift_chance: float = 0.003  # a sensor has shifted since the last pass
    shift_rate: float = 0.00001  # or shifts during one, which only the radio can show
    shift: float = 4.0  # by about so much
    drift_kept: float = 0.98  # from one pass to the next
    drift_undone: int = 5  # but in one pass of so many, it is gone
    fade_seconds: float = 5.0
    floor_rate: float = 0.0002  # dB²
    regain_rate: float = 0.0001  # the receiver's gain has been changed


class Site(NamedTuple):
    grid: Grid
    motion: Motion
    starts: Starts
    beams: BeamMap
    powers: PowerMap | None  # None if it was learnt from labels alone
    sensors: dict[str, SensorModel]
    lifetimes: FloatArray  # (states,) seconds
    variances: FloatArray  # (states,) in the long run; for the place, gained per second
    extent: FloatArray  # (axes,) the site's length along each
    tuning: Tuning
    number: int = 0  # among a model's sites


def site_of(sites: Sequence[Site], fixes: FloatArray | None) -> Site:
    """The site that is nearest to the first of these GPS fixes."""
    if fixes is None or len(sites) == 1:
        return sites[0]
    return min(
        sites, key=lambda s: abs(fixes[0, :2] - s.sensors["gps"].projection.origin[:2]).sum()
    )


TYPES = (Site, Grid, Motion, Starts, BeamMap, PowerMap, SensorModel, Projection, Tuning)
