"""Drawing (input, target) patches for a photo model."""

import cv2
import numpy as np
from numpy.random import Generator

from derain_cli.media.pixels import resize, to_float, to_uint8
from derain_cli.options import Kind, Weather
from derain_cli.training.recipe import Recipe
from derain_cli.training.samples import Example, Samples, draw_by_share, require_a_share
from derain_cli.training.sources import Pictures, Sources
from derain_cli.weather.camera import photograph
from derain_cli.weather.compose import add_light, composite, draw_weather, lift_opacity
from derain_cli.weather.fields import log_uniform
from derain_cli.weather.scene import collage, vary_scene

WIDEST_ZOOM = 2.1  # enlarged, a drawing stands for weather close to the lens
# Scene detail looks like weather if it is brighter than a surround of the first shape, over the second.
LOOKALIKES = {"snow": ((5, 5), (1, 1)), "rain": ((1, 7), (7, 1))}


def random_patch(pictures: Pictures, side: int, rng: Generator, zoom: float = 1) -> list[np.ndarray]:
    """The same square of each picture, enlarged `zoom` times and perhaps mirrored."""
    height, width = pictures[0].shape[:2]
    span = min(round(side / zoom), height, width)
    top, left = rng.integers(height - span + 1), rng.integers(width - span + 1)
    patches = [resize(picture[top : top + span, left : left + span], side, side) for picture in pictures]
    return [cv2.flip(patch, 1) for patch in patches] if rng.random() < 0.5 else patches


def _turned(patch: np.ndarray, rng: Generator) -> np.ndarray:
    """Some patches tilted, or a long run would learn the photos by heart."""
    if rng.random() > 0.25:
        return patch
    side = len(patch)
    turn = cv2.getRotationMatrix2D((side / 2, side / 2), rng.normal(0, 25), 1)
    return cv2.warpAffine(patch, turn, (side, side), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


def _zoom(rng: Generator, chance: float, least: float, most: float) -> float:
    return log_uniform(rng, least, most) if rng.random() < chance else 1


class Patches(Samples):
    """The stock is of drawings of weather."""

    FIRST_STOCK, STOCK, SAMPLES_PER_ITEM = 60, 600, 32
    TARGET_CHANNELS = 3
    kind: Kind

    def __init__(self, sources: Sources, recipe: Recipe, kind: Weather, seed: int, workers: int = 1) -> None:
        super().__init__(sources, recipe, kind, seed, workers)
        self.side = recipe.data.patch
        photos, pairs, layers, mix = bool(sources.photos), bool(sources.pairs), bool(sources.layers), recipe.mix
        self.shares = {
            Patches._synthetic: mix.synthetic * photos,
            Patches._weather_free: mix.weather_free * photos,
            Patches._layered: mix.layers * (photos and layers),
            Patches._lifted: mix.lifted * (photos and pairs),
            Patches._real: mix.pairs * pairs,
        }
        require_a_share(self.shares)

    def _batch(self, rng: Generator) -> list[np.ndarray]:
        return [np.dstack(make(self, rng)) for make in draw_by_share(self.shares, self.recipe.data.batch, rng)]

    def _make(self, rng: Generator) -> np.ndarray:
        return to_uint8(draw_weather(self.kind, 2 * self.side, 2 * self.side, rng))

    def examples(self, patches: int) -> list[Example]:
        samples = [sample for number in range(-(-patches // self.recipe.data.batch)) for sample in self[number]]
        return [([sample[..., :3].copy()], [sample[..., 3:].copy()]) for sample in samples]

    def _scene(self, rng: Generator, most_candidates: int = 3) -> np.ndarray:
        """The most weather-like of a few patches: what to leave alone is the hard part to learn."""
        candidates = [self._photo(rng) for _ in range(rng.integers(most_candidates) + 1)]
        scene = to_float(_turned(max(candidates, key=self._resemblance), rng))
        if rng.random() < 0.2:
            scene = collage(scene, to_float(self._photo(rng)), rng)
        return vary_scene(scene, rng)

    def _photo(self, rng: Generator) -> np.ndarray:
        zoom = _zoom(rng, 0.6, 1, 3.5) if rng.random() < 0.3 else _zoom(rng, 0.4, 0.55, 1)
        (patch,) = random_patch(self.sources.photos.draw(rng), self.side, rng, zoom)
        return cv2.transpose(patch) if rng.random() < 0.15 else patch

    def _resemblance(self, patch: np.ndarray) -> float:
        surround, extent = LOOKALIKES[self.kind]
        marks = cv2.morphologyEx(cv2.extractChannel(patch, 2), cv2.MORPH_TOPHAT, np.ones(surround, np.uint8))
        return cv2.mean(cv2.erode(marks, np.ones(extent, np.uint8)))[0]

    def _behind(self, opacity: np.ndarray, rng: Generator) -> list[np.ndarray]:
        return photograph(composite(self._scene(rng), opacity, self.kind, rng), rng)

    def _synthetic(self, rng: Generator) -> list[np.ndarray]:
        (opacity,) = random_patch((self._from_stock(rng),), self.side, rng, _zoom(rng, 0.4, 0.55, WIDEST_ZOOM))
        return self._behind(to_float(opacity), rng)

    def _weather_free(self, rng: Generator) -> list[np.ndarray]:
        return photograph([self._scene(rng, most_candidates=6)], rng) * 2

    def _layered(self, rng: Generator) -> list[np.ndarray]:
        (patch,) = random_patch(self.sources.layers.draw(rng), self.side, rng, _zoom(rng, 0.4, 0.7, 1.6))
        layer = to_float(patch)
        if rng.random() < 0.35:  # thin it out to its brightest particles
            floor = rng.uniform(0.05, 0.35)
            layer = np.maximum(layer - floor, 0) / (1 - floor)
        if rng.random() < 0.25:
            return self._behind(layer, rng)
        scene = self._scene(rng)
        return photograph([add_light(scene, layer * rng.uniform(0.6, 1.15)), scene], rng)

    def _lifted(self, rng: Generator) -> list[np.ndarray]:
        pair = random_patch(self.sources.pairs.draw(rng), self.side, rng, _zoom(rng, 0.6, 0.4, 1.3))
        opacity = lift_opacity(*map(to_float, pair)) * rng.uniform(0.8, 2)
        return self._behind(np.minimum(opacity, 1), rng)

    def _real(self, rng: Generator) -> list[np.ndarray]:
        return random_patch(self.sources.pairs.draw(rng), self.side, rng, _zoom(rng, 0.3, 0.5, 1.2))
