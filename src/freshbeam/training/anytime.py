"""The anytime recipe: a detector for each sensor that gives pictures, then the tracker's site."""

from dataclasses import replace

import numpy as np

from freshbeam.errors import UserError
from freshbeam.models.learnt import Detecting, Learnt
from freshbeam.models.recipe import RECIPES, Recipe
from freshbeam.sensing.sensors import SENSORS, Camera, Gps
from freshbeam.settings import AnytimeSettings
from freshbeam.tracking.steps import finish
from freshbeam.tracking.survey import Survey, join
from freshbeam.training.task import Task, TrainingSet

MOST_SLOTS = 20_000  # of a recording; the site is fitted to its latest so many training slots
MOST_POWERS = 3_000_000
INSTEAD = "Leave it out, or give recipe='paper' (--recipe paper)."
DETECTOR_SETTINGS = ("encoder", "epochs", "seed", "batch_size", "learning_rate", "weight_decay")


@RECIPES.add("anytime")
class Anytime(Recipe):
    within_pass = True
    Settings = AnytimeSettings

    def complete(self, settings: AnytimeSettings, taught: bool) -> AnytimeSettings:
        if taught:
            raise UserError(f"The anytime recipe takes no teacher. {INSTEAD}")
        if any(issubclass(SENSORS[name], Camera) for name in settings.sensors):
            settings = replace(settings, encoder=settings.encoder or "spot")
        elif settings.encoder:
            raise UserError(f"The anytime recipe needs no encoder for {settings.sensor}. {INSTEAD}")
        return settings

    def camera(self, kind: type[Camera], settings: AnytimeSettings) -> Camera:
        return kind.for_detector(settings.frame_size)


def fit_tracker(task: Task, device: str | None) -> Learnt:
    from freshbeam.tracking.fitting import fit_site

    learnt, sensors = Learnt([], []), task.spec.sensors
    for name, sensor in sensors.items():
        if isinstance(sensor, Camera):
            learnt.detectors[name], parameters, rows = _fit_detector(task, name, device)
            learnt.detector_parameters += parameters
            sensors[name] = replace(sensor, rows=rows)  # the training has its frames by now
    encode = Detecting(learnt.detectors)
    places: dict[int, list[Survey]] = {}
    for data in task.sets:
        slots = np.arange(data.train[0], data.train[-1] + 1)
        slots = slots[-min(MOST_SLOTS, MOST_POWERS // task.spec.beams) :]
        encoded = {name: data.inputs.encoded(name, slots, encode, True) for name in sensors}
        survey = data.inputs.survey(slots, encoded)
        gps, fixes, number = sensors.get("gps"), survey.sightings.get("gps"), 0
        if isinstance(gps, Gps) and fixes:
            number = gps.site_of(np.median(fixes.numbers, 0))
        places.setdefault(number, []).append(survey)
    for number, surveys in enumerate(places.values()):
        survey = join(surveys)
        site = finish(fit_site(survey, sensors, not task.settings.independent_passes))
        learnt.sites.append(site._replace(number=number))
        learnt.memories.append(survey.newest())
    return learnt


def _fit_detector(task: Task, name: str, device: str | None) -> tuple[bytes, int, int]:
    """A sensor's detector as an ONNX graph, its count of parameters, and the rows that it reads."""
    from freshbeam.models.devices import choose_device
    from freshbeam.models.envelope import serialise
    from freshbeam.models.graphs import detector_graph
    from freshbeam.models.network import count_parameters
    from freshbeam.training.detector import Footage, train_detector

    def footage(data: TrainingSet) -> Footage:
        prepared, recording = data.inputs.prepared[name], data.inputs.recording
        usable = prepared.delivered(np.ones(data.end, bool))
        train, validation = (rows[usable[rows]] for rows in (data.train, data.validation))
        labels, passes = recording.strongest, recording.pass_start
        return Footage(prepared.values, train, validation, labels, passes, recording.power)

    given = {key: value for key, value in task.settings.given().items() if key in DETECTOR_SETTINGS}
    detector = train_detector(
        [footage(data) for data in task.sets],
        device=choose_device(device),
        checkpoint=task.checkpoint.of(name),
        **given,
    )
    graph = detector_graph(detector, task.spec.sensors[name].shape)
    return serialise(graph), count_parameters(detector), detector.band.stop
