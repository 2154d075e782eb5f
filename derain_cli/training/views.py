"""Drawing labelled views of whole scenes for the detector."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from numpy.random import Generator

from derain_cli.media.pixels import resize, to_float, to_uint8
from derain_cli.models.spec import Spec
from derain_cli.options import VERDICTS, Found, Kind
from derain_cli.restore.detection import view_of
from derain_cli.training.patches import random_patch, turned
from derain_cli.training.pool import Pool
from derain_cli.training.recipe import Recipe
from derain_cli.training.samples import Example, Samples, draw_by_share, require_a_share
from derain_cli.training.sources import Sources
from derain_cli.weather.camera import photograph
from derain_cli.weather.compose import add_light, composite, draw_weather
from derain_cli.weather.fields import log_uniform
from derain_cli.weather.scene import in_dull_light, vary_scene
from derain_cli.weather.specks import DECEIVERS, clouded_night

KINDS: tuple[Kind, ...] = ("snow", "rain")
LEAST_VISIBLE = 2 / 255  # root mean square, before a plain scene
TRIES = 10
NIGHT_SHARE = 0.1
SCENE_PIXELS = 200_000  # before a zoom, which takes in the sizes that `restore` shows


class Views(Samples):
    """A sample's last channel holds its place in `VERDICTS`. The stock is of drawings of snow and of rain."""

    FIRST_STOCK, STOCK, SAMPLES_PER_ITEM = 40, 400, 24
    TARGET_CHANNELS = 1

    def __init__(self, sources: Sources, recipe: Recipe, spec: Spec, seed: int, workers: int = 1) -> None:
        super().__init__(sources, recipe, spec, seed, workers)
        self.side, mix = recipe.data.patch, recipe.mix
        self.shares: dict[tuple[Found, Callable[[Generator], np.ndarray]], float] = {
            ("none", self._weather_free): mix.weather_free,
            ("none", self._deceiver): mix.lookalikes,
            ("rain", self._layered): mix.layers * bool(sources.layers),
        }
        for kind in KINDS:
            self.shares[kind, partial(self._synthetic, kind)] = mix.synthetic / len(KINDS)
            if sources.real[kind]:
                self.shares[kind, partial(self._real, kind)] = mix.pairs / len(KINDS)
        require_a_share(self.shares)

    def _make(self, rng: Generator) -> np.ndarray:
        side = self.side * 3 // 2
        return np.dstack([to_uint8(draw_weather(kind, side, side, rng, self.recipe.synthesis)) for kind in KINDS])

    def _batch(self, rng: Generator) -> list[np.ndarray]:
        drawn = draw_by_share(self.shares, self.recipe.data.batch, rng)
        return [np.dstack([make(rng), _label(found, self.side)]) for found, make in drawn]

    def examples(self, patches: int) -> list[Example]:
        """Whole real photos and frames. Drawn weather stands in for a kind that has none."""
        pools: dict[Found, list[Pool]] = {"none": self.sources.without_weather}
        pools |= {kind: self.sources.real[kind] for kind in KINDS}
        self[0]  # lays in the stock
        rng, examples = np.random.default_rng(self.seed), list[Example]()
        for found, group in pools.items():
            views = [view_of(pictures[len(pictures) // 2]) for pool in group for pictures in pool.loaded[:patches]]
            if found != "none" and not views:
                views = [self._synthetic(found, rng) for _ in range(patches // 8)]
            examples += [([view], [_label(found, 1)]) for view in views]
        return examples

    def _view(self, pools: list[Pool], rng: Generator, closest: float = 1.4) -> np.ndarray:
        """A small folder has more than its share, so that a few hard photos are not lost among many easy ones."""
        (pool,) = draw_by_share({pool: len(pool) ** 0.5 for pool in pools}, 1, rng)
        pictures = pool.draw(rng)
        picture = pictures[rng.integers(len(pictures))]
        zoom = min(1, (SCENE_PIXELS * 3 / picture.size) ** 0.5) * log_uniform(rng, 0.6, closest)
        return to_float(turned(random_patch((picture,), self.side, rng, zoom)[0], rng))

    def _scene(self, kind: Kind, rng: Generator) -> np.ndarray:
        """One that suits this weather, since blurred flakes and streaks differ in little else."""
        closest, pick = 4 if rng.random() < 0.2 else 1.4, max if kind == "snow" else min
        views = [self._view(self.sources.without_weather, rng, closest) for _ in range(rng.integers(3) + 1)]
        scene = pick(views, key=_whiteness)
        if rng.random() < NIGHT_SHARE:
            return clouded_night(scene, rng)
        if rng.random() < 0.2:  # as real weather's scenes are
            scene = in_dull_light(scene, rng)
        return vary_scene(scene, rng, self.recipe.synthesis) if rng.random() < 0.45 else scene

    def _weather_free(self, rng: Generator) -> np.ndarray:
        return _shot(self._scene(KINDS[rng.integers(len(KINDS))], rng), rng)

    def _deceiver(self, rng: Generator) -> np.ndarray:
        return _shot(DECEIVERS[rng.integers(len(DECEIVERS))](self._view(self.sources.without_weather, rng), rng), rng)

    def _real(self, kind: Kind, rng: Generator) -> np.ndarray:
        view = self._view(self.sources.real[kind], rng)
        return _shot(in_dull_light(view, rng) if rng.random() < 0.3 else view, rng)

    def _synthetic(self, kind: Kind, rng: Generator) -> np.ndarray:
        scene = self._scene(kind, rng)
        for _ in range(TRIES):
            drawing = cv2.extractChannel(self._from_stock(rng), KINDS.index(kind))
            opacity = _shrunk(to_float(drawing), self.side, rng)
            seen, behind = composite(scene, opacity, kind, rng)
            if _is_visible(seen, behind):
                break
        return _shot(seen, rng)

    def _layered(self, rng: Generator) -> np.ndarray:
        layer, floor = _shrunk(to_float(self.sources.layers.draw(rng)[0]), self.side, rng), rng.random() ** 2 / 2
        return _shot(add_light(self._scene("rain", rng), np.maximum(layer - floor, 0) * rng.uniform(0.5, 1.2)), rng)


def _whiteness(scene: np.ndarray) -> float:
    """Of the ground."""
    return float(scene[len(scene) // 2 :: 8, ::8].min(axis=2).mean())


def _is_visible(seen: np.ndarray, behind: np.ndarray) -> bool:
    """Weather that is lost in the scene's own texture would be a wrong label."""
    texture = cv2.absdiff(behind, cv2.blur(behind, (5, 5)))[::3, ::3].mean()
    return bool(np.std(seen[::3, ::3] - behind[::3, ::3]) > LEAST_VISIBLE + 0.4 * texture)


def _label(found: Found, side: int) -> np.ndarray:
    return np.full((side, side, 1), VERDICTS.index(found), np.uint8)


def _shrunk(opacity: np.ndarray, side: int, rng: Generator) -> np.ndarray:
    """Weather looks smaller in a view than in the photo that it was reduced from."""
    repeated = np.tile(opacity, (2, 2))
    return random_patch((repeated,), side, rng, log_uniform(rng, 0.4, 1.3))[0].clip(0, 1)


def _shot(scene: np.ndarray, rng: Generator) -> np.ndarray:
    """Every kind of sample passes through the same camera, or its traces would give the label away."""
    if rng.random() < 0.5:  # or the few real photos would be known by their colours
        colours = np.diag(np.exp(rng.normal(rng.normal(0, 0.15), 0.06, 3)))
        scene = cv2.transform(cv2.pow(scene.clip(0, 1), log_uniform(rng, 0.7, 1.4)), colours).clip(0, 1)
    if rng.random() < 0.05:
        scene = cv2.transform(scene, np.full((3, 3), 1 / 3))
    if rng.random() < 0.15:
        side, smaller = len(scene), round(len(scene) * rng.uniform(0.55, 0.9))
        scene = resize(resize(scene, smaller, smaller), side, side).clip(0, 1)
    return photograph([scene], rng)[0] if rng.random() < 0.7 else to_uint8(scene)
