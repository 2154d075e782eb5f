"""What a scene looks like in bad weather, and what a camera then does to it. Pictures are float32 RGB in 0..1."""

import string

import cv2
import numpy as np
from numpy.random import Generator

from derain_cli.media.pixels import resize
from derain_cli.weather.particles import log_uniform


def vary_scene(scene: np.ndarray, rng: Generator) -> np.ndarray:
    """Make a fair-weather photo dull, hazy, dark or soft at random, so that none of these signals weather."""
    if rng.random() < 0.12:
        scene = cv2.GaussianBlur(scene, (0, 0), log_uniform(rng, 0.5, 3))
    if rng.random() < 0.15:  # deep shadows with glints, as on wet leaves
        scene = cv2.pow(scene, rng.uniform(1.2, 2.4))
    saturation = rng.uniform(0, 1.4) if rng.random() < 0.3 else 1
    haze = rng.uniform(0, 0.65) if rng.random() < 0.25 else 0
    exposure = log_uniform(rng, 0.25, 1) if rng.random() < 0.25 else 1
    mixing = (saturation * np.eye(3) + (1 - saturation) / 3) * (1 - haze)
    airlight = haze * (rng.uniform(0.45, 0.95) + rng.normal(0, 0.02, (3, 1)))
    scene = cv2.transform(scene, exposure * np.hstack([mixing, airlight])).clip(0, 1)
    if rng.random() < 0.2:
        scene = _add_highlights(scene, _glints(scene, rng) if rng.random() < 0.45 else _gaps(scene, rng), rng)
    return _write_on(scene, rng) if rng.random() < 0.06 else scene


def _top_share(values: np.ndarray, percent: float) -> np.ndarray:
    """A soft mask of the highest values."""
    low, high = np.percentile(values[::2, ::2], [100 - percent, 100 - percent / 4]).tolist()
    return ((values - low) / max(high - low, 0.03)).clip(0, 1)


def _glints(scene: np.ndarray, rng: Generator) -> np.ndarray:
    """The scene's own brightest spots, where wet leaves and small lights would shine."""
    grey = cv2.cvtColor(scene, cv2.COLOR_RGB2GRAY)
    return _top_share(grey - 0.6 * cv2.blur(grey, (15, 15)), log_uniform(rng, 0.3, 8))


def _gaps(scene: np.ndarray, rng: Generator) -> np.ndarray:
    """Sky seen through foliage. Unlike flakes, gaps come in clusters and have twigs and leaves in front of them."""
    height, width = scene.shape[:2]

    def noise(size: float) -> np.ndarray:
        return resize(rng.standard_normal((int(height / size) + 2, int(width / size) + 2), np.float32), height, width)

    gaps = _top_share(noise(28) + 0.8 * noise(log_uniform(rng, 4, 12)), log_uniform(rng, 1.5, 16))
    twigs = np.zeros((height, width), np.uint8)
    for x, y, far_x, far_y in rng.integers(0, (width, height) * 2, (rng.integers(24), 4)).tolist():
        cv2.line(twigs, (x, y), (far_x, far_y), (int(rng.integers(130, 256)),), int(rng.integers(1, 3)), cv2.LINE_AA)
    grey = cv2.cvtColor(scene, cv2.COLOR_RGB2GRAY)
    detail = cv2.blur(grey, (7, 7)) - grey
    leaves = (detail / (detail.std() + 0.005) * rng.uniform(0.3, 1.5) + rng.uniform(0.5, 1.2)).clip(0, 1)
    return gaps * leaves * cv2.GaussianBlur(1 - twigs / np.float32(255), (0, 0), rng.uniform(0.3, 1))


def _add_highlights(scene: np.ndarray, mask: np.ndarray, rng: Generator) -> np.ndarray:
    sky = (rng.uniform(0.6, 1.15) * np.array([rng.uniform(0.85, 1), rng.uniform(0.95, 1), 1])).astype(np.float32)
    scene = scene * np.float32(rng.uniform(0.2, 0.9))
    return np.minimum(scene + cv2.merge([mask] * 3) * np.maximum(sky - scene, 0), 1)


def _write_on(scene: np.ndarray, rng: Generator) -> np.ndarray:
    """Captions and signs: small white marks that must stay."""
    height, width = scene.shape[:2]
    ink = np.zeros((height, width), np.uint8)
    text = "".join(rng.choice(list(string.ascii_letters + string.digits + ".:- "), 14))
    corner = (int(rng.integers(-width // 2, width // 2)), int(rng.integers(height)))
    cv2.putText(ink, text, corner, int(rng.integers(5)), log_uniform(rng, 0.3, 1.1), (255,), 1, cv2.LINE_AA)
    return scene + (1 - scene) * ink[..., None] * np.float32(rng.uniform(0.4, 1) / 255)


def photograph(pictures: list[np.ndarray], rng: Generator) -> list[np.ndarray]:
    """8-bit pictures with the same sharpening, noise and compression, so that only the weather differs."""
    if rng.random() < 0.25:
        radius, amount = rng.uniform(0.6, 1.5), rng.uniform(0.2, 1.1)
        pictures = [cv2.addWeighted(p, 1 + amount, cv2.GaussianBlur(p, (0, 0), radius), -amount, 0) for p in pictures]
    if rng.random() < 0.2:
        grain = rng.standard_normal(pictures[0].shape[:2], np.float32) * (log_uniform(rng, 0.7, 5) / 255)
        pictures = [picture + cv2.merge([grain] * 3) for picture in pictures]
    pictures = [cv2.convertScaleAbs(np.maximum(picture, 0), alpha=255) for picture in pictures]
    if rng.random() < 0.45:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(55, 96))]
        pictures = [np.asarray(cv2.imdecode(cv2.imencode(".jpg", p, quality)[1], cv2.IMREAD_COLOR)) for p in pictures]
    return pictures
