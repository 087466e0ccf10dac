"""From a study's variants to its distinct fits, and the scores wanted of each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

from freshbeam import files
from freshbeam.data.inputs import fingerprint
from freshbeam.data.recording import Recording
from freshbeam.errors import UserError
from freshbeam.evaluation.replay import Conditions
from freshbeam.models.model import Model
from freshbeam.sensing.budget import OFF, Budget, parse_budgets
from freshbeam.sensing.policies import Uniform, make_policies
from freshbeam.sensing.search import SEARCHES
from freshbeam.settings import NAMES, Settings, parse_split
from freshbeam.studies import format1
from freshbeam.studies.definition import PLAYING, Figure, Study
from freshbeam.training.parts import user_files, user_sources
from freshbeam.training.recipes import get_recipe
from freshbeam.training.train import complete

MOST_RUNS = 1000


@dataclass(frozen=True)
class Fit:
    key: str
    settings: Settings
    teacher: "Fit | None"
    init: Path | None
    training: str  # fits that share this come out of one training


@dataclass(frozen=True)
class Score:
    key: str
    fit: Fit
    budget: Budget
    how: Conditions


@dataclass(frozen=True)
class Point:
    """One run of one point in a figure."""

    figure: str
    curve: str
    variant: str  # the curve, and the swept value if there is one
    budget: Budget
    policy: str
    x: float | None  # None for a variant that holds the axis fixed
    run: int
    score: Score


class Planner:
    def __init__(
        self, recording: Recording, overrides: dict[str, Any], init: Path | None, version: str
    ) -> None:
        self.version = version
        self.recording = recording
        self.overrides = overrides
        self.init = init
        self.init_checksum = Model.load(init).checksum if init else None
        self.fingerprints: dict[str | None, str] = {}
        self.plugins: dict[Path, bytes] = {}
        self.checked: set[Any] = set()

    @cached_property
    def default_sensor(self) -> str:
        return self.recording.default_sensor  # looks at every slot, and every point asks

    def points(self, study: Study, budgets: Any, runs: int | None) -> list[Point]:
        points: list[Point] = []
        for figure in study.figures:
            count = figure.runs if runs is None else runs
            if not 1 <= count <= MOST_RUNS:
                raise UserError(f"The study has {count} runs. Give 1 to {MOST_RUNS}.")
            chosen = parse_budgets(figure.budgets if budgets is None else budgets)
            for name in figure.variants:
                try:
                    points += self._variant(figure, name, chosen, count)
                except UserError as error:
                    raise UserError(f"{figure.name}, variant {name!r}: {error}") from None
        meanings: dict[tuple, str] = {}
        for point in points:
            key = point.score.key
            if meanings.setdefault((point.variant, point.budget, point.run), key) != key:
                raise UserError(f"Two different variants are named {point.variant!r}. Rename one.")
        return points

    def _variant(
        self, figure: Figure, name: str, budgets: list[Budget], runs: int
    ) -> Iterator[Point]:
        own, axis = figure.variants[name], figure.axis
        swept = figure.sweep[axis] if axis != "budget" and axis not in own else [None]
        for value, budget, run in product(swept, budgets, range(runs)):
            keys = self._keys(figure, own) | ({} if value is None else {axis: value})
            keys["seed"] = keys.get("seed", 0) + run
            if keys.get("needs", "") not in ("", *keys["sensor"].split(",")):
                return
            written = str(keys.pop("budget", "{}"))
            varies = "{}" in written
            if not varies and budget != budgets[0]:
                continue
            if written == OFF:
                written = "+".join(f"{sensor}={OFF}" for sensor in keys["sensor"].split(","))
            actual = Budget.parse(written.replace("{}", str(budget)))
            several = axis != "budget" and varies and len(budgets) > 1
            curve = f"{name}, budget {budget}" if several else name
            variant = name if value is None else f"{name}, {axis} {value:g}"
            if axis == "budget" and varies:
                value = float(budget.each[0][1] if budget.shared is None else budget.shared)
            policy = keys.get("policy", "accumulated")
            score = self._score(figure, keys, *_same_schedule(actual, policy))
            yield Point(figure.name, curve, variant, actual, policy, value, run + 1, score)

    def _keys(self, figure: Figure, own: dict[str, Any]) -> dict[str, Any]:
        """A variant's own keys beat the command's options, which beat the file's defaults."""
        keys = figure.defaults | self.overrides | own
        if keys.get("recipe", "anytime") == "anytime" and "encoder" in self.overrides:
            keys["encoder"] = (figure.defaults | own).get("encoder")  # it means the paper's
        sensor = Settings(sensor=keys.get("sensor") or self.default_sensor).sensor
        return keys | {"sensor": sensor}

    def _score(self, figure: Figure, keys: dict[str, Any], budget: Budget, policy: str) -> Score:
        teacher = None
        if "teacher" in keys:
            shared = ("recipe", "sensor", "beams", "split", "seed", "train_passes")
            its = {key: keys[key] for key in shared if key in keys} | keys["teacher"]
            teacher = self._fit(self._keys(figure, its) | {"init": False}, budget, policy, None)
        fit = self._fit(keys, budget, policy, teacher)
        how = Conditions(policy, seed=keys["seed"], **{k: keys[k] for k in PLAYING if k in keys})
        how = replace(how, noise=float(how.noise))
        make_policies(policy, budget, fit.settings.sensors, how.seed)  # refuses a wrong one now
        SEARCHES[how.search or "top"]
        sources = self._sources(Settings(), policy=policy, search=how.search)
        played = format1.conditions(self.version, how)
        return Score(files.digest(fit.key, str(budget), played, sources), fit, budget, how)

    def _fit(self, keys: dict[str, Any], budget: Budget, policy: str, teacher: Fit | None) -> Fit:
        given = {key: keys[key] for key in NAMES if key in keys and key not in ("budget", "policy")}
        if "budget" in get_recipe(given.get("recipe", "anytime")).defaults:
            given |= {"budget": str(budget), "policy": policy}
        settings = complete(Settings(**given), self.recording, teacher is not None)
        if keys.get("init") and self.init is None:
            raise UserError("It starts from another model. Give that with --init MODEL.")
        if (asked := (settings.beams, settings.split, settings.encoder)) not in self.checked:
            self.recording.with_beams(settings.beams).rows("test", parse_split(settings.split))
            if settings.encoder:
                from freshbeam.models.encoders import check_encoder

                check_encoder(settings.encoder)
            self.checked.add(asked)
        if settings.sensor not in self.fingerprints:
            self.fingerprints[settings.sensor] = fingerprint(self.recording, settings.sensors)
        init = self.init if keys.get("init") else None
        rest: list[Any] = [
            self.fingerprints[settings.sensor],
            teacher and teacher.key,
            self.version,
        ]
        rest += [init and self.init_checksum, self._sources(settings)]
        key = files.digest(format1.fit_settings(self.version, settings), rest)
        # Full sampling trains alike under every budget and policy; only its validation differs.
        unwatched = replace(settings, budget=None, policy=None).given()
        training = files.digest(unwatched, rest) if settings.full_sampling else key
        return Fit(key, settings, teacher, init, training)

    def _sources(self, settings: Settings, **others: str | None) -> list[str]:
        for part, file in user_files(settings, **others).items():
            if file is None:
                raise UserError(f"Workers cannot import the {part}. Define it in a .py file.")
            self.plugins.setdefault(file, file.read_bytes())
        return user_sources(settings, **others)


def _same_schedule(budget: Budget, policy: str) -> tuple[Budget, str]:
    """The accumulated budget that senses the same slots, where there is one."""
    if budget.shared and (policy == "uniform" or (budget.shared == 1 and policy == "random")):
        return Budget(Uniform.share(budget.shared)), "accumulated"
    return budget, policy
