"""Snowfall: near flakes are larger, fewer, faster across the frame and further out of focus."""

import numpy as np
from numpy.random import Generator

from derain_cli.weather.fields import log_uniform
from derain_cli.weather.particles import Plane
from derain_cli.weather.shares import USUAL, Shares

# Radius range, coverage range and how often the plane is present, from far to near.
DEPTHS = [
    ((0.2, 0.8), (0.008, 0.3), 0.5),
    ((0.7, 1.7), (0.005, 0.14), 0.65),
    ((1.5, 3.5), (0.004, 0.1), 0.65),
    ((3.0, 12.0), (0.008, 0.12), 0.42),
]
GRAIN_SHARE = 0.25  # how often countless flakes, too far off to tell apart, lie behind those


def snow_planes(rng: Generator, shares: Shares = USUAL) -> list[Plane]:
    wind = rng.uniform(0.7, np.pi - 0.7) if rng.random() < shares.sideways_snow else rng.normal(0, 0.5)
    turbulence = log_uniform(rng, 0.05, 0.6)
    shutter = log_uniform(rng, 1, 20) if rng.random() < 0.5 else rng.uniform(0, 1.5)  # flake radii per exposure
    heaviness = rng.random()
    planes = []
    for radii, (sparse, dense), _ in [depth for depth in DEPTHS if rng.random() < depth[2]] or DEPTHS[1:2]:
        radius = log_uniform(rng, *radii)
        defocused = rng.random() < min(0.85, radius / 4)
        planes.append(
            Plane(
                coverage=sparse * (dense / sparse) ** (0.6 * heaviness + 0.4 * rng.random()),
                opacity=rng.uniform(0.18 if defocused or radius < 0.8 else 0.4, min(1, 1.15 - radius / 30)),
                radius=radius,
                length=min(40, shutter * max(radius, 0.8)),
                angle=wind,
                turbulence=turbulence / (1 + shutter / 4),
                blur=0.5 + radius * rng.uniform(0.1, 0.7) if defocused else rng.uniform(0.2, min(0.9, 0.35 + radius)),
                roughness=rng.uniform(0, 0.15 if defocused else 0.45),
                flicker=rng.uniform(0, 0.3),
            )
        )
    if rng.random() < GRAIN_SHARE:
        radius, blur = log_uniform(rng, 0.15, 0.6), rng.uniform(0.2, 0.55)
        coverage, opacity = log_uniform(rng, 0.12, 0.9), log_uniform(rng, 0.1, 0.55)
        planes.append(Plane(coverage, opacity, radius, min(4, shutter / 2), wind, turbulence, blur))
    return planes
