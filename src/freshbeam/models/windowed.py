"""A network as an estimator: its belief is each sensor's last encodings."""

import base64
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from freshbeam.conventions import Array, FloatArray, IntArray
from freshbeam.core.estimator import Estimator, Measurement, Prediction, rank
from freshbeam.sensing.history import History, ages
from freshbeam.sensing.spec import Spec

# While nothing arrives, the head is run for this many slots at once: one call costs about the
# same as many rows. The rows differ only in age, so none knows anything of the future.
FORECAST = 16


class Backend(Protocol):
    """A network behind NumPy arrays: in torch, or in ONNX Runtime."""

    widths: list[int]  # of each sensor's encoded observation

    def encode(self, sensor: int, prepared: Array, rows: IntArray) -> Sequence[Array]: ...

    def head(self, features: list[Array], ages: Array, elapsed: Array) -> FloatArray:
        """Each beam's probability, (n, beams).

        Takes per sensor (n, places, width); their ages (n, sensors, places); and the slots since
        the pass began (n,).
        """


class Window(NamedTuple):
    """Times are in the slots of the training."""

    now: float
    began: float
    histories: tuple[History, ...]
    ahead: int  # slots worth forecasting
    arrived: float  # the last observation
    forecast: dict[float, Prediction]  # by time; shared by the beliefs with these histories


class Windowed(Estimator):
    """`power_map` is what an anytime model of format 1 stored of its site's powers, or None."""

    def __init__(self, backend: Backend, spec: Spec, power_map: Any = None) -> None:
        self.backend, self.spec = backend, spec
        self.numbers = {name: number for number, name in enumerate(spec.sensors)}
        self.blanks = [np.zeros(width, np.float32) for width in backend.widths]
        self.powers = {
            name: np.frombuffer(base64.b64decode(array["float32"]), "<f4").reshape(array["shape"])
            for name, array in (power_map or {}).items()
        }
        if self.powers:
            self.states = (self.powers["best"] / self.powers["best"].sum(0)).T
            self.levels = self.states @ self.powers["level"]

    def encode(self, sensor: str, prepared: Array, rows: IntArray) -> Sequence[Array]:
        return self.backend.encode(self.numbers[sensor], prepared, rows)

    def _slots(self, seconds: float) -> float:
        return round(seconds / self.spec.slot, 4)

    def start(self, now: float, last: Window | None, seed: int) -> Window:
        histories = last.histories if last else (History(self.spec.window),) * len(self.numbers)
        histories = tuple(each.new_pass(self.spec.within_pass) for each in histories)
        now = self._slots(now)
        return Window(now, now, histories, 1, last.arrived if last else now - FORECAST, {})

    def predict(self, belief: Window, now: float, slot: float) -> Window:
        now = self._slots(now)
        ahead = FORECAST if now == belief.now + 1 else 1
        return Window(now, belief.began, belief.histories, ahead, belief.arrived, belief.forecast)

    def update(self, belief: Window, measurement: Measurement) -> Window:
        number, captured = self.numbers[measurement.source], self._slots(measurement.seconds)
        histories = list(belief.histories)
        histories[number] = histories[number].add(captured, measurement.value)
        # The next observation will likely take as long as this one did.
        ahead = max(int(min(belief.ahead, belief.now - belief.arrived)), 1)
        return Window(
            belief.now, min(belief.began, captured), tuple(histories), ahead, belief.now, {}
        )

    def read(self, beliefs: Sequence[Window]) -> list[Prediction]:
        if len(beliefs) != 1:
            return self._run(beliefs, np.array([belief.now for belief in beliefs]), 1)
        (belief,) = beliefs
        if belief.now not in belief.forecast:
            times = belief.now + np.arange(belief.ahead)
            predictions = self._run(beliefs, times, belief.ahead)
            belief.forecast.clear()
            belief.forecast.update(zip(times.tolist(), predictions, strict=True))
        return [belief.forecast[belief.now]]

    def _run(self, beliefs: Sequence[Window], times: FloatArray, repeats: int) -> list[Prediction]:
        """Each belief's prediction at `repeats` of the times."""
        captured, features = [], []
        for number, blank in enumerate(self.blanks):
            places = [belief.histories[number].places(blank) for belief in beliefs]
            captured.append([[when for when, _ in each] for each in places])
            features.append(
                np.array([[what for _, what in each] for each in places]).repeat(repeats, 0)
            )
        age = ages(times[:, None, None], np.array(captured).swapaxes(0, 1))
        elapsed = (times - [belief.began for belief in beliefs]).astype(np.float32)
        rows = self.backend.head(features, age, elapsed)
        ranking = rank(rows)
        if self.powers:
            risks = -(self.powers["when_best"][ranking[:, 0]] * rows).sum(1)
            return [*map(Prediction, rows, ranking.tolist(), risks.tolist(), rows @ self.levels)]
        return [*map(Prediction, rows, ranking.tolist(), (1 - rows.max(1)).tolist())]

    def state(self, belief: Window) -> FloatArray | None:
        return self.read([belief])[0].probabilities @ self.states if self.powers else None

    def compact(self, belief: Window) -> Window:
        return belief._replace(forecast={})
