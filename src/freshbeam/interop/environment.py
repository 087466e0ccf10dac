"""The slot loop as a Gymnasium environment: an agent decides when to sense and what to probe."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from gymnasium import Env, spaces

from freshbeam.conventions import NONE, Array, PathLike
from freshbeam.data.columns import Columns
from freshbeam.data.inputs import Inputs
from freshbeam.data.reader import load
from freshbeam.data.recording import Recording
from freshbeam.errors import UserError
from freshbeam.evaluation.evaluate import describe, scored_rows
from freshbeam.evaluation.metrics import power_loss_db
from freshbeam.evaluation.replay import Conditions, Player
from freshbeam.models.model import Model
from freshbeam.sensing.budget import Budget
from freshbeam.sensing.loop import Loop
from freshbeam.sensing.track import Track

EVERY_SLOT, NEVER = Budget.parse(1), Budget.parse("off")
OLDEST = 1e6  # slots
RISKIEST = 100.0  # dB


@dataclass(frozen=True)
class _Conditions(Conditions):
    powers: bool = True  # whether the recording has any to probe

    @property
    def measures(self) -> bool:
        return self.powers


class SensingEnv(Env[dict[str, Any], Array]):
    """An episode plays a recording from its first slot to the end of the part `on`, a slot a step.

    An action has a flag per sensor, to sense in the next slot, then a flag per beam, to probe it in
    this one. In the slots of `on`, and else 0,

        reward = −loss − sensing_cost × sensors asked − probe_cost × beams probed,

    where the loss is the served beam's in dB; without powers, 1 if it is not the best. The last
    step's info has the `result`, as `evaluate` gives it.
    """

    def __init__(
        self,
        model: PathLike | Model,
        data: PathLike | Recording,
        on: str = "train",
        *,
        sensing_cost: float = 1.0,
        probe_cost: float = 0.1,
        link: bool = False,
        learn: bool = False,
        report_step: float = 0.0,
        report_delay: int = 0,
        columns: Columns = None,
        device: str | None = "cpu",
    ) -> None:
        if not (0 <= sensing_cost < math.inf and 0 <= probe_cost < math.inf):
            raise UserError("sensing_cost and probe_cost are in dB. Give numbers from 0.")
        self.costs, self.device = (sensing_cost, probe_cost), device
        self.model = model = Model.load(model)
        self.recording = recording = load(data, columns=columns).matched(model.spec)
        self.sensors, beams = [*model.spec.sensors], model.spec.beams
        rows = scored_rows(model, recording, on)
        recording.check_playable([NEVER], link or learn)
        how = _Conditions(
            **model.usual_options({"policy": "accumulated", "link": link, "learn": learn or None}),
            report_step=report_step,
            report_delay=report_delay,
            powers=recording.power is not None,
        )
        estimator = model.estimator(how.learn, device)
        how.check(model.spec, estimator)
        inputs = Inputs(recording, model.spec, absent_ok=True)
        self._player = Player(inputs, estimator, [EVERY_SLOT], how, rows)
        if max(map(len, self._player.slots)) > 1:
            raise UserError(f"{recording.name} has several users at once. Give one user's slots.")
        self._turn: tuple[Loop, Track] | None = None
        self.action_space = spaces.MultiBinary(len(self.sensors) + beams)
        self.observation_space = spaces.Dict(
            probabilities=spaces.Box(0, 1, (beams,)),
            ranking=spaces.Box(0, beams - 1, (beams,), np.int64),
            risk=spaces.Box(0, RISKIEST, (1,)),
            age=spaces.Box(NONE, OLDEST, (len(self.sensors),)),
            new_pass=spaces.Discrete(2),
        )

    def action(self, sense: Any = False, probe: Iterable[int] = ()) -> Array:
        """The action that senses, with one flag for all sensors or one each, and probes these.

        Beams are indices from 0, as in the observation's `ranking`.
        """
        flags = np.zeros(len(self.sensors) + self.recording.beams, np.int8)
        flags[: len(self.sensors)] = sense
        flags[len(self.sensors) :][list(probe)] = 1
        return flags

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """`seed` is the model's, as in `evaluate`. `options={"sense": True}` senses slot 1."""
        super().reset(seed=seed)
        player = self._player
        player.how = player.how if seed is None else replace(player.how, seed=seed)
        estimator = self.model.estimator(player.how.learn, self.device)
        first = EVERY_SLOT if (options or {}).get("sense") else NEVER
        self._turns, self._slot = player.turns(estimator, first), 0
        loop, (track,) = next(self._turns)
        self._turn = loop, track
        return self._observe(track), {}

    def step(self, action: Array) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        if self._turn is None:
            raise UserError("No episode is under way. Call reset first.")
        if not self.action_space.contains(flags := np.asarray(action)):
            raise UserError(f"The action is not in {self.action_space}. Make one with env.action.")
        (loop, track), (row,) = self._turn, self._player.slots[self._slot]
        senses, probes = np.split(flags.astype(bool), [len(self.sensors)])
        self.recording.check_playable([], bool(probes.any()))
        asked = [name for name, flag in zip(self.sensors, senses, strict=True) if flag]
        loop.sense, track.sense = [], asked
        heard_anyway = track.read().ranking[: self._player.how.link]
        track.probe = [b for b in track.read().ranking if probes[b] and b not in heard_anyway]
        cost = np.dot(self.costs, (len(asked), len(track.probe)))
        next(self._turns)  # the radio measures
        scored = self._player.rows[0] <= row <= self._player.rows[-1]
        reward, info = -float(self._loss(row, track.served) + cost) if scored else 0.0, {}
        try:
            loop, (track,) = next(self._turns)
            self._turn, self._slot = (loop, track), self._slot + 1
        except StopIteration as end:
            result = describe(self.model, self.recording, end.value[0], self._player.how)
            self._turn, info = None, {"result": result | {"budget": None, "policy": "agent"}}
        # The recording ends, not the task: that is a truncation.
        return self._observe(track), reward, False, self._turn is None, info

    def _loss(self, row: int, served: int) -> float:
        best, power = self.recording.labels[row], self.recording.power
        if best == NONE or power is None:
            return float(best not in (NONE, served))
        return float(power_loss_db(power[[row]], np.array([served]))[0])

    def _observe(self, track: Track) -> dict[str, Any]:
        """The belief after this slot's observations and before its probes."""
        prediction, (row,) = track.read(), self._player.slots[self._slot]
        ages = [NONE if (age := track.age(name)) is None else age for name in self.sensors]
        return {
            "probabilities": np.clip(prediction.probabilities, 0, 1).astype(np.float32),
            "ranking": np.array(prediction.ranking, np.int64),
            "risk": np.clip([prediction.risk], 0, RISKIEST).astype(np.float32),
            "age": np.clip(ages, NONE, OLDEST).astype(np.float32),
            "new_pass": int(self._player.inputs.new_pass[row]),
        }
