"""Weather in time: drawn planes that fall past the camera."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from derain_cli.options import Kind
from derain_cli.weather.compose import PLANES
from derain_cli.weather.fields import log_uniform
from derain_cli.weather.particles import Plane, draw_planes
from derain_cli.weather.shares import USUAL, Shares

Film = Callable[[int], np.ndarray]  # a picture for each frame number

MARGIN = 96  # a drawing is this much larger than the view, so that it repeats less plainly
SHEETS_PER_PLANE = 2  # each at its own pace, or flakes would fall as one rigid pattern
AT_THE_LENS_SHARE = 0.25


def falling_weather(
    kind: Kind, height: int, width: int, rng: Generator, zoom: float = 1, shares: Shares = USUAL
) -> Film:
    """Opacity (height, width) for each frame. Particles are `zoom` times their usual size."""
    size = round(height / zoom) + MARGIN, round(width / zoom) + MARGIN
    # Drops cross the picture between two frames, except in slow motion.
    pace = log_uniform(rng, 0.6, 25) if kind == "snow" else log_uniform(rng, 6, 40) if rng.random() < 0.25 else None
    sheets = []
    close = [_at_the_lens(zoom, rng)] if kind == "snow" and rng.random() < AT_THE_LENS_SHARE else []
    for plane in [*PLANES[kind](rng, shares), *close]:
        clear = 1 - draw_planes([replace(plane, coverage=plane.coverage / SHEETS_PER_PLANE)], *size, rng)
        sheets += [(clear, _path(plane, pace, zoom, rng)) for _ in range(SHEETS_PER_PLANE)]

    def opacity(time: int) -> np.ndarray:
        through = np.ones((height, width), np.float32)
        for clear, path in sheets:
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            offset = path(time) % clear.shape[::-1]
            matrix = np.column_stack([np.eye(2) / zoom, offset])
            through *= cv2.warpAffine(clear, matrix, (width, height), flags=flags, borderMode=cv2.BORDER_WRAP)
        return 1 - through

    return opacity


def _at_the_lens(zoom: float, rng: Generator) -> Plane:
    """Now and then a flake passes so close that it hides a good part of the view."""
    radius = log_uniform(rng, 9, 40) / zoom
    coverage, opacity, length = log_uniform(rng, 0.03, 0.2), rng.uniform(0.5, 1), radius * rng.uniform(0, 1.5)
    return Plane(
        coverage, opacity, radius, length, rng.normal(0, 0.5), 0.4, radius * rng.uniform(0.12, 0.5), 0.3 * rng.random()
    )


def _path(plane: Plane, pace: float | None, zoom: float, rng: Generator) -> Film:
    """Where in its drawing a sheet is seen, as (x, y)."""
    seed = int(rng.integers(2**32))
    if pace is None:
        return lambda time: np.random.default_rng([seed, time]).uniform(0, 10_000, 2)
    speed = pace * (0.6 + plane.radius / 3) ** 0.7 * log_uniform(rng, 0.7, 1.4) / zoom**0.5  # near ones pass faster
    angle = rng.normal(plane.angle, plane.turbulence + 0.05)
    start, velocity = rng.uniform(0, 10_000, 2), -speed * np.array([np.sin(angle), np.cos(angle)])
    period, phase = log_uniform(rng, 2, 15), rng.uniform(0, 7, 2)
    sway = speed * period * rng.uniform(0, 0.4) * np.array([1, 0.3])
    return lambda time: start + velocity * time + sway * np.sin(time / period + phase)
