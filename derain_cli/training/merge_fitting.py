"""A run's last stage, in which only a guided network's merge learns.

A usual patch leaves its coarse pass too little to see, so the merge learns to distrust a pass that on whole pictures
is right. Here the patches are wide, which is affordable as the rest of the network only runs forwards.
"""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import torch

from derain_cli.networks.weights import Model
from derain_cli.training.batches import fresh_batches
from derain_cli.training.learner import Learner
from derain_cli.training.patches import Patches
from derain_cli.training.recipe import Optimiser, Recipe
from derain_cli.training.sources import Sources

WIDENING, BATCH, CLOSE_UPS, RATE = 3, 2, 0.6, 0.001


def fit_merge(model: Model, recipe: Recipe, sources: Sources, device: torch.device) -> Iterator[float]:
    """Yields the loss of each of `recipe.merge_steps`."""
    wide = recipe.model_copy(
        update={
            "data": recipe.data.model_copy(update={"patch": WIDENING * recipe.data.patch, "batch": BATCH}),
            "synthesis": recipe.synthesis.model_copy(update={"close_ups": CLOSE_UPS}),
            "optimiser": Optimiser(name="adam"),
        }
    )
    network: Any = model.network
    network.requires_grad_(False).merge.requires_grad_(True).forget_following()
    learner = Learner(model, wide, device)
    with closing(fresh_batches(Patches(sources, wide, model.spec, recipe.seed + 2), device, 0)) as batches:
        for step in range(recipe.merge_steps):
            yield learner.step(next(batches), RATE * (1 - step / recipe.merge_steps), full_objective=False)
