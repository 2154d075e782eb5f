"""PSNR and SSIM, by the conventions of the deraining papers, and flicker."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from derain_cli.media.pixels import to_float
from derain_cli.options import Channel

SSIM_WINDOW = 11
SSIM_SIGMA = 1.5
LUMA_WEIGHTS = np.array([65.481, 128.553, 24.966], np.float32) / 255


def _scored_planes(first: np.ndarray, second: np.ndarray, channel: Channel) -> list[Tensor]:
    """Each as (1, C, H, W) in 0..1. Luma is Y = 16 + (65.481 R + 128.553 G + 24.966 B) / 255, unrounded."""
    if first.shape != second.shape or first.shape[2:] != (3,) or channel not in ("y", "rgb"):
        got = f"{first.shape}, {second.shape} and {channel!r}"
        raise ValueError(f"expected two arrays of one shape (height, width, 3), and y or rgb; got {got}")
    pictures = map(to_float, (first, second))
    planes = pictures if channel == "rgb" else ((rgb @ LUMA_WEIGHTS + 16 / 255)[..., None] for rgb in pictures)
    return [torch.from_numpy(np.ascontiguousarray(values)).permute(2, 0, 1)[None] for values in planes]


def psnr(first: np.ndarray, second: np.ndarray, channel: Channel = "y") -> float:
    """In dB, between RGB arrays of uint8, uint16 or float in 0..1. It is infinite for equal pictures."""
    planes, others = _scored_planes(first, second, channel)
    error = functional.mse_loss(planes, others).item()
    return -10 * math.log10(error) if error else math.inf


class Flicker:
    """Call it with each frame and its target in turn. It gives the mean absolute change of their difference."""

    def __init__(self, channel: Channel = "y") -> None:
        self.channel = channel
        self._error: Tensor | None = None

    def __call__(self, frame: np.ndarray, target: np.ndarray) -> float | None:
        """In levels of 255. The first frame has none."""
        before, self._error = self._error, torch.sub(*_scored_planes(frame, target, self.channel))
        return None if before is None else 255 * functional.l1_loss(self._error, before).item()


def batch_ssim(first: Tensor, second: Tensor) -> Tensor:
    """Mean SSIM of (N, C, H, W) in 0..1: Gaussian window, valid region, population covariance. Differentiable."""
    # In terms of the sum and the difference, four blurs serve instead of five. Centring saves float32's digits.
    total, gap = first + second - 1, first - second
    blurred = _gaussian_blur(torch.cat([total, gap, total * total, gap * gap], dim=1))
    mean_total, mean_gap, square_total, square_gap = blurred.contiguous().chunk(4, dim=1)
    gap_power, total_power = mean_gap**2, (mean_total + 1) ** 2
    gap_variance, total_variance = square_gap - gap_power, square_total - mean_total**2
    luminance = 1 - 2 * gap_power / (total_power + gap_power + 2 * 0.01**2)
    structure = 1 - 2 * gap_variance / (total_variance + gap_variance + 2 * 0.03**2)
    return (luminance * structure).mean()


def _gaussian_blur(planes: Tensor) -> Tensor:
    offsets = torch.arange(SSIM_WINDOW).to(planes) - SSIM_WINDOW // 2
    channels = planes.shape[1]
    window = torch.softmax(-(offsets**2) / (2 * SSIM_SIGMA**2), dim=0).repeat(channels, 1, 1, 1)
    across = functional.conv2d(planes.contiguous(memory_format=torch.channels_last), window, groups=channels)
    return functional.conv2d(across, window.transpose(2, 3), groups=channels)


def ssim(first: np.ndarray, second: np.ndarray, channel: Channel = "y") -> float:
    """Between arrays as `psnr` takes them. A band at a time, which keeps it in the cache and its memory small."""
    planes, (height, width) = _scored_planes(first, second, channel), first.shape[:2]
    if min(height, width) < SSIM_WINDOW:
        raise ValueError(f"expected pictures of at least {SSIM_WINDOW} pixels a side, got {first.shape}")
    valid, rows, total = height - SSIM_WINDOW + 1, max(64, 200_000 // width), 0.0
    for top in range(0, valid, rows):
        band = slice(top, top + rows + SSIM_WINDOW - 1)
        total += batch_ssim(*(values[:, :, band] for values in planes)).item() * min(rows, valid - top)
    return total / valid
