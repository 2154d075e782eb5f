"""PSNR and SSIM, by the conventions of the deraining papers."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from derain_cli.options import Channel

SSIM_WINDOW = 11
SSIM_SIGMA = 1.5
LUMA_WEIGHTS = np.array([65.481, 128.553, 24.966], np.float32) / 255**2


def scored_planes(rgb: np.ndarray, channel: Channel) -> Tensor:
    """8-bit RGB as (1, C, H, W) in 0..1. Luma is Y = 16 + (65.481 R + 128.553 G + 24.966 B) / 255, unrounded."""
    pixels = rgb.astype(np.float32)
    planes = pixels / 255 if channel == "rgb" else (pixels @ LUMA_WEIGHTS + 16 / 255)[..., None]
    return torch.from_numpy(planes).permute(2, 0, 1)[None]


def psnr(first: Tensor, second: Tensor) -> float:
    """−10 log10(mean squared error) for values in 0..1; infinite for equal pictures."""
    error = functional.mse_loss(first, second).item()
    return -10 * math.log10(error) if error else math.inf


def ssim(first: Tensor, second: Tensor) -> Tensor:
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


def ssim_of_large(first: Tensor, second: Tensor) -> float:
    """`ssim` of one picture, a band at a time, which keeps it in the cache and its memory small."""
    height, width = first.shape[2:]
    valid, rows, total = height - SSIM_WINDOW + 1, max(64, 200_000 // width), 0.0
    for top in range(0, valid, rows):
        band = slice(top, top + rows + SSIM_WINDOW - 1)
        total += ssim(first[:, :, band], second[:, :, band]).item() * min(rows, valid - top)
    return total / valid
