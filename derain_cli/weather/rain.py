"""Rain: a dense, faint curtain far away, sharp streaks in focus, and wide soft ones near the lens."""

from numpy.random import Generator

from derain_cli.weather.fields import log_uniform
from derain_cli.weather.particles import Plane
from derain_cli.weather.shares import USUAL, Shares

# Ranges of radius, blur, length, coverage and opacity.
MIST = (0.1, 0.45), (0.25, 0.55), (3, 16), (0.3, 1.3), (0.07, 0.4)
CURTAIN = (0.15, 0.9), (0.3, 1.0), (5, 35), (0.06, 0.9), (0.09, 0.45)
THIN = (0.2, 0.8), (0.3, 0.7), (8, 70), (0.008, 0.2), (0.25, 0.95)
THICK = (0.5, 1.6), (0.4, 1.1), (12, 70), (0.01, 0.16), (0.35, 1.0)
DRIPS = (0.6, 2.5), (0.5, 1.3), (3, 16), (0.004, 0.07), (0.45, 1.0)  # also spray and short exposures
DEFOCUSED = (2.0, 9.0), (1.2, 4.5), (30, 160), (0.03, 0.16), (0.35, 0.95)
FROZEN = (0.4, 2.0), (0.3, 1.2), (0.5, 5), (0.004, 0.05), (0.3, 0.9)  # by a very short exposure

# How often each kind of fall occurs, and how often each depth is present in it.
FALLS = [
    (0.56, {MIST: 0.08, CURTAIN: 0.28, THIN: 0.45, THICK: 0.5, DRIPS: 0.35, DEFOCUSED: 0.25}),
    (0.21, {MIST: 0.75, CURTAIN: 0.6, THIN: 0.25, DRIPS: 0.1}),  # a distant downpour
    (0.23, {DEFOCUSED: 0.85, THIN: 0.2, THICK: 0.15, DRIPS: 0.45}),  # a few drops near the lens
]


def rain_planes(rng: Generator, shares: Shares = USUAL) -> list[Plane]:
    wind = rng.normal(0, rng.choice([0.1, 0.3, 0.7], p=[0.35, 0.42, 0.23]))
    turbulence = log_uniform(rng, 0.01, 0.12)
    _, presence = FALLS[rng.choice(len(FALLS), p=[share for share, _ in FALLS])]
    planes = []
    for depth in [depth for depth, chance in presence.items() if rng.random() < chance] or [THICK]:
        radius, blur, length, coverage, opacity = (log_uniform(rng, *limits) for limits in depth)
        angle, flicker = wind + rng.normal(0, 0.04), 0.9 * rng.random() ** 2
        length = max(length, 3 * radius, radius**2)  # a wide, short blur is likelier to be a leaf out of focus
        planes.append(Plane(coverage, opacity, radius, length, angle, turbulence, blur, flicker=flicker))
    if rng.random() < shares.frozen_drops:
        radius, blur, length, coverage, opacity = (log_uniform(rng, *limits) for limits in FROZEN)
        planes = [*planes[: rng.integers(2)], Plane(coverage, opacity, radius, length, wind, turbulence, blur)]
    return planes
