"""Training a recipe's network."""

from copy import deepcopy
from dataclasses import dataclass, replace

import torch

from freshbeam.errors import UserError
from freshbeam.models.devices import choose_device, seeded
from freshbeam.models.model import Model
from freshbeam.models.network import Network, place
from freshbeam.models.recipe import Recipe
from freshbeam.models.weights import Weights
from freshbeam.training.task import Task


@dataclass
class NetworkTask(Task):
    """A task with its network, both on the device."""

    network: Network
    device: torch.device


def fit_network(
    recipe: Recipe, task: Task, init: Model | None, device: str | None
) -> list[Weights]:
    processor = choose_device(device)
    with seeded(task.settings.seed, processor):
        network = place(recipe.build(task.settings, task.spec, pretrained=init is None), processor)
        if init:
            _start_from(network, init)
        if task.teacher:
            copy = Weights(deepcopy(task.teacher.network))
            place(copy.network, processor)
            task = replace(task, teacher=replace(task.teacher, body=copy))
        results = recipe.fit(NetworkTask(**vars(task), network=network, device=processor))
    bodies = []
    for weights in results:
        network = deepcopy(network).cpu()
        network.load_state_dict(weights)
        bodies.append(Weights(network))
    return bodies


def _start_from(network: Network, init: Model) -> None:
    try:
        network.load_state_dict(init.network.state_dict())
    except RuntimeError:
        shape = ("recipe", "encoder", "fusion", "window", "frame_size")
        its = ", ".join(f"{k} {v}" for k, v in init.settings.given().items() if k in shape)
        raise UserError(
            f"init (--init) is another kind of network ({its}). Give the same."
        ) from None
