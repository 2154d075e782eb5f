"""Things in a scene that could pass for weather, and must stay. Pictures are float32 RGB in 0..1."""

import string

import cv2
import numpy as np
from numpy.random import Generator

from derain_cli.media.pixels import resize
from derain_cli.weather.fields import blend, log_uniform, smooth_noise


def bare_trees(scene: np.ndarray, rng: Generator) -> np.ndarray:
    """Branches before a pale sky: the specks of sky between them are as white as flakes."""
    height, width = scene.shape[:2]
    wood = np.zeros((2 * height, 2 * width), np.uint8)  # at twice the size, for twigs thinner than a pixel
    count = round(log_uniform(rng, 6, 45) * height * width / 128**2) + 1
    tips, bearings = rng.random((count, 2)) * (2 * width, 2 * height), rng.normal(rng.normal(0, 0.4), 0.5, count)
    length, thickness = log_uniform(rng, 40, 170), log_uniform(rng, 1, 8)
    for _ in range(rng.integers(5, 8)):
        steps = np.stack([np.sin(bearings), -np.cos(bearings)], 1) * rng.uniform(0.4, 1.2, (len(tips), 1)) * length
        limbs = np.stack([tips, tips + steps], 1).astype(np.int32)
        cv2.polylines(wood, list(limbs), False, (255,), max(1, round(thickness)))
        tips = (tips + steps).repeat(2, axis=0)
        bearings = rng.normal(bearings.repeat(2), 0.5)
        length, thickness = 0.75 * length, 0.65 * thickness
    cover = cv2.GaussianBlur(resize(wood, height, width) / np.float32(255), (0, 0), rng.uniform(0.3, 0.9))
    distance = (smooth_noise(scene, 70, rng) * 0.3 + rng.uniform(0.4, 1.2)).clip(0, 1)
    sky = (rng.uniform(0.65, 1.02) + rng.normal(0, 0.015, 3)).astype(np.float32)
    backdrop = blend(scene, sky, distance)
    bark = scene * np.float32(0.4) + np.float32(rng.uniform(0, 0.4))
    return blend(backdrop, bark, cover).clip(0, 1)


def slats(scene: np.ndarray, rng: Generator) -> np.ndarray:
    """Fences, railings and corrugated walls. Unlike streaks, their lines are evenly spaced and do not end at random."""
    height, width = scene.shape[:2]
    y, x = np.ogrid[:height, :width]
    across = (x + rng.normal(0, 0.15) * y) * (1 + rng.normal(0, 0.08) * x / width + rng.normal(0, 0.05) * y / height)
    wave = np.sin(across.astype(np.float32) * (2 * np.pi / log_uniform(rng, 4, 20)))
    ridges = np.tanh((wave - rng.uniform(-0.6, 0.9)) * log_uniform(rng, 0.7, 5))
    wall = (smooth_noise(scene, 200, rng) * 20 + 20).clip(0, 1)
    surface = cv2.GaussianBlur(scene, (0, 0), log_uniform(rng, 0.5, 5))
    lit = surface + (surface + 0.25) * cv2.merge([ridges * log_uniform(rng, 0.05, 0.5)] * 3)
    return blend(scene, lit, wall).clip(0, 1)


def trunks(scene: np.ndarray, rng: Generator) -> np.ndarray:
    """Trees and posts out of focus. They, and the light between them, are upright and soft as near drops are."""
    height, width = scene.shape[:2]
    wood = np.zeros((height, width, 4), np.uint8)
    for _ in range(rng.integers(2, 9)):
        course = rng.random() * width + rng.normal(rng.normal(0, 5), 3, 5).cumsum()
        line = np.stack([course, np.linspace(-10, height * rng.uniform(0.9, 1.4), 5)], 1).astype(np.int32)
        bark = log_uniform(rng, 20, 130) * (1 + rng.normal((0.08, 0, -0.06), 0.06))
        cv2.polylines(wood, [line], False, [*bark.tolist(), 255], round(log_uniform(rng, 4, 45)))
    leafless = (smooth_noise(scene, log_uniform(rng, 20, 90), rng) + rng.uniform(0.6, 2.5)).clip(0, 1)
    layer = wood * (leafless / 255)[..., None]
    return cv2.GaussianBlur(scene * (1 - layer[..., 3:]) + layer[..., :3], (0, 0), log_uniform(rng, 1, 5)).clip(0, 1)


