"""Optimisers for a network."""

from typing import Any

import torch
from torch import Tensor, nn

from derain_cli.networks.network import Head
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
        (group,) = self.param_groups
        weights = group["params"]
        for weight in weights:
            if not self.state[weight]:
                self.state[weight]["momentum"] = torch.zeros_like(weight)
        gradients = [weight.grad for weight in weights]
        momenta = [self.state[weight]["momentum"] for weight in weights]
        torch._foreach_lerp_(momenta, gradients, 1 - self.MOMENTUM)
        updates = torch._foreach_lerp(gradients, momenta, self.MOMENTUM)
        torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
        step_size = group["lr"] * self.SPECTRAL_STEP
        # Banks of one shape go together, as on a GPU the count of kernels sets the time.
        for shape in {weight.shape for weight in weights}:
            alike = [index for index, weight in enumerate(weights) if weight.shape == shape]
            banks = torch.stack([updates[index].permute(0, 2, 3, 1) for index in alike])
            steps = _orthogonalise(banks.flatten(2).to(self.dtype)).float().reshape(banks.shape) * step_size
            torch._foreach_sub_([weights[index] for index in alike], steps.permute(0, 1, 4, 2, 3).unbind())


def _orthogonalise(matrices: Tensor) -> Tensor:
    """Push every singular value of each matrix towards 1 by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalise(matrices.mT).mT
    matrices = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), matrices, beta=3.4445)
    return matrices


def make_optimisers(network: nn.Module, settings: Optimiser, dtype: torch.dtype) -> list[torch.optim.Optimizer]:
    """Muon for the inner convolutions, if the recipe asks for it, and Adam for the rest."""
    pretrained = set(getattr(network, "backbone", nn.Identity()).parameters())
    inner = {
        layer.weight
        for layer in network.modules()
        if settings.name == "muon" and isinstance(layer, nn.Conv2d | nn.ConvTranspose2d)
        if min(layer.weight.shape[:2]) >= 16 and layer not in _heads(network)
    } - pretrained
    filters = [weight for weight in network.parameters() if weight in inner]
    rest = [weight for weight in network.parameters() if weight not in inner and weight not in pretrained]
    groups: list[dict[str, Any]] = [{"params": rest}]
    if pretrained:
        slower = [weight for weight in network.parameters() if weight in pretrained]
        groups.append({"params": slower, "share_of_rate": settings.backbone_rate})
    adam = torch.optim.Adam(groups, betas=(settings.betas[0], settings.betas[1]), fused=True)
    return [adam, Muon(filters, settings.weight_decay, dtype)] if filters else [adam]


def _heads(network: nn.Module) -> list[nn.Module]:
    return [layer.project for layer in network.modules() if isinstance(layer, Head)]
