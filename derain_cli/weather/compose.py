"""Putting weather in front of a scene. Pictures are float32 RGB in 0..1."""

import cv2
import numpy as np
from numpy.random import Generator

from derain_cli.media.pixels import resize
from derain_cli.options import Kind
from derain_cli.weather.fields import blend, smooth_noise
from derain_cli.weather.particles import draw_planes
from derain_cli.weather.rain import rain_planes
from derain_cli.weather.shares import USUAL, Shares
from derain_cli.weather.snow import snow_planes

PLANES = {"snow": snow_planes, "rain": rain_planes}
# How often particles add their light to the scene rather than hide it. Drops are mostly transparent.
ADDITIVE_SHARE = {"snow": 0.1, "rain": 0.45}
SKYLIT_SHARE = {"snow": 0.1, "rain": 0.15}  # how often particles are markedly bluer than the scene
DRAWING_SIDE = 1200  # particle sizes suit pictures up to this long; larger ones get the same weather, enlarged


def draw_weather(kind: Kind, height: int, width: int, rng: Generator, shares: Shares = USUAL) -> np.ndarray:
    """A random fall of rain or snow, as opacity (height, width)."""
    scale = min(1, DRAWING_SIDE / max(height, width))
    size = max(1, round(height * scale)), max(1, round(width * scale))
    opacity = draw_planes(PLANES[kind](rng, shares), *size, rng)
    return resize(opacity, height, width).clip(0, 1)


def add_light(scene: np.ndarray, layer: np.ndarray) -> np.ndarray:
    return np.minimum(scene + cv2.merge([layer] * 3), 1)


def composite(scene: np.ndarray, opacity: np.ndarray, kind: Kind, rng: Generator) -> list[np.ndarray]:
    """The scene behind particles lit as it is, and the target: the scene behind their even veil alone.

    A veil cannot be told from fog or from a pale scene, so a model that removed it would shift good tones.
    """
    layers = _with_its_veil(opacity)
    if rng.random() < 0.25:  # gusts, and lamps that light only part of the fall
        strength = resize(rng.uniform(0.1, 1.4, (3, 3)).astype(np.float32), *opacity.shape).clip(0, 1)
        layers = [layer * strength for layer in layers]
    if rng.random() < 0.1:  # faint weather, which most real photos show
        faintness = rng.uniform(0.3, 0.7)
        layers = [layer * faintness for layer in layers]
    if rng.random() < ADDITIVE_SHARE[kind]:
        gain = rng.uniform(0.5, 0.9)
        return [add_light(scene, layer * gain) for layer in layers]

    colour = _particle_colour(scene, kind, rng)
    if rng.random() < 0.15:  # each catches the light in its own way
        glitter = smooth_noise(scene, rng.uniform(4, 30), rng)[..., None] * rng.normal(0.07, 0.04, 3).astype(np.float32)
        colour = (colour + glitter).clip(0, 1)
    if rng.random() < 0.3:  # light mixes linearly; squares stand in for the camera's gamma
        return [np.sqrt(np.maximum(blend(scene**2, colour**2, layer), 0)) for layer in layers]
    return [blend(scene, colour, layer) for layer in layers]


def against_the_sky(scene: np.ndarray, opacity: np.ndarray, rng: Generator) -> list[np.ndarray]:
    """As `composite`, under a pale sky that fills much of the view. The particles are darker than it is."""
    sky = (rng.uniform(0.65, 0.98) + rng.uniform(-0.01, 0.06) * np.array([-1, 0, 1])).clip(0, 1).astype(np.float32)
    grey = cv2.cvtColor(scene, cv2.COLOR_RGB2GRAY)
    scene = blend(scene, sky, (grey * rng.uniform(1, 6) + rng.uniform(-0.5, 0.6)).clip(0, rng.uniform(0.8, 1)))
    colour = sky * np.float32(rng.uniform(0.45, 0.85))
    return [blend(scene, colour, layer) for layer in _with_its_veil(opacity)]


def _with_its_veil(opacity: np.ndarray) -> list[np.ndarray]:
    return [opacity, np.full_like(opacity, np.percentile(opacity[::4, ::4], 40))]


def _particle_colour(scene: np.ndarray, kind: Kind, rng: Generator) -> np.ndarray:
    sparse = scene[::4, ::4].reshape(-1, 3)
    mean, brightest = sparse.mean(axis=0), float(sparse.max())
    # Against a bright sky this may be the darker of the two, as real flakes are.
    dimmest = min(0.68, max(0.3, 0.65 * brightest, float(mean.mean()) + 0.2))
    level = rng.uniform(dimmest, min(1.08, 0.8 + 1.2 * float(mean.mean())))
    if kind == "snow" and rng.random() < 0.12:  # under a low, dull sky, flakes are darker than it
        level = max(0.4, float(np.percentile(sparse, 85)) * rng.uniform(0.62, 0.9))
    cast = (mean + 0.05) / (mean.max() + 0.05)
    tint = cast ** (rng.uniform(0.2, 0.6) if rng.random() < 0.1 else rng.uniform(0, 0.1))
    blueness = rng.normal(0.1, 0.1) if rng.random() < SKYLIT_SHARE[kind] else rng.normal(0.01, 0.035)
    skylight = blueness * np.array([-1, 0, 1])
    return (level * (tint + skylight + rng.normal(0, 0.01, 3))).clip(0, 1).astype(np.float32)


def transplant(weathered: np.ndarray, target: np.ndarray, scene: np.ndarray, gain: float) -> np.ndarray:
    """A real pair's whole difference in brightness, with its codec's traces, before another scene."""
    seen, behind, other = (cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in (weathered, target, scene))
    room = (1.1 - other) / np.maximum(1.1 - behind, 0.4)  # particles show less before what is bright
    return (scene + ((seen - behind) * room * gain)[..., None]).clip(0, 1)


def lift_opacity(weathered: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The opacity of the real particles in a pair, free of the noise that also sets its pictures apart."""
    seen, behind = (cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in (weathered, target))
    excess = seen - behind
    noise = 2 / 255 + 2 * float(np.minimum(excess, 0).std())  # particles brighten, so what darkens is noise
    present = (cv2.GaussianBlur(excess, (0, 0), 0.8) / noise - 0.5).clip(0, 1)
    return (present * excess / np.maximum(float(seen.max()) + 0.05 - behind, 0.3)).clip(0, 1)
