"""Fusions: how an observation's age joins its embedding (the paper's section IV-B)."""

import torch
from torch import Tensor, nn

from freshbeam.registry import Registry

FUSIONS = Registry("fusion")


class Fusion(nn.Module):
    """Encodes the age as sigmoid(w age + b) (equation 13) and normalises both embeddings.

    A subclass says how to `combine` them, and sets `width` if the result is not as wide.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.age_encoder = nn.Linear(1, width)
        self.age_norm = nn.LayerNorm(width)
        self.observation_norm = nn.LayerNorm(width)

    def forward(self, observation: Tensor, age: Tensor) -> Tensor:
        embedded = self.age_encoder(age[..., None]).sigmoid()
        return self.combine(self.observation_norm(observation), self.age_norm(embedded))

    def combine(self, observation: Tensor, age: Tensor) -> Tensor:
        raise NotImplementedError


@FUSIONS.add("gate")
class Gate(Fusion):
    """g ⊙ observation + (1 − g) ⊙ age, with g = sigmoid(W [observation; age] + b) (14, 15)."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.gate = nn.Linear(2 * width, width)

    def combine(self, observation: Tensor, age: Tensor) -> Tensor:
        return torch.lerp(age, observation, self.gate(torch.cat([observation, age], -1)).sigmoid())


@FUSIONS.add("add")
class Add(Fusion):
    def combine(self, observation: Tensor, age: Tensor) -> Tensor:
        return observation + age


@FUSIONS.add("multiply")
class Multiply(Fusion):
    def combine(self, observation: Tensor, age: Tensor) -> Tensor:
        return observation * age


@FUSIONS.add("concat")
class Concat(Fusion):
    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.width = 2 * width

    def combine(self, observation: Tensor, age: Tensor) -> Tensor:
        return torch.cat([observation, age], -1)


@FUSIONS.add("none")
class NoAge(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def forward(self, observation: Tensor, age: Tensor) -> Tensor:
        return observation