def stalks(scene: np.ndarray, rng: Generator) -> np.ndarray:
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


def glints(scene: np.ndarray, rng: Generator) -> np.ndarray:
    """The scene's own brightest spots, where wet leaves and small lights would shine."""
    grey = cv2.cvtColor(scene, cv2.COLOR_RGB2GRAY)
    return _top_share(grey - 0.6 * cv2.blur(grey, (15, 15)), log_uniform(rng, 0.3, 8))


def gaps(scene: np.ndarray, rng: Generator) -> np.ndarray:
    """Sky seen through foliage. Unlike flakes, gaps come in clusters and have twigs and leaves in front of them."""
    height, width = scene.shape[:2]
    clusters = smooth_noise(scene, 28, rng) + 0.8 * smooth_noise(scene, log_uniform(rng, 4, 12), rng)
    gaps = _top_share(clusters, log_uniform(rng, 1.5, 16))
    twigs = np.zeros((height, width), np.uint8)
    for x, y, far_x, far_y in rng.integers(0, (width, height) * 2, (rng.integers(24), 4)).tolist():
        cv2.line(twigs, (x, y), (far_x, far_y), (int(rng.integers(130, 256)),), int(rng.integers(1, 3)), cv2.LINE_AA)
    grey = cv2.cvtColor(scene, cv2.COLOR_RGB2GRAY)
    detail = cv2.blur(grey, (7, 7)) - grey
    leaves = (detail / (detail.std() + 0.005) * rng.uniform(0.3, 1.5) + rng.uniform(0.5, 1.2)).clip(0, 1)
    return gaps * leaves * cv2.GaussianBlur(1 - twigs / np.float32(255), (0, 0), rng.uniform(0.3, 1))


def add_highlights(scene: np.ndarray, mask: np.ndarray, rng: Generator) -> np.ndarray:
    sky = (rng.uniform(0.6, 1.15) * np.array([rng.uniform(0.85, 1), rng.uniform(0.95, 1), 1])).astype(np.float32)
    scene = scene * np.float32(rng.uniform(0.2, 0.9))
    return np.minimum(blend(scene, np.maximum(scene, sky), mask), 1)


def add_lamps(scene: np.ndarray, rng: Generator) -> np.ndarray:
    """Lights at night. Unlike a large flake, a lamp has a burnt-out core and a wide glow."""
    height, width = scene.shape[:2]
    y, x = np.indices((height, width), np.float32, sparse=True)
    lit = scene * np.float32(rng.uniform(0.25, 0.9))
    tint = np.exp(rng.normal(0.3, 0.3) * np.array([1, 0.3, -1]))
    for _ in range(rng.integers(1, 4)):
        spread = np.hypot((x - rng.random() * width) * rng.uniform(0.7, 1.4), y - rng.random() * height)
        glow = rng.uniform(1.6, 4) / (1 + (spread / log_uniform(rng, 2, 18)) ** 2) ** rng.uniform(0.7, 1.2)
        lit += cv2.merge([glow * gain for gain in tint.tolist()])
    return np.minimum(lit, 1)


