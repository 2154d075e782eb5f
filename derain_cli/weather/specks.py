"""Scenes of specks and fine lines, which little but the whole picture tells from weather. Float32 RGB in 0..1."""

import cv2
import numpy as np
from numpy.random import Generator

from derain_cli.media.pixels import resize
from derain_cli.weather.fields import blend, log_uniform, smooth_noise


def _canvas(scene: np.ndarray) -> np.ndarray:
    """Twice the size, for marks that are thinner than a pixel."""
    return np.zeros((2 * scene.shape[0], 2 * scene.shape[1], 3), np.uint8)


def _light(canvas: np.ndarray, rng: Generator) -> np.ndarray:
    small = resize(canvas, len(canvas) // 2, canvas.shape[1] // 2) / np.float32(255)
    return cv2.GaussianBlur(small, (0, 0), rng.uniform(0.3, 0.9))


def _at_night(scene: np.ndarray, lights: np.ndarray, rng: Generator) -> np.ndarray:
    """`lights` in a dark sky, above what is left of the scene."""
    down = np.linspace(0, 1, len(scene), dtype=np.float32)[:, None]
    zenith, horizon = (log_uniform(rng, 0.01, 0.35) * np.exp(rng.normal((-0.3, -0.1, 0.3), 0.25)) for _ in range(2))
    sky = (zenith + down[..., None] * (1.5 * horizon - zenith)).astype(np.float32)
    hills = 0.06 * smooth_noise(scene, 90, rng) - 0.3 * cv2.cvtColor(scene, cv2.COLOR_RGB2GRAY)
    land = ((down + hills - rng.uniform(0.4, 1.3)) * 60).clip(0, 1)
    return blend(sky + lights, scene * np.float32(log_uniform(rng, 0.05, 0.7)), land).clip(0, 1)


def clouded_night(scene: np.ndarray, rng: Generator) -> np.ndarray:
    """The same sky without stars, so that what falls before it is not taken for them."""
    return _at_night(scene, np.zeros_like(scene), rng)


def _points(density: np.ndarray, rng: Generator) -> np.ndarray:
    """A map of single pixels, of which few are bright."""
    lit = rng.random(density.shape, np.float32) < density
    points = np.zeros_like(density)
    points[lit] = (rng.pareto(rng.uniform(1, 2), lit.sum()) + 1).clip(0, 80)
    return points


def stars(scene: np.ndarray, rng: Generator) -> np.ndarray:
    clouds = np.exp(rng.uniform(0, 0.7) * (smooth_noise(scene, 110, rng) + 0.5 * smooth_noise(scene, 18, rng)))
    size = log_uniform(rng, 0.4, 1.3)
    points = _points(clouds * log_uniform(rng, 0.002, 0.12) / size**2, rng) * log_uniform(rng, 0.15, 1) * size**2
    tints = 1 + rng.normal(0, 0.1, (*points.shape, 1)).astype(np.float32) * np.array([1, 0, -1], np.float32)
    glow = clouds[..., None] * (rng.uniform(0, 0.1) * rng.uniform(0.7, 1.1, 3)).astype(np.float32)
    lights = cv2.GaussianBlur(points[..., None] * tints, (0, 0), size)
    if rng.random() < 0.5:  # the brightest have haloes, in their own colours
        lights += cv2.GaussianBlur(np.maximum(points - 1, 0)[..., None] * tints**4, (0, 0), 3 * size) * 2
    return _at_night(scene, lights + glow, rng)


def star_trails(scene: np.ndarray, rng: Generator) -> np.ndarray:
    canvas = _canvas(scene)
    extent = np.array(canvas.shape[1::-1])
    pole = extent * rng.normal(0.5, log_uniform(rng, 0.3, 3), 2)
    sweep = np.linspace(0, log_uniform(rng, 25, 400) / (np.hypot(*(pole - extent / 2)) + extent[0] / 3), 12)
    for start in extent * rng.uniform(-0.2, 1.2, (round(log_uniform(rng, 3, 25) * extent.prod() / 1e4), 2)):
        turned = complex(*(start - pole)) * np.exp(1j * sweep)
        brightness = rng.random() ** 2.5
        colour = (40 + 215 * brightness) * (1 + rng.normal(0, 0.15) * np.array([1, 0, -1]))
        arc = (pole + np.stack([turned.real, turned.imag], 1)).astype(np.int32)
        cv2.polylines(canvas, [arc], False, colour.tolist(), 1 + int(2.5 * brightness), cv2.LINE_AA)
    return _at_night(scene, _light(canvas, rng), rng)


def sparks(scene: np.ndarray, rng: Generator) -> np.ndarray:
    """They fly out from a fire, on curved paths."""
    canvas = _canvas(scene)
    extent = np.array(canvas.shape[1::-1])
    fire, length, time = extent * rng.uniform((0.1, 0.5), (0.9, 1.1)), log_uniform(rng, 2, 90), np.linspace(0, 1, 6)
    colour = np.array([255, rng.uniform(110, 235), rng.uniform(30, 170)])
    for _ in range(round(log_uniform(rng, 20, 400))):
        heading = rng.normal((0, -0.7), 0.6)
        path = np.outer(time, heading) + np.outer(time**2, rng.normal(0, 0.3, 2))
        line = (fire + heading * extent * rng.uniform(0.1, 0.6) + length * path).astype(np.int32)
        cv2.polylines(canvas, [line], False, (colour * rng.uniform(0.4, 1.3)).tolist(), int(rng.integers(1, 5)))
    height, width = scene.shape[:2]
    y, x = np.indices((height, width), np.float32, sparse=True)
    reach = np.hypot(x - fire[0] / 2, (y - fire[1] / 2) / 2) / log_uniform(rng, 10, 50)
    flames = np.exp(0.5 * smooth_noise(scene, 14, rng) + 1 - reach)[..., None] * colour / 255
    return (scene * log_uniform(rng, 0.03, 0.4) + flames + _light(canvas, rng)).clip(0, 1).astype(np.float32)


def spray(scene: np.ndarray, rng: Generator) -> np.ndarray:
    """Droplets that crowd around the foam that throws them."""
    depth = smooth_noise(scene, log_uniform(rng, 70, 200), rng) + 0.25 * smooth_noise(scene, 12, rng) - rng.random()
    size = log_uniform(rng, 0.5, 2)
    droplets = _points(np.exp(np.minimum(depth, 0) * rng.uniform(2, 6)) * 0.2 / size**2, rng) * size**2
    foam = depth * rng.uniform(1, 4) + 0.2 * smooth_noise(scene, 3, rng) * (depth > 0)
    cover = (cv2.GaussianBlur(droplets, (0, 0), size) + np.maximum(foam, 0)).clip(0, rng.uniform(0.8, 1))
    return blend(scene, (rng.uniform(0.8, 1) * rng.uniform((0.9, 0.96, 0.99), 1)).astype(np.float32), cover)


def spots(scene: np.ndarray, rng: Generator) -> np.ndarray:
    """On a hide or a cloth. Unlike flakes, they are of one size, never overlap and stop at its edge."""
    canvas, pitch = _canvas(scene), log_uniform(rng, 12, 60)
    radius, disorder, oval = pitch * rng.uniform(0.1, 0.28), pitch * rng.uniform(0.03, 0.2), rng.uniform(0.6, 1)
    for row, y in enumerate(np.arange(0, len(canvas), pitch)):
        for x in np.arange(row % 2 * pitch / 2, canvas.shape[1], pitch):
            width = 2 * radius * rng.uniform(0.7, 1.2)
            cv2.ellipse(canvas, (rng.normal((x, y), disorder).tolist(), (width, width * oval), 0), (255,) * 3, -1)
    shading = 1 + 0.2 * smooth_noise(scene, 60, rng)[..., None]
    hide = cv2.blur(scene, (9, 9)) * np.float32(0.4) + rng.uniform(0, 0.5, 3).astype(np.float32)
    spotted = (hide + (1 - hide) * _light(canvas, rng) * np.float32(rng.uniform(0.4, 1))) * shading
    body = ((smooth_noise(scene, 130, rng) + rng.uniform(-0.4, 0.8)) * 25).clip(0, 1)
    return blend(scene, spotted, body).clip(0, 1)


def awns(scene: np.ndarray, rng: Generator) -> np.ndarray:
    """The bristles of barley, and whiskers. Unlike streaks, they fan out from a root."""
    canvas, lean, length = _canvas(scene), rng.normal(0, 0.4), log_uniform(rng, 40, 260)
    straw = np.array([1, rng.uniform(0.85, 1.05), rng.uniform(0.35, 0.9)])
    for _ in range(round(log_uniform(rng, 1, 7) * canvas.size / 3e4 * 60 / length) + 1):
        root, bearing = rng.uniform(0, 1.2, 2) * canvas.shape[1::-1], rng.normal(lean, 0.25)
        for along, angle in zip(rng.random(14), rng.normal(bearing, 0.12, 14), strict=True):
            start = root + 0.4 * along * length * np.array([np.sin(bearing), -np.cos(bearing)])
            line = np.array([start, start + length * np.array([np.sin(angle), -np.cos(angle)])], np.int32)
            colour = straw * rng.uniform(70, 255)
            cv2.polylines(canvas, [line], False, colour.tolist(), int(rng.integers(1, 3)), cv2.LINE_AA)
    field = (cv2.blur(scene, (7, 7)) * 0.4 + straw * rng.uniform(0, 0.4)).astype(np.float32)
    return (field + (1 - field) * _light(canvas, rng)).clip(0, 1)


DECEIVERS = [stars, stars, star_trails, sparks, spray, spots, awns]
