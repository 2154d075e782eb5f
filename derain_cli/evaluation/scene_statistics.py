"""The natural-scene statistics behind NIQE and BRISQUE (Mittal, Bovik et al.), as their MATLAB code defines them."""

from functools import cache

import cv2
import numpy as np
from scipy.special import gamma

SHAPES = np.arange(0.2, 10.0005, 0.001)
NEIGHBOUR_SHIFTS = [(0, 1), (1, 0), (1, 1), (1, -1)]
HALVING_TAPS = np.array([-3, -9, 29, 111, 111, 29, -9, -3]) / 256  # MATLAB's antialiased bicubic


def grey(rgb: np.ndarray) -> np.ndarray:
    return np.round(rgb @ [0.298936021293775, 0.587043074451121, 0.114020904255103])


def halve(picture: np.ndarray) -> np.ndarray:
    return cv2.sepFilter2D(picture, -1, HALVING_TAPS, HALVING_TAPS, anchor=(3, 3), borderType=cv2.BORDER_REFLECT)[
        ::2, ::2
    ]


def normalise(picture: np.ndarray, border: int) -> tuple[np.ndarray, np.ndarray]:
    """Mean-subtracted, contrast-normalised coefficients, and the local contrast."""
    picture = np.ascontiguousarray(picture)
    mean, square = (cv2.GaussianBlur(values, (7, 7), 7 / 6, borderType=border) for values in (picture, picture**2))
    contrast = np.sqrt(np.abs(square - mean**2))
    return (picture - mean) / (contrast + 1), contrast


@cache
def _moment_ratios() -> np.ndarray:
    return gamma(2 / SHAPES) ** 2 / (gamma(1 / SHAPES) * gamma(3 / SHAPES))


def shape_for(ratio: float) -> float:
    """The generalised Gaussian whose E[|x|]² / E[x²] is nearest to `ratio`."""
    return float(SHAPES[np.argmin(np.abs(_moment_ratios() - ratio))])


def spread_to_scale(shape: float) -> float:
    return float(np.sqrt(gamma(1 / shape) / gamma(3 / shape)))


def fit_asymmetric(values: np.ndarray) -> tuple[float, float, float, float]:
    """An asymmetric generalised Gaussian's shape, mean, and left and right spreads; NaN for flat input."""
    below, above = values[values < 0], values[values > 0]
    if not (below.size and above.size):
        return (np.nan,) * 4
    left, right = np.sqrt(np.mean(below**2)), np.sqrt(np.mean(above**2))
    skew = left / right
    ratio = np.mean(np.abs(values)) ** 2 / np.mean(values**2)
    shape = shape_for(ratio * (skew**3 + 1) * (skew + 1) / (skew**2 + 1) ** 2)
    return shape, (right - left) * spread_to_scale(shape) * gamma(2 / shape) / gamma(1 / shape), left, right


def neighbour_fits(coefficients: np.ndarray) -> list[tuple[float, float, float, float]]:
    return [fit_asymmetric(coefficients * np.roll(coefficients, shift, (0, 1))) for shift in NEIGHBOUR_SHIFTS]
