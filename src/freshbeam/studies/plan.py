"""From a study's variants to its distinct fits, and the scores wanted of each."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

from freshbeam import files
from freshbeam.data.inputs import fingerprint
from freshbeam.errors import UserError, option
from freshbeam.evaluation.replay import Conditions
from freshbeam.models.recipe import Recipe
from freshbeam.registry import source_digest
from freshbeam.sensing.budget import OFF, Budget, parse_budgets
from freshbeam.sensing.policies import Uniform, make_policies
from freshbeam.sensing.search import SEARCHES
from freshbeam.settings import Settings, restore
from freshbeam.studies import format1
from freshbeam.studies.definition import PLAYING, Figure, Study
from freshbeam.studies.sites import Site, common_sensor
from freshbeam.training.plugins import pickled, user_parts
from freshbeam.training.train import complete

MOST_RUNS = 1000
SCHEDULE = ("budget", "policy")  # every variant has them, but not every recipe trains under them
TEACHER_SHARES = ("recipe", "sensor", "beams", "split", "seed", "train_passes")


@dataclass(frozen=True)
class Fit:
    key: str
    site: int
    given: dict[str, Any]  # plain values, as a worker has yet to load the recipe's plugin
    teacher: "Fit | None"
    init: str | None  # the key of the model to start from
    training: str  # fits that share this come out of one training

    @property
    def settings(self) -> Any:
        return restore(self.given)


@dataclass(frozen=True)
class Score:
    key: str
    fit: Fit
    budget: Budget
    how: Conditions


@dataclass(frozen=True)
class Point:
    """One run of one point in a figure, under one of the settings that it chooses from."""

    figure: str
    recording: str
    fold: int | None
    id: str
    curve: str
    variant: str  # the curve, and the swept value if there is one
    budget: Budget
    policy: str
    # The study's budget and swept value that it stands for; None for one that it holds fixed.
    planned: str | None
    swept: float | None
    x: float | None
    run: int
    chosen: str
    score: Score


@dataclass
class OwnParts:
    """Users' parts as they were when the study was planned."""

    files: dict[Path, bytes] = field(default_factory=dict)
    pickles: dict[tuple[str, str], bytes] = field(default_factory=dict)  # by kind and name

    def digests(self, named: dict[str, Any]) -> list[str]:
        """Note those that these settings name, and return what tells an edit of any."""
        digests = []
        for part, file in user_parts(named).items():
            if file:
                self.files.setdefault(file, file.read_bytes())
            elif part not in self.pickles:
                self.pickles[part] = pickled(*part)
            digests.append(source_digest(file) if file else files.digest(self.pickles[part]))
        return digests


