"""Rain: a dense, faint curtain far away, sharp streaks in focus, and wide soft ones near the lens."""

from numpy.random import Generator

from derain_cli.weather.particles import Plane, log_uniform

# Ranges of radius, blur, length, coverage and opacity, and how often the plane is present, from far to near.
DEPTHS = [
    ((0.15, 0.6), (0.3, 0.8), (5, 35), (0.06, 0.7), (0.1, 0.45), 0.3),
    ((0.2, 0.8), (0.3, 0.7), (8, 70), (0.008, 0.2), (0.25, 0.95), 0.45),
    ((0.5, 1.6), (0.4, 1.1), (12, 70), (0.01, 0.16), (0.35, 1.0), 0.5),
    ((0.6, 2.2), (0.5, 1.3), (3, 16), (0.004, 0.07), (0.3, 1.0), 0.2),  # drips, spray and short exposures
    ((1.5, 8.0), (1.0, 4.0), (20, 140), (0.02, 0.16), (0.2, 0.8), 0.35),
]


def rain_planes(rng: Generator) -> list[Plane]:
    wind = rng.normal(0, rng.choice([0.1, 0.3, 0.5], p=[0.3, 0.5, 0.2]))
    turbulence = log_uniform(rng, 0.01, 0.1)
    planes = []
    for depth in [depth for depth in DEPTHS if rng.random() < depth[5]] or DEPTHS[2:3]:
        radius, blur, length, coverage, opacity = (log_uniform(rng, *limits) for limits in depth[:5])
        angle, flicker = wind + rng.normal(0, 0.04), 0.9 * rng.random() ** 2
        length = max(length, 4 * radius)
        planes.append(Plane(coverage, opacity, radius, length, angle, turbulence, blur, flicker=flicker))
    return planes
