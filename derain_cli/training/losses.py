"""Losses between batches of pictures (N, 3, H, W) in 0..1."""

import torch
from torch import Tensor
from torch.nn import functional


def rmse(output: Tensor, target: Tensor) -> Tensor:
    """Mean over samples of √(MSE + 0.002²). Faint weather then counts as much as heavy weather."""
    return ((output - target).square().mean(dim=(1, 2, 3)) + 0.002**2).sqrt().mean()


def relative_error(output: Tensor, target: Tensor) -> Tensor:
    """Mean over samples of (MSE + 0.002²)^0.15: nearly a logarithm, so a decibel is worth about the same anywhere."""
    return ((output - target).square().mean(dim=(1, 2, 3)) + 0.002**2).pow(0.15).mean()


def f_measure_loss(picture: Tensor, output: Tensor, target: Tensor, threshold: float) -> Tensor:
    """1 − F between the masks of what the output and the target each change in `picture`.

    With d a pixel's mean absolute change, the target's mask is d > threshold. The output's needs a gradient, so it
    is d⁴ / (d⁴ + threshold⁴). F = (2·overlap + 1) / (both areas + 1), which makes two empty masks agree.
    """
    truth = (picture - target).abs().mean(dim=1) > threshold
    power = ((picture - output).abs().mean(dim=1) / threshold) ** 4
    found = power / (power + 1)
    return 1 - (2 * (found * truth).sum() + 1) / (found.sum() + truth.sum() + 1)


def gradient_loss(output: Tensor, target: Tensor, alpha: float) -> Tensor:
    """L1 between the gradient magnitudes √(∂x² + α·∂y²), from forward differences."""

    def magnitude(picture: Tensor) -> Tensor:
        across, down = picture.diff(dim=3)[:, :, :-1], picture.diff(dim=2)[..., :-1]
        return (across**2 + alpha * down**2 + 1e-12).sqrt()

    return functional.l1_loss(magnitude(output), magnitude(target))


def adversarial_loss(logits: Tensor, real: bool) -> Tensor:
    """Cross-entropy of the discriminator's verdicts against all real or all fake."""
    return functional.binary_cross_entropy_with_logits(logits, torch.full_like(logits, real))


def feature_loss(found: list[Tensor], wanted: list[Tensor]) -> Tensor:
    """Mean over layers of the L1 between features, as a share of the wanted ones' size, which drifts as they learn."""
    pairs = [(one.float(), other.detach().float()) for one, other in zip(found, wanted, strict=True)]
    return torch.stack([functional.l1_loss(one, other) / (other.abs().mean() + 1e-6) for one, other in pairs]).mean()
