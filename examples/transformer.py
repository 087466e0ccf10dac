"""A whole model of your own: a transformer over the last observations and their ages.
freshbeam train DATA --out mine --plugin examples/transformer.py --recipe transformer --heads 2"""

import torch
from torch import nn

from freshbeam.models.encoders import make_encoder
from freshbeam.models.network import Network
from freshbeam.models.recipe import RECIPES
from freshbeam.training.paper import Paper


class Attention(Network):
    def __init__(self, encoder, heads, beams):
        super().__init__()
        self.encoders = nn.ModuleList([encoder])
        self.embed = nn.Linear(encoder.width + 1, width := 16 * heads)
        self.layer = nn.TransformerEncoderLayer(width, heads, 4 * width, 0, batch_first=True)
        self.classify = nn.Linear(width, beams)

    def head(self, features, ages, elapsed):
        age = ages[:, 0, :, None]  # (slots, window, 1), and −1 at an empty place
        tokens = self.embed(torch.cat([features[0] * (age >= 0), age / 10], -1))
        empty = nn.functional.pad(age[:, 1:, 0] < 0, (1, 0))  # the newest place always answers
        return self.classify(self.layer(tokens, src_key_padding_mask=empty)[:, 0])


@RECIPES.add("transformer")
class Transformer(Paper):
    class Settings(Paper.Settings):
        heads: int = 4
        window: int = 8

    def build(self, settings, spec, pretrained):
        encoder = make_encoder(settings.encoder, spec.sensors[settings.sensor].shape, pretrained)
        return Attention(encoder, settings.heads, spec.beams)
