"""A model with everything that trains it."""

import math
from pkgutil import resolve_name
from typing import Any

import torch
from torch import Tensor, nn

from derain_cli.backends.devices import computing_in, fast_dtype, memory_format, move_network
from derain_cli.errors import UsageError
from derain_cli.models.registry import REGISTRY
from derain_cli.networks.weights import Model, load_model
from derain_cli.training.distributed import average
from derain_cli.training.objectives import Objective
from derain_cli.training.optimisers import make_optimisers
from derain_cli.training.plain_pairs import PlainPairs
from derain_cli.training.recipe import Recipe
from derain_cli.training.samples import Samples


def starting_model(recipe: Recipe) -> Model:
    torch.manual_seed(recipe.seed)
    if recipe.init is None:
        model = Model(recipe.model, recipe.network_settings, recipe.kind or REGISTRY[recipe.model].kind)
        if backbone := model.settings.get("backbone"):
            model.network.start_from(backbone)
        return model
    model = load_model(recipe.init)
    if model.architecture != recipe.model:
        raise UsageError(f"{recipe.init}: holds {model.architecture} weights, which cannot start a {recipe.model} run")
    asked = recipe.network if recipe.size == "small" else recipe.network_settings
    held = vars(model.typed_settings) | ({"guided": True} if asked.get("guided") else {})  # a guide can be added
    if other := [name for name in asked if asked[name] != held[name]]:
        remedy = "drop that setting" if other[0] in recipe.network else "give --size small"
        raise UsageError(f"{recipe.init}: has other network settings than the recipe, as network.{other[0]}; {remedy}")
    if asked.get("guided") and not model.spec.guided:
        if len(model.settings["widths"]) < 2:
            raise UsageError(f"{recipe.init}: has too few levels to take a guide; drop network.guided")
        unguided = model.network
        model = Model(model.architecture, model.settings | {"guided": True}, model.kind, model.training)
        model.network.load_state_dict(unguided.state_dict(), strict=False)  # the new layers start by doing little
    model.kind = recipe.kind or model.kind
    return model


class Learner:
    def __init__(self, model: Model, recipe: Recipe, device: torch.device) -> None:
        self.model, self.device, self.dtype = model, device, fast_dtype(device, training=True)
        torch.manual_seed(recipe.seed)
        self.objective: Objective = resolve_name(REGISTRY[recipe.model].objective)(recipe.loss)
        self.samples: type[Samples] = (
            resolve_name(REGISTRY[recipe.model].samples) if recipe.data.augment else PlainPairs
        )
        self.gradient_limit = recipe.optimiser.gradient_limit or math.inf
        move_network(model.network, device)
        self.optimisers = make_optimisers(model.network, recipe.optimiser, self.dtype)
        self.parts: dict[str, Any] = {"network": model.network}
        self.parts |= {type(optimiser).__name__: optimiser for optimiser in self.optimisers}
        if discriminator := self.objective.discriminator:
            move_network(discriminator, device)
            self.critic_optimiser = torch.optim.Adam(
                discriminator.parameters(), recipe.optimiser.discriminator_rate, betas=(0.5, 0.999)
            )
            self.parts |= {"discriminator": discriminator, "discriminator_optimiser": self.critic_optimiser}

    def step(self, batch: Tensor, learning_rate: float, full_objective: bool, frozen_norms: bool = False) -> float:
        """Learn from one batch of `Samples`. Returns the loss, which is not finite if the step went wrong."""
        pixels = batch.to(self.device, non_blocking=True)
        sides = pixels.tensor_split([-self.samples.TARGET_CHANNELS], dim=3)
        layout = memory_format(self.device)
        picture, target = ((side / 255).permute(0, 3, 1, 2).contiguous(memory_format=layout) for side in sides)
        network = self.model.network.train()
        for layer in network.modules():
            if frozen_norms and isinstance(layer, nn.BatchNorm2d):
                layer.eval()  # the weights then fit the statistics that users get, not each small batch's own
        with computing_in(self.dtype, self.device):
            loss, critic_loss = self.objective(network, picture, target, full_objective)
        outcome = _backward(loss, network, self.gradient_limit)
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = learning_rate * group.get("share_of_rate", 1)
            optimiser.step()
        if critic_loss is not None and self.objective.discriminator:
            outcome += 0 * _backward(critic_loss, self.objective.discriminator, self.gradient_limit)
            self.critic_optimiser.step()
        return outcome.item()

    def state(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self.parts.items()}

    def load_state(self, state: dict[str, Any]) -> None:
        for name, part in self.parts.items():
            part.load_state_dict(state[name])


def _backward(loss: Tensor, module: nn.Module, gradient_limit: float) -> Tensor:
    """Set `module`'s gradients, and return the loss over all processes: NaN if a gradient is not finite."""
    weights = [weight for weight in module.parameters() if weight.numel() and weight.requires_grad]
    module.zero_grad()
    loss.backward(inputs=weights)
    outcome = loss.detach().clone()
    average([outcome, *(weight.grad for weight in weights if weight.grad is not None)])
    return outcome + 0 * nn.utils.clip_grad_norm_(weights, gradient_limit)
