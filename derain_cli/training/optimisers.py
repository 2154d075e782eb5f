"""Optimisers for a network."""

from typing import Any

import torch
from torch import Tensor, nn

from derain_cli.models.network import Head
from derain_cli.training.recipe import Optimiser


class Muon(torch.optim.Optimizer):
    """Nesterov momentum whose update is orthogonalised, filter bank by filter bank (Jordan et al. 2024).

    torch's own takes only matrices, and always computes in bfloat16, which most CPUs emulate slowly.
    """

    MOMENTUM = 0.95
    # The same for every layer: scaled by fan-in, as is usual, it swells the wide layers until their ReLUs die.
    SPECTRAL_STEP = 2.4

    def __init__(self, filters: list[nn.Parameter], weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__(filters, {"lr": 0.0, "weight_decay": weight_decay})
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if not self.state[weight]:
                    self.state[weight]["momentum"] = torch.zeros_like(weight)
                momentum = self.state[weight]["momentum"].lerp_(weight.grad, 1 - self.MOMENTUM)
                update = weight.grad.lerp(momentum, self.MOMENTUM).permute(0, 2, 3, 1)
                matrix = _orthogonalise(update.flatten(1).to(self.dtype))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(matrix.reshape(update.shape).permute(0, 3, 1, 2), alpha=group["lr"] * self.SPECTRAL_STEP)


def _orthogonalise(matrix: Tensor) -> Tensor:
    """Push every singular value towards 1 by Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalise(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix


def make_optimisers(network: nn.Module, settings: Optimiser, dtype: torch.dtype) -> list[torch.optim.Optimizer]:
    """Muon for the inner convolutions, if the recipe asks for it, and Adam for the rest."""
    inner = {
        layer.weight
        for layer in network.modules()
        if settings.name == "muon" and isinstance(layer, nn.Conv2d | nn.ConvTranspose2d)
        if min(layer.weight.shape[:2]) >= 16 and layer not in _heads(network)
    }
    filters = [weight for weight in network.parameters() if weight in inner]
    rest = [weight for weight in network.parameters() if weight not in inner]
    adam = torch.optim.Adam(rest, betas=(0.9, 0.99), fused=True)
    return [adam, Muon(filters, settings.weight_decay, dtype)] if filters else [adam]


def _heads(network: nn.Module) -> list[nn.Module]:
    return [layer.project for layer in network.modules() if isinstance(layer, Head)]
