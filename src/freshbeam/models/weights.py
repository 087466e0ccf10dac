"""The body of a model that is a network in torch."""

from copy import deepcopy
from typing import Any

import torch

from freshbeam.conventions import Array, FloatArray, IntArray
from freshbeam.core.estimator import Estimator
from freshbeam.errors import UserError
from freshbeam.models import format1, forward
from freshbeam.models.devices import choose_device
from freshbeam.models.network import Network, count_parameters, place
from freshbeam.models.paper import build_paper
from freshbeam.models.recipe import RECIPES
from freshbeam.models.windowed import Windowed
from freshbeam.sensing.spec import Spec
from freshbeam.settings import Settings


class Running:
    """A network on its device, behind NumPy arrays."""

    def __init__(self, network: Network, device: torch.device) -> None:
        self.network = network if device.type == "cpu" else place(deepcopy(network), device)
        self.device = device
        self.widths = [encoder.width for encoder in network.encoders]

    def encode(self, sensor: int, prepared: Array, rows: IntArray) -> list[Array]:
        table = forward.encode(self.network.encoders[sensor], prepared, rows, self.device)
        return list(table[:-1].cpu().numpy())

    @torch.inference_mode()
    def head(self, features: list[Array], ages: Array, elapsed: Array) -> FloatArray:
        *encoded, age, since = (
            torch.as_tensor(each, device=self.device) for each in (*features, ages, elapsed)
        )
        return self.network.head(encoded, age, since).softmax(-1).cpu().numpy()


class Weights:
    """`details` are what an anytime network of format 1 needs: `without` and `power_map`."""

    kind = "network"

    def __init__(self, network: Network, details: dict[str, Any] | None = None) -> None:
        self.network, self.details = place(network, "cpu").eval(), details or {}
        encoder = count_parameters(network.encoders)
        self.parameters = {"encoder": encoder, "total": count_parameters(network)}

    @classmethod
    def restore(
        cls, arrays: dict[str, Array], details: dict[str, Any], settings: Settings, spec: Spec
    ) -> "Weights":
        with torch.random.fork_rng([], device_type="cpu"):
            if settings.recipe == "anytime":
                network = format1.build(settings, spec, details["without"])
            elif settings.recipe == "paper":
                network = build_paper(settings, spec, pretrained=False)
            else:
                network = RECIPES[settings.recipe]().build(settings, spec, pretrained=False)
        try:
            network.load_state_dict({name: torch.from_numpy(a) for name, a in arrays.items()})
        except RuntimeError as error:
            raise UserError(
                "Its weights do not fit the parts that it names. If a plugin has changed since "
                "the training, use its earlier version or train again."
            ) from error
        return cls(network, details)

    def estimator(self, spec: Spec, learn: bool, device: str | None, threads: int) -> Estimator:
        running = Running(self.network, choose_device(device))
        return Windowed(running, spec, self.details.get("power_map"))

    def pack(self) -> tuple[dict[str, Array], dict[str, Any]]:
        weights = self.network.state_dict()
        return {name: each.contiguous().numpy() for name, each in weights.items()}, self.details
