"""The slot loop of one base station. The replay and the runtime both drive it."""

from collections.abc import Callable, Hashable, Sequence
from itertools import count
from typing import Any

from freshbeam import limits
from freshbeam.core.estimator import Estimator, Measurement
from freshbeam.errors import Rejected
from freshbeam.sensing.budget import Budget
from freshbeam.sensing.options import Options
from freshbeam.sensing.policies import Policy, make_policies
from freshbeam.sensing.spec import Spec
from freshbeam.sensing.track import Track

GOLDEN = 0.6180339887  # its multiples spread evenly over a period, however many there are


class Loop:
    """Users' tracks, and the sensors that see the street, which they share under one budget.

    `slot` is the slots' length. `numbers` gives each new user's, if several loops have users.
    """

    def __init__(
        self,
        estimator: Estimator,
        spec: Spec,
        budget: Budget,
        options: Options,
        slot: float,
        numbers: Callable[[], int] | None = None,
    ) -> None:
        options.check(spec, estimator)
        self.estimator, self.spec, self.budget = estimator, spec, budget
        self.options, self.slot, self.numbers = options, slot, numbers or count().__next__
        self.tracks: dict[Hashable, Track] = {}  # the longest unused first
        self.policies = self._policies(True, 0)
        self.sense = [name for name, policy in self.policies.items() if policy.decide(None)]

    def _policies(self, shared: bool, number: int) -> dict[str, Policy]:
        sensors, seed = self.spec.sensors, self.options.seed + 7919 * number
        made = make_policies(self.options.policy, self.budget, [*sensors], seed)
        for policy in made:
            policy.stagger(number * GOLDEN % 1)
        return {
            n: p for n, p in zip(sensors, made, strict=True) if sensors[n].sees_street == shared
        }

    def track(self, user: Hashable) -> Track:
        """The user's track; a new one's own sensors are asked out of step with the others'."""
        track = self.tracks.pop(user, None)
        if track is None:
            track = self._new_track(self.numbers())
            if len(self.tracks) >= limits.TRACKS:
                del self.tracks[next(iter(self.tracks))]
        self.tracks[user] = track
        return track

    def _new_track(self, number: int) -> Track:
        policies = self._policies(False, number)
        return Track(self.estimator, self.spec, self.options, self.slot, policies, number)

    def asked(self, track: Track) -> list[str]:
        """The sensors that are to report for this user in the coming slot."""
        return [name for name in self.spec.sensors if name in self.sense or name in track.sense]

    def show(
        self, tracks: Sequence[Track], measurement: Measurement, mark: int | None = None
    ) -> dict[Track, str]:
        """Show users an observation: one user's own, or the street. Returns why any refused it."""
        histories, rejected = {}, {}
        for track in tracks:
            try:
                histories[track] = track.history_with(measurement, mark)
            except Rejected as reason:
                rejected[track] = str(reason)
        try:
            before, chances = [track.belief for track in histories], None
            if self.spec.sensors[measurement.source].sees_street:
                beliefs, chances = self.estimator.share(before, measurement)
            else:
                beliefs = [self.estimator.update(belief, measurement) for belief in before]
        except Rejected as reason:
            return dict.fromkeys(histories, str(reason)) | rejected
        for user, (track, history) in enumerate(histories.items()):
            its = measurement
            if chances is not None:
                best = int(chances[user].argmax())
                # Over a half, and more than any other user's: so no two claim one vehicle.
                if chances[user, best] > 0.5 and chances[:, best].argmax() == user:
                    track.vehicles[measurement.source] = tuple(measurement.value[best, 1:].tolist())
                its = measurement._replace(value=measurement.value.copy())
                its.value[:, 0] *= (chances[user] + 0.1) / (chances[user, best] + 0.1)
            track.took(its, beliefs[user], history)
        return rejected

    def plan(self, tracks: Sequence[Track]) -> None:
        """End the slot's observations: choose its probes, and what to sense in the next."""
        for track in tracks:
            track.plan()
        self.sense = []
        for name, policy in self.policies.items():
            outlook = None
            if policy.watches and tracks:  # the user who is worst off speaks for all
                outlooks = (track.outlook(name) for track in tracks)
                outlook = max(outlooks, key=lambda each: (each.age is None, each.risk))
            if policy.decide(outlook):
                self.sense.append(name)
        self.estimator.work()

    def snapshot(self) -> dict[str, Any]:
        return {
            "sense": self.sense,
            "policies": {name: vars(policy) for name, policy in self.policies.items()},
            "tracks": {user: track.snapshot() for user, track in self.tracks.items()},
        }

    def resume(self, snapshot: dict[str, Any], rescheduled: bool) -> None:
        """If `rescheduled`, the options are others, and policies and searches start afresh."""
        if not rescheduled:
            self.sense = snapshot["sense"]
            for name, state in snapshot["policies"].items():
                vars(self.policies[name]).update(state)
        self.tracks = {
            user: self._new_track(its["number"]) for user, its in snapshot["tracks"].items()
        }
        for user, track in self.tracks.items():
            track.resume(snapshot["tracks"][user], rescheduled)
