"""A trained model: its network, what serving needs, and what repeating it needs."""

from dataclasses import dataclass, field
from typing import Any

import torch

from freshbeam.conventions import Array, FloatArray, PathLike
from freshbeam.data.recording import Recording
from freshbeam.errors import UserError
from freshbeam.models import store
from freshbeam.models.network import Network, count_parameters
from freshbeam.models.recipe import get_recipe
from freshbeam.sensing.spec import Spec
from freshbeam.settings import Settings, parse_split


@dataclass
class Model:
    network: Network = field(repr=False)
    spec: Spec = field(repr=False)
    settings: Settings
    # "data": each recording's name, fingerprint and slots seen; "teacher" and "init": checksums;
    # "beam_counts": of the training slots; "learnt": see `data.leaks`.
    record: dict[str, Any] = field(repr=False)
    sources: list[PathLike] = field(default_factory=list, repr=False)  # the file it was read from

    @classmethod
    def load(cls, model: "PathLike | Model") -> "Model":
        if isinstance(model, Model):
            return model
        tensors, description = store.read(model)
        try:
            spec = Spec.restore(description["spec"])
            settings = Settings(**description["settings"])
            with torch.random.fork_rng([]):
                network = get_recipe(settings.recipe).build(settings, spec, pretrained=False)
            network.load_state_dict(tensors)
        except UserError as error:
            raise UserError(f"{model}: {error}") from None
        except (KeyError, TypeError, RuntimeError) as error:
            raise UserError(
                f"The weights in {model} do not fit the parts that it names. If a plugin has "
                "changed since the training, use its earlier version or train again."
            ) from error
        return cls(place(network, "cpu").eval(), spec, settings, description["record"], [model])

    def save(self, path: PathLike) -> None:
        store.write(path, self.network.state_dict(), self._describe())

    def _describe(self) -> dict[str, Any]:
        spec = self.spec.describe()
        return {"spec": spec, "settings": self.settings.given(), "record": self.record}

    @property
    def checksum(self) -> str:
        return store.checksum(self.network.state_dict(), self._describe())

    @property
    def parameters(self) -> dict[str, int]:
        encoder = count_parameters(self.network.encoders)
        return {"encoder": encoder, "total": count_parameters(self.network)}

    @property
    def widths(self) -> list[int]:
        return [encoder.width for encoder in self.network.encoders]

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    @torch.inference_mode()
    def head(self, features: list[Array], ages: Array, elapsed: Array) -> FloatArray:
        device = self.device
        *encoded, age, since = (
            torch.as_tensor(a, device=device) for a in (*features, ages, elapsed)
        )
        return self.network.head(encoded, age, since).softmax(-1).cpu().numpy()

    def split_of(self, recording: Recording) -> tuple[int, int] | None:
        """The split that was given for training, on a recording that is long enough for it."""
        split = parse_split(self.settings.split)
        return split if split and sum(split) < len(recording) else None


def place(network: Network, device: str | torch.device) -> Network:
    network.to(device)
    for module in network.modules():
        if isinstance(module, torch.nn.Conv2d):
            module.weight.data = module.weight.data.contiguous(memory_format=torch.channels_last)
    return network


def choose_device(name: str | None) -> torch.device:
    """The named device; by default CUDA where there is one."""
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError):
        raise UserError(f"The device {name!r} is not available here. Use --device cpu.") from None
    return device
