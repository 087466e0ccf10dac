"""Your own idea beside the paper's: age scales and shifts the embedding, as in FiLM.

freshbeam study examples/my_idea.toml DATA --out my-study
freshbeam train DATA --out film --recipe paper --fusion film --plugin examples/my_idea.py
"""

from torch import nn

from freshbeam.models.fusions import FUSIONS, Fusion


@FUSIONS.add("film")
class Film(Fusion):
    def __init__(self, width):
        super().__init__(width)
        self.modulate = nn.Linear(width, 2 * width)

    def combine(self, observation, age):
        scale, shift = self.modulate(age).chunk(2, -1)
        return observation * (1 + scale) + shift
