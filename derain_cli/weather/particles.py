"""Drawing falling particles. Sizes are in pixels, and angles in radians from the vertical."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from derain_cli.media.pixels import resize
from derain_cli.weather.fields import log_uniform

SHAPES_PER_PLANE = 10
FINEST_BLUR = 1.2  # a softer plane is drawn small and enlarged, which looks the same


@dataclass(frozen=True)
class Plane:
    """The particles at one distance from the camera."""

    coverage: float  # share of the picture that they cover
    opacity: float
    radius: float
    length: float  # distance fallen during the exposure
    angle: float
    turbulence: float  # spread of the angle
    blur: float  # width of the edge
    roughness: float = 0  # 0 is round
    flicker: float = 0  # change of brightness and width along the path, as a drop oscillates or a flake tumbles


def _draw_particle(plane: Plane, rng: Generator) -> np.ndarray:
    """One particle's opacity, with peak 1."""
    radius = plane.radius * log_uniform(rng, 0.65, 1.5)
    half_length = plane.length / 2 * log_uniform(rng, 0.55, 1.5)
    angle = rng.normal(plane.angle, plane.turbulence)
    sine, cosine = float(np.sin(angle)), float(np.cos(angle))
    margin = radius * (1.3 + 2 * plane.roughness) + 3 * plane.blur + 2
    x, column = (
        np.arange(-reach, reach + 1, dtype=np.float32) + rng.random() - 0.5
        for reach in (int(half_length * abs(part) + margin) for part in (sine, cosine))
    )
    y = column[:, None]
    along, across = x * sine + y * cosine, x * cosine - y * sine
    past_end = along - along.clip(-half_length, half_length)

    outline: np.ndarray | float = radius
    if plane.roughness:
        bearing = np.arctan2(across, past_end + 0.3 * along)
        lobes = sum(rng.random() / n**0.5 * np.cos(n * bearing + 7 * rng.random()) for n in (2, 3, 4, 5))
        outline = radius * (1 + plane.roughness * lobes)
    position = along / (half_length + radius + plane.blur)
    swell = plane.flicker * np.sin(position * log_uniform(rng, 2, 24) + 7 * rng.random())
    particle = (1 + swell) * (1 + np.tanh((outline * (1 + swell / 2) - np.hypot(across, past_end)) / plane.blur))
    particle *= np.exp(-rng.uniform(0, 2.5) * (position - rng.uniform(-0.5, 0.5)) ** 2)
    return particle / max(particle.max(), 1e-6)


def draw_planes(planes: list[Plane], height: int, width: int, rng: Generator) -> np.ndarray:
    """The opacity of all planes together: float32 (height, width) in 0..1."""
    optical_depth = np.zeros((height, width), np.float32)
    for plane in planes:
        scale = min(1, FINEST_BLUR / plane.blur)
        small = replace(plane, radius=plane.radius * scale, length=plane.length * scale, blur=plane.blur * scale)
        drawn = _optical_depth(small, max(1, round(height * scale)), max(1, round(width * scale)), rng)
        optical_depth += np.maximum(resize(drawn, height, width), 0)
    return 1 - np.exp(-optical_depth)


def _optical_depth(plane: Plane, height: int, width: int, rng: Generator) -> np.ndarray:
    total = np.zeros((height, width), np.float32)
    for _ in range(SHAPES_PER_PLANE):
        particle = _draw_particle(plane, rng)
        tall, wide = particle.shape
        rows, columns = height + tall, width + wide
        count = rng.poisson(plane.coverage * rows * columns / max(particle.sum(), 1) / SHAPES_PER_PLANE)
        if not count:
            continue
        ys, xs = np.nonzero(particle > 0.01)
        stride = columns + wide
        corners = rng.integers(rows, size=count) * stride + rng.integers(columns, size=count)
        opacities = (plane.opacity * (0.25 + 0.75 * rng.random(count) ** 1.5)).astype(np.float32)
        depths = -np.log1p(-0.99 * opacities[:, None] * particle[ys, xs])
        canvas = np.zeros((rows + tall, stride), np.float32)
        np.add.at(canvas.ravel(), (corners[:, None] + ys * stride + xs).ravel(), depths.ravel())
        total += canvas[tall : tall + height, wide : wide + width]
    return total
