"""Drawing (input, target) patches. A batch depends on the seed and its number alone, so a run can resume exactly."""

import cv2
import numpy as np
from numpy.random import Generator

from derain_cli.errors import UsageError
from derain_cli.media.pixels import resize, to_float, to_uint8
from derain_cli.options import Kind
from derain_cli.training.recipe import Recipe
from derain_cli.training.sources import Pictures, Sources
from derain_cli.weather.camera import photograph
from derain_cli.weather.compose import add_light, composite, draw_weather, lift_opacity
from derain_cli.weather.particles import log_uniform
from derain_cli.weather.scene import vary_scene

# Drawing weather costs more than a step's share, so drawings are reused, from a stock that grows as a run goes on.
FIRST_DRAWINGS, BATCHES_PER_DRAWING, MOST_DRAWINGS = 150, 4, 6000
WIDEST_ZOOM = {"snow": 2.2, "rain": 2.4}  # enlarged, a drawing stands for weather close to the lens
# Scene detail looks like weather if it is brighter than a surround of the first shape, over the second.
LOOKALIKES = {"snow": ((5, 5), (1, 1)), "rain": ((1, 7), (7, 1))}


def random_patch(pictures: Pictures, side: int, rng: Generator, zoom: float = 1) -> list[np.ndarray]:
    """The same square of each picture, enlarged `zoom` times and perhaps mirrored."""
    height, width = pictures[0].shape[:2]
    span = min(round(side / zoom), height, width)
    top, left = rng.integers(height - span + 1), rng.integers(width - span + 1)
    patches = [resize(picture[top : top + span, left : left + span], side, side) for picture in pictures]
    return [cv2.flip(patch, 1) for patch in patches] if rng.random() < 0.5 else patches


def _zoom(rng: Generator, chance: float, least: float, most: float) -> float:
    return log_uniform(rng, least, most) if rng.random() < chance else 1


class Patches:
    """`patches[n]` is batch n: 8-bit, of shape (batch, 2, side, side, 3), inputs before targets."""

    def __init__(self, sources: Sources, recipe: Recipe, kind: Kind, seed: int) -> None:
        self.sources, self.kind, self.seed = sources, kind, seed
        self.side, self.batch = recipe.data.patch, recipe.data.batch
        self.drawings: dict[int, np.ndarray] = {}
        self.stock = FIRST_DRAWINGS
        photos, pairs, layers, mix = bool(sources.photos), bool(sources.pairs), bool(sources.layers), recipe.mix
        shares = {
            Patches._synthetic: mix.synthetic * photos,
            Patches._weather_free: mix.weather_free * photos,
            Patches._layered: mix.layers * (photos and layers),
            Patches._lifted: mix.lifted * (photos and pairs),
            Patches._real: mix.pairs * pairs,
        }
        if not any(shares.values()):
            raise UsageError("the recipe's [mix] gives no share to the data at hand; raise one of them")
        self.makers = list(shares)
        self.chances = np.array(list(shares.values())) / sum(shares.values())

    def __getitem__(self, number: int) -> np.ndarray:
        rng = np.random.default_rng([self.seed, 0, number])
        self.stock = min(FIRST_DRAWINGS + number // BATCHES_PER_DRAWING, MOST_DRAWINGS)
        choices = rng.choice(len(self.makers), self.batch, p=self.chances)
        return np.array([self.makers[choice](self, rng) for choice in choices])

    def _scene(self, rng: Generator, most_candidates: int = 3) -> np.ndarray:
        """The most weather-like of a few patches: what to leave alone is the hard part to learn."""
        candidates = []
        for _ in range(rng.integers(most_candidates) + 1):
            (patch,) = random_patch(self.sources.photos.draw(rng), self.side, rng, _zoom(rng, 0.3, 0.6, 2.2))
            candidates.append(cv2.transpose(patch) if rng.random() < 0.15 else patch)
        return vary_scene(to_float(max(candidates, key=self._resemblance)), rng)

    def _resemblance(self, patch: np.ndarray) -> float:
        surround, extent = LOOKALIKES[self.kind]
        marks = cv2.morphologyEx(cv2.extractChannel(patch, 2), cv2.MORPH_TOPHAT, np.ones(surround, np.uint8))
        return cv2.mean(cv2.erode(marks, np.ones(extent, np.uint8)))[0]

    def _behind(self, opacity: np.ndarray, rng: Generator) -> list[np.ndarray]:
        return photograph(composite(self._scene(rng), opacity, self.kind, rng), rng)

    def _synthetic(self, rng: Generator) -> list[np.ndarray]:
        number = int(rng.integers(self.stock))
        if number not in self.drawings:
            side = self.side * 2
            drawing = draw_weather(self.kind, side, side, np.random.default_rng([self.seed, 1, number]))
            self.drawings[number] = to_uint8(drawing)
        (opacity,) = random_patch(
            (self.drawings[number],), self.side, rng, _zoom(rng, 0.35, 0.7, WIDEST_ZOOM[self.kind])
        )
        return self._behind(to_float(opacity), rng)

    def _weather_free(self, rng: Generator) -> list[np.ndarray]:
        return photograph([self._scene(rng, most_candidates=8)], rng) * 2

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