@dataclass
class Planner:
    sites: list[Site]
    overrides: dict[str, Any]
    init: str | None  # the checksum of the command's model
    one_teacher: bool
    version: str

    def __post_init__(self) -> None:
        self.names = format1.setting_names(self.version)
        self.parts = OwnParts()
        self.fingerprints: dict[tuple[int, str | None], str] = {}
        self.checked: set[Any] = set()
        self.used = {"policy"}  # the settings that some variant's recipe has

    @cached_property
    def default_sensor(self) -> str:
        return common_sensor([site.recording for site in self.sites if site.fold in (None, 1)])

    def points(self, study: Study, budgets: Any, runs: int | None) -> list[Point]:
        points: list[Point] = []
        for figure in study.figures:
            count = figure.runs if runs is None else runs
            if not 1 <= count <= MOST_RUNS:
                raise UserError(f"The study has {count} runs. Give 1 to {MOST_RUNS}.")
            chosen = parse_budgets(figure.budgets if budgets is None else budgets)
            for site, name in product(range(len(self.sites)), figure.variants):
                try:
                    points += self._variant(figure, site, name, chosen, count)
                except UserError as error:
                    raise UserError(f"{figure.name}, variant {name!r}: {error}") from None
        written = {key for figure in study.figures for key in figure.defaults} | {*self.overrides}
        if unused := sorted(written.intersection(self.names) - self.used - {"budget"}):
            raise UserError(f"No variant takes {option(unused[0])}. Leave it out.")
        _check_names(points)
        return points

    def _variant(
        self, figure: Figure, site: int, name: str, budgets: list[Budget], runs: int
    ) -> Iterator[Point]:
        own, axis = figure.variants[name], figure.axis
        swept = figure.sweep[axis] if axis != "budget" and axis not in own else [None]
        choices, powers = self._choices(figure, own), self.sites[site].recording.power
        if len(choices) > 1 and figure.choose_by.endswith("db") and powers is None:
            raise UserError(f"{self.sites[site].name} has no powers. Give choose_by = 'top1'.")
        for value, budget, run, choice in product(swept, budgets, range(runs), choices):
            keys = self._keys(figure, own | choice) | ({} if value is None else {axis: value})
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
            x = value
            if axis == "budget" and varies:
                x = float(budget.each[0][1] if budget.shared is None else budget.shared)
            policy = str(keys.get("policy", "accumulated"))
            yield Point(
                figure.name,
                self.sites[site].name,
                self.sites[site].fold,
                id=own.get("id", name),
                curve=f"{name}, budget {budget}" if several else name,
                variant=name if value is None else f"{name}, {axis} {value:g}",
                budget=actual,
                policy=policy,
                planned=str(budget) if varies else None,
                swept=value,
                x=x,
                run=run + 1,
                chosen=", ".join(f"{key} = {each}" for key, each in choice.items()),
                score=self._score(figure, site, keys, run, *_same_schedule(actual, policy)),
            )

    def _choices(self, figure: Figure, own: dict[str, Any]) -> list[dict[str, Any]]:
        """Every combination of the values to choose from, less the keys that are fixed."""
        offered = format1.variant(self.version, figure.defaults | own).get("choose", {})
        fixed = {*own, *self.overrides, *figure.sweep}
        lists = {key: values for key, values in offered.items() if key not in fixed}
        if "choose" not in own:
            lists = self._applicable(lists, figure.defaults | self.overrides | own)
        return [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]

    def _recipe(self, keys: dict[str, Any]) -> Recipe:
        return format1.recipe(self.version, str(keys.get("recipe") or Settings.recipe))

    def _applicable(self, common: dict[str, Any], keys: dict[str, Any]) -> dict[str, Any]:
        """Of what is said to all variants, that which the one with these keys can take."""
        names = self._recipe(keys).Settings.names()
        taken = {name for name in names if "teacher" in keys or not name.startswith("kd_")}
        self.used |= taken
        foreign = set(self.names) - taken - set(SCHEDULE)
        return {key: value for key, value in common.items() if key not in foreign}

    def _keys(self, figure: Figure, own: dict[str, Any]) -> dict[str, Any]:
        """A variant's own keys beat the command's options, which beat the file's defaults."""
        common = figure.defaults | self.overrides
        keys = format1.variant(self.version, self._applicable(common, common | own) | own)
        if keys.get("recipe", "anytime") == "anytime" and "encoder" in self.overrides:
            keys["encoder"] = (figure.defaults | own).get("encoder")  # it means the paper's
        shared = Settings.of({key: keys.get(key) for key in ("sensor", "seed")})
        return keys | {"sensor": shared.sensor or self.default_sensor, "seed": shared.seed}

    def _score(
        self, figure: Figure, site: int, keys: dict[str, Any], run: int, budget: Budget, policy: str
    ) -> Score:
        seed, teacher = keys["seed"] + run, None
        schedule = {"budget": str(budget), "policy": policy}
        if "teacher" in keys:
            its = {key: keys[key] for key in TEACHER_SHARES if key in keys}
            its |= ({} if self.one_teacher else {"seed": seed}) | keys["teacher"]
            alone = replace(figure, defaults=_without(figure.defaults, "teacher", "init"))
            teacher = self._fit(site, self._keys(alone, its), schedule, None)
        fit = self._fit(site, keys | {"seed": seed}, schedule, teacher)
        playing = {key: keys[key] for key in PLAYING if key in keys}
        playing["ahead"] = (keys.get("ahead", 0),)
        how = Conditions(policy, seed=seed, **playing)
        if how.probes % 1 == 0:  # 2 and 2.0 are one score
            how = replace(how, probes=int(how.probes))
        make_policies(policy, budget, fit.settings.sensors, how.seed)  # refuses a wrong one now
        SEARCHES[how.search or "top"]
        sources = self.parts.digests({"policy": policy, "search": how.search})
        played = format1.conditions(self.version, how)
        return Score(files.digest(fit.key, str(budget), played, sources), fit, budget, how)

    def _fit(
        self, site: int, keys: dict[str, Any], schedule: dict[str, str], teacher: Fit | None
    ) -> Fit:
        recording, fold_split = self.sites[site].recording, self.sites[site].split
        given = {key: keys[key] for key in self.names if key in keys and key not in SCHEDULE}
        recipe = self._recipe(given)
        given |= {key: value for key, value in schedule.items() if key in recipe.Settings.names()}
        if fold_split and given.get("split"):
            raise UserError("folds (--folds) makes its own splits. Leave out split (--split).")
        given |= {"split": fold_split} if fold_split else {}
        settings = complete(recipe.Settings.of(given), recording, teacher is not None, recipe)
        if keys.get("init") and self.init is None:
            raise UserError("It starts from another model. Give that with init (--init MODEL).")
        if (asked := (site, settings.beams, settings.split, settings.encoder)) not in self.checked:
            recording.with_beams(settings.beams).rows("test", settings.split)
            if settings.encoder:
                from freshbeam.models.encoders import check_encoder

                check_encoder(settings.encoder)
            self.checked.add(asked)
        if (site, settings.sensor) not in self.fingerprints:
            self.fingerprints[site, settings.sensor] = fingerprint(recording, settings.sensors)
        init, given = self.init if keys.get("init") else None, settings.given()
        data, sources = self.fingerprints[site, settings.sensor], self.parts.digests(given)
        rest = [data, teacher and teacher.key, self.version, init, sources]
        training = key = files.digest(given, rest)
        if given.get("full_sampling"):  # it trains alike under every schedule; validation differs
            training = files.digest(_without(given, *SCHEDULE), rest)
        return Fit(key, site, given, teacher, init, training)


def _without(keys: dict[str, Any], *names: str) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if key not in names}


def _check_names(points: list[Point]) -> None:
    """Figures may share a variant, but then a name or an id must mean one thing in all."""
    meanings: dict[tuple, dict[str, set[str]]] = {}
    for point in points:
        where = (point.recording, point.fold, point.budget, point.run)
        for name in [("name", point.variant)] + [("id", point.id)] * (point.swept is None):
            by_figure = meanings.setdefault((*name, where), {})
            by_figure.setdefault(point.figure, set()).add(point.score.key)
    for (kind, name, _), by_figure in meanings.items():
        if len(set(map(frozenset, by_figure.values()))) > 1:
            raise UserError(f"Two different variants have the {kind} {name!r}. Change one's.")


def _same_schedule(budget: Budget, policy: str) -> tuple[Budget, str]:
    """The accumulated budget that senses the same slots, where there is one."""
    if budget.shared and (policy == "uniform" or (budget.shared == 1 and policy == "random")):
        return Budget(Uniform.share(budget.shared)), "accumulated"
    return budget, policy
