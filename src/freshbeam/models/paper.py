"""The paper's predictor (its Figure 1)."""

from typing import Any

import torch
from torch import Tensor, nn

from freshbeam.models.devices import mixed_precision
from freshbeam.models.encoders import make_encoder
from freshbeam.models.fusions import FUSIONS
from freshbeam.models.network import Network
from freshbeam.sensing.spec import Spec


class PaperNetwork(Network):
    log_prior: Tensor  # of the training slots' beams: the answer before any observation

    def __init__(self, encoder: Any, fusion: str, window: int, beams: int) -> None:
        super().__init__()
        self.encoders = nn.ModuleList([encoder])
        self.fusion = FUSIONS[fusion](encoder.width)
        width = self.fusion.width
        self.gru = nn.GRUCell(width, width) if window > 1 else None
        self.classifier = nn.Linear(width, beams)
        self.register_buffer("log_prior", torch.zeros(beams))

    def head(self, features: list[Tensor], ages: Tensor, elapsed: Tensor) -> Tensor:
        present = ages[:, 0, :, None] >= 0
        if self.gru is None:
            state = self.fusion(features[0].squeeze(1), ages[:, 0, 0])
        else:
            fused = self.fusion(features[0], ages[:, 0]).unbind(1)
            state = torch.zeros_like(fused[0])
            with mixed_precision(self, state):
                for place in reversed(range(len(fused))):  # oldest first, skipping empty places
                    state = torch.where(present[:, place], self.gru(fused[place], state), state)
        return torch.where(present[:, 0], self.classifier(state), self.log_prior)


def build_paper(settings: Any, spec: Spec, pretrained: bool) -> Network:
    (sensor,) = spec.sensors.values()
    encoder = make_encoder(settings.encoder, sensor.shape, pretrained)
    return PaperNetwork(encoder, settings.fusion, spec.window, spec.beams)
