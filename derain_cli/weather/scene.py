"""What a scene looks like in bad weather, and what in it could pass for weather. Pictures are float32 RGB in 0..1."""

import string

import cv2
import numpy as np
from numpy.random import Generator

from derain_cli.media.pixels import resize
from derain_cli.weather.particles import log_uniform


def vary_scene(scene: np.ndarray, rng: Generator) -> np.ndarray:
    """Make a fair-weather photo dull, hazy, dark or soft at random, so that none of these signals weather."""
    if rng.random() < 0.07:
        scene = _bare_trees(scene, rng)
    elif rng.random() < 0.045:
        scene = _slats(scene, rng)
    elif rng.random() < 0.02:
        scene = _stalks(scene, rng)
    if rng.random() < 0.12:
        scene = cv2.GaussianBlur(scene, (0, 0), log_uniform(rng, 0.5, 3))
    if rng.random() < 0.15:  # deep shadows with glints, as on wet leaves
        scene = cv2.pow(scene, rng.uniform(1.2, 2.4))
    saturation = rng.uniform(0, 1.4) if rng.random() < 0.3 else 1
    haze = rng.uniform(0, 0.7) if rng.random() < 0.3 else 0
    exposure = log_uniform(rng, 0.25, 1) if rng.random() < 0.16 else 1
    mixing = (saturation * np.eye(3) + (1 - saturation) / 3) * (1 - haze)
    airlight = haze * (rng.triangular(0.4, 0.95, 1.05) + rng.normal(0, 0.02, (3, 1)))
    scene = cv2.transform(scene, exposure * np.hstack([mixing, airlight])).clip(0, 1)
    if rng.random() < 0.2:
        scene = _add_highlights(scene, _glints(scene, rng) if rng.random() < 0.45 else _gaps(scene, rng), rng)
    if rng.random() < 0.06:
        scene = _add_lamps(scene, rng)
    return _write_on(scene, rng) if rng.random() < 0.06 else scene


def _noise(scene: np.ndarray, size: float, rng: Generator) -> np.ndarray:
    """Smooth noise over the scene, with blobs about `size` across."""
    height, width = scene.shape[:2]
    return resize(rng.standard_normal((int(height / size) + 2, int(width / size) + 2), np.float32), height, width)


def _bare_trees(scene: np.ndarray, rng: Generator) -> np.ndarray:
    """Branches before a pale sky: the specks of sky between them are as white as flakes."""
    height, width = scene.shape[:2]
    wood = np.zeros((2 * height, 2 * width), np.uint8)  # at twice the size, for twigs thinner than a pixel
    count = round(log_uniform(rng, 6, 45))
    tips, bearings = rng.random((count, 2)) * (2 * width, 2 * height), rng.normal(rng.normal(0, 0.4), 0.5, count)
    length, thickness = log_uniform(rng, 25, 90), rng.uniform(1, 6)
    for _ in range(rng.integers(5, 8)):
        steps = np.stack([np.sin(bearings), -np.cos(bearings)], 1) * rng.uniform(0.4, 1.2, (len(tips), 1)) * length
        limbs = np.stack([tips, tips + steps], 1).astype(np.int32)
        cv2.polylines(wood, list(limbs), False, (255,), max(1, round(thickness)))
        tips = (tips + steps).repeat(2, axis=0)
        bearings = rng.normal(bearings.repeat(2), 0.5)
        length, thickness = 0.75 * length, 0.65 * thickness
    cover = cv2.GaussianBlur(resize(wood, height, width) / np.float32(255), (0, 0), rng.uniform(0.3, 0.9))
    distance = (_noise(scene, 70, rng) * 0.3 + rng.uniform(0.4, 1.2)).clip(0, 1)
    sky = (rng.uniform(0.65, 1.02) + rng.normal(0, 0.015, 3)).astype(np.float32)
    backdrop = scene + cv2.merge([distance] * 3) * (sky - scene)
    bark = scene * np.float32(0.4) + np.float32(rng.uniform(0, 0.4))
    return (backdrop + cv2.merge([cover] * 3) * (bark - backdrop)).clip(0, 1)


