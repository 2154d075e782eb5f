"""Making many scenes, as they look in bad weather, of a few photos. Pictures are float32 RGB in 0..1."""

import cv2
import numpy as np
from numpy.random import Generator

from derain_cli.weather import lookalikes
from derain_cli.weather.fields import blend, log_uniform, smooth_noise

STRUCTURES = {
    lookalikes.bare_trees: 0.06,
    lookalikes.slats: 0.045,
    lookalikes.trunks: 0.035,
    lookalikes.stalks: 0.02,
    lookalikes.snow_caps: 0.04,
    lookalikes.markings: 0.025,
}


def vary_scene(scene: np.ndarray, rng: Generator) -> np.ndarray:
    """Make a fair-weather photo dull, hazy, dark or soft at random, so that none of these signals weather."""
    if rng.random() < 0.12:
        scene = cv2.transform(scene, np.eye(3)[rng.permutation(3)])
    for add_structure, chance in STRUCTURES.items():
        if rng.random() < chance:
            scene = add_structure(scene, rng)
    if rng.random() < 0.08:
        scene = cv2.GaussianBlur(scene, (0, 0), log_uniform(rng, 0.5, 3))
    if rng.random() < 0.25:  # up to deep shadows with glints, as on wet leaves
        scene = cv2.pow(scene, log_uniform(rng, 0.6, 2.4))
    scene = _in_dull_light(scene, rng)
    if rng.random() < 0.08:
        scene = lookalikes.add_highlights(scene, lookalikes.glints(scene, rng), rng)
    if rng.random() < 0.06:
        scene = lookalikes.add_lamps(scene, rng)
    if rng.random() < 0.07:
        scene = _defocused(scene, rng)
    elif rng.random() < 0.07:  # out of focus, nothing would tell gaps from flakes
        scene = lookalikes.add_highlights(scene, lookalikes.gaps(scene, rng), rng)
    if rng.random() < 0.02:
        scene = lookalikes.laden_twigs(scene, rng)
    return lookalikes.write_on(scene, rng) if rng.random() < 0.06 else scene


def collage(behind: np.ndarray, front: np.ndarray, rng: Generator) -> np.ndarray:
    """Parts of one scene before another, either of which may be out of focus."""
    shapes = smooth_noise(front, log_uniform(rng, 30, 150), rng) + 2 * cv2.cvtColor(front, cv2.COLOR_RGB2GRAY) - 1
    if rng.random() < 0.3:
        behind = _defocused(behind, rng)
    elif rng.random() < 0.2:
        return blend(behind, _defocused(front, rng), cv2.GaussianBlur(np.float32(1) * (shapes > 0), (0, 0), 3))
    return blend(behind, front, (shapes * 20).clip(0, 1))


def _in_dull_light(scene: np.ndarray, rng: Generator) -> np.ndarray:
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
