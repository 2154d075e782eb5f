"""Making many scenes, as they look in bad weather, of a few photos. Pictures are float32 RGB in 0..1."""

import cv2
import numpy as np
from numpy.random import Generator

from derain_cli.weather import lookalikes, specks
from derain_cli.weather.fields import blend, log_uniform, smooth_noise
from derain_cli.weather.shares import USUAL, Shares

# Each has a share of the same name.
STRUCTURES = [
    lookalikes.bare_trees,
    lookalikes.slats,
    lookalikes.trunks,
    lookalikes.stalks,
    specks.awns,
    specks.spots,
    lookalikes.snow_caps,
    lookalikes.markings,
]


def vary_scene(scene: np.ndarray, rng: Generator, shares: Shares = USUAL) -> np.ndarray:
    """Make a fair-weather photo dull, hazy, dark or soft at random, so that none of these signals weather."""
    if rng.random() < 0.12:
        scene = cv2.transform(scene, np.eye(3)[rng.permutation(3)])
    for add_structure in STRUCTURES:
        if rng.random() < getattr(shares, add_structure.__name__):
            scene = add_structure(scene, rng)
    if rng.random() < 0.08:
        scene = cv2.GaussianBlur(scene, (0, 0), log_uniform(rng, 0.5, 3))
    if rng.random() < 0.25:  # up to deep shadows with glints, as on wet leaves
        scene = cv2.pow(scene, log_uniform(rng, 0.6, 2.4))
    scene = in_dull_light(scene, rng)
    if rng.random() < shares.vivid_paint:
        scene = _painted(scene, rng)
    if rng.random() < shares.glints:
        scene = lookalikes.add_highlights(scene, lookalikes.glints(scene, rng), rng)
    if rng.random() < shares.lamps:
        scene = lookalikes.add_lamps(scene, rng)
    if rng.random() < shares.defocused_sky_gaps:
        scene = _defocused(lookalikes.add_highlights(scene, lookalikes.gaps(scene, rng), rng), rng)
    elif rng.random() < 0.07:
        scene = _defocused(scene, rng)
    elif rng.random() < shares.sky_gaps:
        scene = lookalikes.add_highlights(scene, lookalikes.gaps(scene, rng), rng)
    if rng.random() < shares.laden_twigs:
        scene = lookalikes.laden_twigs(scene, rng)
    return lookalikes.write_on(scene, rng) if rng.random() < shares.lettering else scene


def _painted(scene: np.ndarray, rng: Generator) -> np.ndarray:
    """Few photos have colours as pure as a coat's or a bus's, and a flake before one must give way to that colour."""
    paint = rng.permutation([rng.uniform(0.5, 1), rng.random() ** 2, rng.uniform(0, 0.15)]).astype(np.float32)
    shade = cv2.cvtColor(scene, cv2.COLOR_RGB2GRAY)[..., None] * np.float32(0.7) + np.float32(0.55)
    return blend(scene, shade * paint, (smooth_noise(scene, 120, rng) * 20 + 8).clip(0, 1)).clip(0, 1)


def collage(behind: np.ndarray, front: np.ndarray, rng: Generator) -> np.ndarray:
    """Parts of one scene before another, either of which may be out of focus."""
    shapes = smooth_noise(front, log_uniform(rng, 30, 150), rng) + 2 * cv2.cvtColor(front, cv2.COLOR_RGB2GRAY) - 1
    if rng.random() < 0.3:
        behind = _defocused(behind, rng)
    elif rng.random() < 0.2:
        return blend(behind, _defocused(front, rng), cv2.GaussianBlur(np.float32(1) * (shapes > 0), (0, 0), 3))
    return blend(behind, front, (shapes * 20).clip(0, 1))


def in_dull_light(scene: np.ndarray, rng: Generator) -> np.ndarray:
    saturation = rng.uniform(0, 1.5) if rng.random() < 0.35 else 1
    haze = rng.uniform(0, 0.7) if rng.random() < 0.3 else 0
    exposure = log_uniform(rng, 0.2, 1) if rng.random() < 0.18 else 1
    mixing = (saturation * np.eye(3) + (1 - saturation) / 3) * (1 - haze)
    airlight = haze * (rng.triangular(0.4, 0.95, 1.05) + rng.normal(0, 0.02, (3, 1)))
    return cv2.transform(scene, exposure * np.hstack([mixing, airlight])).clip(0, 1)


def _defocused(scene: np.ndarray, rng: Generator) -> np.ndarray:
    """A lens spreads each point over a disc, and the bright ones prevail."""
    radius = log_uniform(rng, 1.2, 7)
    offsets = np.arange(-int(radius) - 1, int(radius) + 2, dtype=np.float32)
    disc = (radius + 0.5 - np.hypot(offsets, offsets[:, None])).clip(0, 1)
    return np.sqrt(cv2.filter2D(scene * scene, -1, disc / disc.sum()).clip(0, 1))
