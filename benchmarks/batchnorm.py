"""Does encoding each distinct frame once, which changes BatchNorm's statistics, move accuracy?

python benchmarks/batchnorm.py DATA
"""

import sys
from dataclasses import replace

import numpy as np
import torch

import freshbeam
from freshbeam.models.recipe import RECIPES
from freshbeam.studies.results import half_interval
from freshbeam.training.paper import Paper

SEEDS = 6
SETTINGS = {"sensor": "camera", "encoder": "compact", "beams": 32, "frame_size": 112}


@RECIPES.add("every-slot")
class EverySlot(Paper):
    def loss(self, network, batch, settings):
        repeated = batch.observations[batch.places.cpu().numpy()[:, 0]]
        places = torch.arange(len(repeated)).to(batch.places)[:, None]
        return super().loss(network, replace(batch, observations=repeated, places=places), settings)


if __name__ == "__main__":
    recording = freshbeam.load(sys.argv[1])
    for recipe in ("paper", "every-slot"):
        models = (
            freshbeam.train(recording, recipe=recipe, seed=s, **SETTINGS) for s in range(SEEDS)
        )
        results = [freshbeam.evaluate(model, recording)[0] for model in models]
        for metric in ("top1", "power_loss_db"):
            values = [result[metric] for result in results]
            print(f"{recipe}: {metric} {np.mean(values):.3f} ± {half_interval(values):.3f}")