def write_on(scene: np.ndarray, rng: Generator) -> np.ndarray:
    """Captions and signs: small white marks that must stay."""
    height, width = scene.shape[:2]
    ink = np.zeros((height, width), np.uint8)
    text = "".join(rng.choice(list(string.ascii_letters + string.digits + ".:- "), 14))
    corner = (int(rng.integers(-width // 2, width // 2)), int(rng.integers(height)))
    size = log_uniform(rng, 0.3, 2)
    cv2.putText(ink, text, corner, int(rng.integers(5)), size, (255,), int(1 + 3 * size * rng.random()), cv2.LINE_AA)
    return scene + (1 - scene) * ink[..., None] * np.float32(rng.uniform(0.25, 1) / 255)


def markings(scene: np.ndarray, rng: Generator) -> np.ndarray:
    """Lane markings and strings of lights. Unlike weather, they stand in rows and shrink with distance."""
    height, width = scene.shape[:2]
    paint = np.zeros((2 * height, 2 * width), np.uint8)
    horizon = np.array([rng.normal(width, width), rng.uniform(-2, 0.5) * height])
    spacing, painted, thickness = log_uniform(rng, 0.06, 0.4), rng.uniform(0.05, 0.5), log_uniform(rng, 3, 12)
    nearness = 1 / (0.7 + spacing * (np.arange(25)[:, None] + rng.random() + [0, painted]))
    for lane in range(rng.integers(1, 4)):
        foot = np.array([rng.uniform(0, 0.7) + 0.7 * lane, 2]) * (width, height)
        for ends in nearness:
            dash = horizon + ends[:, None] * (foot - horizon)
            cv2.polylines(paint, [dash.astype(np.int32)], False, (255,), max(1, round(thickness * ends[0])))
    cover = cv2.GaussianBlur(resize(paint, height, width) / np.float32(255), (0, 0), rng.uniform(0.3, 1))
    road = scene + np.float32(rng.uniform(0, 0.9)) * (np.float32(rng.uniform(0.1, 0.65)) - scene)
    return blend(road, np.ones(3, np.float32), cover * np.float32(rng.uniform(0.3, 0.95)))


def snow_caps(scene: np.ndarray, rng: Generator) -> np.ndarray:
    """Lying snow. Unlike flakes, it rests on the upper edges of dark things."""
    grey = cv2.GaussianBlur(cv2.cvtColor(scene, cv2.COLOR_RGB2GRAY), (0, 0), size := log_uniform(rng, 0.7, 3))
    ledges = -cv2.Sobel(grey, -1, 0, 1) * (1 + 0.3 * smooth_noise(scene, 3 * size, rng))
    white = (rng.uniform(0.65, 1) * np.array([rng.uniform(0.9, 1), rng.uniform(0.96, 1), 1])).astype(np.float32)
    return blend(scene, np.maximum(scene, white), np.sqrt(_top_share(ledges, log_uniform(rng, 6, 35))))


def laden_twigs(scene: np.ndarray, rng: Generator) -> np.ndarray:
    """Clumps of snow on stems in the foreground, often out of focus. Unlike near flakes, they are opaque."""
    height, width = scene.shape[:2]
    twigs = np.zeros((height, width, 4), np.uint8)
    white, bark = rng.uniform(175, 250), [*(rng.uniform(20, 110) * np.array([1.2, 1, 0.9])).tolist(), 255]
    size = log_uniform(rng, 4, 14)
    for _ in range(rng.integers(1, 6)):
        bearing = rng.normal(0, 0.7)
        root = np.array([rng.random() * width, height])
        stem = rng.uniform(0.4, 1.3) * height * np.array([np.sin(bearing), -np.cos(bearing)])
        cv2.polylines(twigs, [np.array([root, root + stem], np.int32)], False, bark, int(rng.integers(1, 5)))
        for along in rng.random(rng.integers(2, 10)):
            centre = root + along * stem + rng.normal(0, size / 3, 2)
            axes = size * rng.uniform(1, 2.2), size * rng.uniform(1.8, 4.5)
            shade = [white * rng.uniform(0.88, 1)] * 3
            cv2.ellipse(twigs, (centre.tolist(), axes, np.degrees(bearing) + rng.normal(0, 20)), [*shade, 255], -1)
    soft = cv2.GaussianBlur(twigs, (0, 0), log_uniform(rng, 0.7, size / 2)) / np.float32(255)
    return (scene * (1 - soft[..., 3:]) + soft[..., :3]).clip(0, 1)