def _slats(scene: np.ndarray, rng: Generator) -> np.ndarray:
    """Fences, railings and corrugated walls. Unlike streaks, their lines are evenly spaced and do not end at random."""
    height, width = scene.shape[:2]
    y, x = np.ogrid[:height, :width]
    across = (x + rng.normal(0, 0.15) * y) * (1 + rng.normal(0, 0.08) * x / width + rng.normal(0, 0.05) * y / height)
    wave = np.sin(across.astype(np.float32) * (2 * np.pi / log_uniform(rng, 4, 20)))
    ridges = np.tanh((wave - rng.uniform(-0.6, 0.9)) * log_uniform(rng, 0.7, 5))
    wall = (_noise(scene, 200, rng) * 20 + 20).clip(0, 1)
    surface = cv2.GaussianBlur(scene, (0, 0), log_uniform(rng, 0.5, 5))
    lit = surface + (surface + 0.25) * cv2.merge([ridges * log_uniform(rng, 0.05, 0.5)] * 3)
    return (scene + cv2.merge([wall] * 3) * (lit - scene)).clip(0, 1)


def _stalks(scene: np.ndarray, rng: Generator) -> np.ndarray:
    """Grass and straw, often out of focus. Only their colour tells them from streaks."""
    height, width = scene.shape[:2]
    green = np.array([rng.uniform(0.5, 0.95), 1, rng.uniform(0.25, 0.6)]) * rng.uniform(0.25, 0.55)
    meadow = (scene + rng.uniform(0, 0.9) * (green * (0.6 + scene) - scene)).astype(np.float32)
    meadow = cv2.convertScaleAbs(meadow, alpha=255)
    lean, thickest = rng.normal(0, 0.15), round(log_uniform(rng, 2, 7))
    for _ in range(round(log_uniform(rng, 6, 120))):
        root, bearing = rng.random(2) * (width, 1.3 * height), rng.normal(lean, 0.12)
        tip = root + log_uniform(rng, 15, 80) * np.array([np.sin(bearing), -np.cos(bearing)])
        colour = np.array([rng.uniform(0.65, 1.25), 1, rng.uniform(0.25, 0.5)]) * rng.uniform(90, 205)
        line = np.array([root, tip], np.int32)
        cv2.polylines(meadow, [line], False, colour.tolist(), int(rng.integers(thickest)) + 1, cv2.LINE_AA)
    return cv2.GaussianBlur(meadow, (0, 0), log_uniform(rng, 1, 3)) / np.float32(255)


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
    clusters = _noise(scene, 28, rng) + 0.8 * _noise(scene, log_uniform(rng, 4, 12), rng)
    gaps = _top_share(clusters, log_uniform(rng, 1.5, 16))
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


def _add_lamps(scene: np.ndarray, rng: Generator) -> np.ndarray:
    """Lights at night. Unlike a large flake, a lamp has a burnt-out core and a wide glow."""
    height, width = scene.shape[:2]
    y, x = np.ogrid[:height, :width]
    lit = scene * np.float32(rng.uniform(0.25, 0.9))
    tint = np.exp(rng.normal(0.3, 0.3) * np.array([1, 0.3, -1]))
    for _ in range(rng.integers(1, 4)):
        spread = np.hypot((x - rng.random() * width) * rng.uniform(0.7, 1.4), y - rng.random() * height)
        glow = rng.uniform(1.6, 4) / (1 + (spread / log_uniform(rng, 2, 18)) ** 2) ** rng.uniform(0.7, 1.2)
        lit += (glow[..., None] * tint).astype(np.float32)
    return np.minimum(lit, 1)


def _write_on(scene: np.ndarray, rng: Generator) -> np.ndarray:
    """Captions and signs: small white marks that must stay."""
    height, width = scene.shape[:2]
    ink = np.zeros((height, width), np.uint8)
    text = "".join(rng.choice(list(string.ascii_letters + string.digits + ".:- "), 14))
    corner = (int(rng.integers(-width // 2, width // 2)), int(rng.integers(height)))
    cv2.putText(ink, text, corner, int(rng.integers(5)), log_uniform(rng, 0.3, 1.1), (255,), 1, cv2.LINE_AA)
    return scene + (1 - scene) * ink[..., None] * np.float32(rng.uniform(0.4, 1) / 255)
