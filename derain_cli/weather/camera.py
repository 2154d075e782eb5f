"""What a camera does to a scene and its weather alike."""

import cv2
import numpy as np
from numpy.random import Generator

from derain_cli.weather.fields import log_uniform, smooth_noise


def photograph(pictures: list[np.ndarray], rng: Generator) -> list[np.ndarray]:
    """Float RGB to 8 bits, all with the same light, sharpening, noise and compression: only the weather differs."""
    if rng.random() < 0.08:
        pictures = _lamplit(pictures, rng)
    elif rng.random() < 0.13:
        balance = _white_balance(rng)
        pictures = [cv2.transform(picture, balance) for picture in pictures]
    if rng.random() < 0.15:
        contrast, lift = np.float32(rng.uniform(1, 1.5)), np.float32(rng.uniform(-0.2, 0.02))
        pictures = [(picture * contrast + lift * (contrast - 1) * 2).clip(0, 1) for picture in pictures]
    if rng.random() < 0.08:
        softness = rng.uniform(0.4, 1.1)
        pictures = [cv2.GaussianBlur(picture, (0, 0), softness) for picture in pictures]
    if rng.random() < 0.27:
        radius, amount = rng.uniform(0.6, 1.5), rng.uniform(0.2, 1.1)
        pictures = [cv2.addWeighted(p, 1 + amount, cv2.GaussianBlur(p, (0, 0), radius), -amount, 0) for p in pictures]
    if rng.random() < 0.2:
        grain = _grain(pictures[0], rng)
        pictures = [picture + grain for picture in pictures]
    pictures = [cv2.convertScaleAbs(np.maximum(picture, 0), alpha=255) for picture in pictures]
    if rng.random() < 0.04:  # noise reduction flattens small things
        pictures = [cv2.medianBlur(picture, 3) for picture in pictures]
    offset = int(rng.integers(8)) if rng.random() < 0.4 else 0  # cropping moves the grid of blocks
    if rng.random() < 0.14:
        # A video codec sends what moves as a coarse difference from the still scene, so only the weather is mangled.
        difference = cv2.addWeighted(pictures[0], 0.5, pictures[-1], -0.5, 128)
        difference = _jpeg(difference, round(log_uniform(rng, 20, 85)), offset)
        pictures[0] = cv2.addWeighted(difference, 2, pictures[-1], 1, -256)
    elif rng.random() < 0.52:
        quality = int(rng.integers(45, 96))
        pictures = [_jpeg(picture, quality, offset) for picture in pictures]
    return pictures


def _jpeg(rgb: np.ndarray, quality: int, offset: int) -> np.ndarray:
    shifted = cv2.copyMakeBorder(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), offset, 0, offset, 0, cv2.BORDER_REFLECT)
    data = cv2.imencode(".jpg", shifted, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return cv2.cvtColor(np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR))[offset:, offset:], cv2.COLOR_BGR2RGB)


def _grain(picture: np.ndarray, rng: Generator) -> np.ndarray:
    strength = np.float32(log_uniform(rng, 0.7, 5) / 255)
    if rng.random() < 0.3:  # demosaicing leaves it coarse and coloured
        size = rng.uniform(1.1, 2.5)
        return cv2.merge([smooth_noise(picture, size, rng) for _ in range(3)]) * strength
    return cv2.merge([rng.standard_normal(picture.shape[:2], np.float32) * strength] * 3)


def _white_balance(rng: Generator) -> np.ndarray:
    """A colour matrix for the light of dusk or neon, which tints the weather too."""
    gains = np.exp(rng.normal(0.05, 0.4) * np.array([1, 0.25, -1]) + rng.normal(0, 0.08, 3))
    return np.diag(gains / gains.max() * rng.uniform(0.45, 1.2))


def _lamplit(pictures: list[np.ndarray], rng: Generator) -> list[np.ndarray]:
    """Night under street lamps: pools of coloured light that make the air glow, and burn out towards white."""
    tint = np.exp(-rng.uniform(-0.2, 2.2) * np.array([0, rng.uniform(0.12, 0.4), 1])).astype(np.float32)
    light = np.exp(smooth_noise(pictures[0], log_uniform(rng, 100, 400), rng) * rng.uniform(0.1, 0.7))[..., None] * tint
    gain, glow = rng.uniform(1.2, 3.5), log_uniform(rng, 0.02, 0.5)
    return [np.tanh(light * (gain * picture * picture + glow)) for picture in pictures]
