"""Drawing (input, target) patches for a photo model."""

from typing import cast

import cv2
import numpy as np
from numpy.random import Generator

from derain_cli.media.pixels import resize, to_float, to_uint8
from derain_cli.models.guide import USUAL_PIXELS, evidence, largeness
from derain_cli.models.spec import Spec
from derain_cli.options import Kind
from derain_cli.training.clips import WeatherClip, with_clear_weather, with_true_background
from derain_cli.training.pool import Pictures
from derain_cli.training.recipe import Recipe
from derain_cli.training.samples import Example, Samples, draw_by_share, require_a_share
from derain_cli.training.sources import Sources
from derain_cli.weather.camera import photograph
from derain_cli.weather.compose import add_light, against_the_sky, composite, draw_weather, lift_opacity, transplant
from derain_cli.weather.fields import log_uniform
from derain_cli.weather.scene import collage, vary_scene
from derain_cli.weather.specks import DECEIVERS

WIDEST_ZOOM = 2.1  # enlarged, a drawing stands for weather close to the lens
USUAL_SCALES, LARGE_SCALES = (0.5, 3.5), (1.3, 9)  # the sides of the photos that patches stand for, against the usual
CLOSEST = 7  # zoom
# The mean and spread of the detector's verdicts.
WEATHER_LOG_ODDS, MISSED_LOG_ODDS, CALM_LOG_ODDS = (3, 2.3), (-2.4, 1.2), (-3.8, 1.7)
MISSED_SHARE = 0.02  # of patches with weather
CALM_SCENE_SHARE = 0.55  # of patches without weather; the rest are clear parts of a scene that has some
ALONE_SHARE = 0.2  # of patches, which stand for a picture's smallest copy
# Scene detail looks like weather if it is brighter than a surround of the first shape, over the second.
LOOKALIKES = {"snow": ((5, 5), (1, 1)), "rain": ((1, 7), (7, 1))}


def random_patch(pictures: Pictures, side: int, rng: Generator, zoom: float = 1) -> list[np.ndarray]:
    """The same square of each picture, enlarged `zoom` times and perhaps mirrored."""
    height, width = pictures[0].shape[:2]
    span = min(round(side / zoom), height, width)
    top, left = rng.integers(height - span + 1), rng.integers(width - span + 1)
    patches = [resize(picture[top : top + span, left : left + span], side, side) for picture in pictures]
    return [cv2.flip(patch, 1) for patch in patches] if rng.random() < 0.5 else patches


def _whole(squares: Pictures, side: int, rng: Generator) -> list[np.ndarray]:
    return random_patch(squares, side, rng, side / len(squares[0]))


def _coarseness(opacity: np.ndarray) -> float:
    return float(resize(opacity, 4, 4).std())


def turned(patch: np.ndarray, rng: Generator) -> np.ndarray:
    """Some patches tilted, or a long run would learn the photos by heart."""
    if rng.random() > 0.25:
        return patch
    side = len(patch)
    turn = cv2.getRotationMatrix2D((side / 2, side / 2), rng.normal(0, 25), 1)
    return cv2.warpAffine(patch, turn, (side, side), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


def _zoom(rng: Generator, chance: float, least: float, most: float) -> float:
    return log_uniform(rng, least, most) if rng.random() < chance else 1


class Patches(Samples):
    """The stock is of drawings of weather. A guided model's input also has the last two planes of its guide."""

    FIRST_STOCK, STOCK, SAMPLES_PER_ITEM = 60, 600, 32
    TARGET_CHANNELS = 3

    def __init__(self, sources: Sources, recipe: Recipe, spec: Spec, seed: int, workers: int = 1) -> None:
        super().__init__(sources, recipe, spec, seed, workers)
        self.side, self.kind, mix = recipe.data.patch, cast(Kind, spec.kind), recipe.mix
        photos, real = bool(sources.photos), bool(sources.pairs or sources.weather_clips)
        self.shares = {
            Patches._synthetic: mix.synthetic * photos,
            Patches._weather_free: mix.weather_free * photos,
            Patches._deceiver: mix.lookalikes * (photos and spec.guided),
            Patches._layered: mix.layers * (photos and bool(sources.layers)),
            Patches._lifted: mix.lifted * (photos and real),
            Patches._real: mix.pairs * real,
        }
        require_a_share(self.shares)

    def _batch(self, rng: Generator) -> list[np.ndarray]:
        samples = []
        for make in draw_by_share(self.shares, self.recipe.data.batch, rng):
            close = rng.random() < self.recipe.synthesis.close_ups * self.spec.guided
            scale = log_uniform(rng, *(LARGE_SCALES if close else USUAL_SCALES))
            picture, target = make(
                self, rng, min(CLOSEST, max(scale, 3) ** rng.triangular(0.2, 1, 1.2)) if close else 1
            )
            facts = []
            if self.spec.guided:
                facts = self._facts(self._log_odds(make, rng), scale if close or rng.random() > ALONE_SHARE else 0)
            samples.append(cv2.merge([picture, *facts, target]))
        return samples

    def _log_odds(self, make: object, rng: Generator) -> float:
        """A patch has no scene around it to show the detector, so a verdict is drawn, errors and all."""
        if make is Patches._deceiver:
            return rng.normal(*CALM_LOG_ODDS)
        if make is Patches._weather_free:
            return rng.normal(*(CALM_LOG_ODDS if rng.random() < CALM_SCENE_SHARE else WEATHER_LOG_ODDS))
        return rng.normal(*(MISSED_LOG_ODDS if rng.random() < MISSED_SHARE else WEATHER_LOG_ODDS))

    def _facts(self, log_odds: float, scale: float) -> list[np.ndarray]:
        facts = (1 + evidence(log_odds)) / 2, scale and largeness(USUAL_PIXELS * scale**2)
        return [np.full((self.side, self.side), round(255 * fact), np.uint8) for fact in facts]

    def _make(self, rng: Generator) -> np.ndarray:
        return to_uint8(draw_weather(self.kind, 2 * self.side, 2 * self.side, rng, self.recipe.synthesis))

    def examples(self, patches: int) -> list[Example]:
        samples = [sample for number in range(-(-patches // self.recipe.data.batch)) for sample in self[number]]
        return [([sample[..., :3].copy()], [sample[..., -3:].copy()]) for sample in samples]

    def _scene(self, rng: Generator, zoom: float, most_candidates: int = 3) -> np.ndarray:
        """The most weather-like of a few patches: what to leave alone is the hard part to learn."""
        candidates = [self._photo(rng, zoom) for _ in range(rng.integers(most_candidates) + 1)]
        scene = to_float(turned(max(candidates, key=self._resemblance), rng))
        if rng.random() < 0.2:
            scene = collage(scene, to_float(self._photo(rng, zoom)), rng)
        return vary_scene(scene, rng, self.recipe.synthesis)

    def _photo(self, rng: Generator, zoom: float) -> np.ndarray:
        usual = _zoom(rng, 0.6, 1, 3.5) if rng.random() < 0.3 else _zoom(rng, 0.4, 0.55, 1)
        if zoom > 1:  # a camera's pixels hold more detail than an enlargement's, so scenes grow less than weather
            usual = max(usual, zoom ** rng.random())
        if self.sources.weather_clips and rng.random() < self.recipe.synthesis.clip_backgrounds:
            photo = WeatherClip(*self.sources.weather_clips.draw(rng)).background
        else:
            (photo,) = self.sources.photos.draw(rng)
        (patch,) = random_patch((photo,), self.side, rng, usual)
        return cv2.transpose(patch) if rng.random() < 0.15 else patch

    def _resemblance(self, patch: np.ndarray) -> float:
        surround, extent = LOOKALIKES[self.kind]
        marks = cv2.morphologyEx(cv2.extractChannel(patch, 2), cv2.MORPH_TOPHAT, np.ones(surround, np.uint8))
        return cv2.mean(cv2.erode(marks, np.ones(extent, np.uint8)))[0]

    def _behind(self, opacity: np.ndarray, rng: Generator, zoom: float) -> list[np.ndarray]:
        scene = self._scene(rng, zoom)
        if self.kind == "snow" and rng.random() < self.recipe.synthesis.backlit_snow:
            return photograph(against_the_sky(scene, opacity, rng), rng)
        return photograph(composite(scene, opacity, self.kind, rng), rng)

    def _synthetic(self, rng: Generator, zoom: float) -> list[np.ndarray]:
        def drawn() -> np.ndarray:
            return random_patch((self._from_stock(rng),), self.side, rng, zoom * _zoom(rng, 0.4, 0.55, WIDEST_ZOOM))[0]

        # Most close-ups fall between the large particles, which are what they are there to teach.
        opacity = max((drawn() for _ in range(8 if zoom > 1 and rng.random() < 0.75 else 1)), key=_coarseness)
        return self._behind(to_float(opacity), rng, zoom)

    def _weather_free(self, rng: Generator, zoom: float) -> list[np.ndarray]:
        return photograph([self._scene(rng, zoom, most_candidates=6)], rng) * 2

    def _deceiver(self, rng: Generator, zoom: float) -> list[np.ndarray]:
        scene = DECEIVERS[rng.integers(len(DECEIVERS))](to_float(self._photo(rng, 1)), rng)
        return photograph(random_patch((scene,), self.side, rng, zoom), rng) * 2

    def _layered(self, rng: Generator, zoom: float) -> list[np.ndarray]:
        (patch,) = random_patch(self.sources.layers.draw(rng), self.side, rng, zoom * _zoom(rng, 0.4, 0.7, 1.6))
        layer = to_float(patch)
        if rng.random() < 0.35:  # thin it out to its brightest particles
            floor = rng.uniform(0.05, 0.35)
            layer = np.maximum(layer - floor, 0) / (1 - floor)
        if rng.random() < 0.25:
            return self._behind(layer, rng, zoom)
        scene = self._scene(rng, zoom)
        return photograph([add_light(scene, layer * rng.uniform(0.6, 1.15)), scene], rng)

    def _from_clips(self, rng: Generator) -> bool:
        return bool(self.sources.weather_clips) and (not self.sources.pairs or rng.random() < 0.5)

    def _lifted(self, rng: Generator, zoom: float) -> list[np.ndarray]:
        scale = zoom * _zoom(rng, 0.6, 0.4, 1.3)
        if self._from_clips(rng):
            clip = with_clear_weather(self.sources.weather_clips, round(self.side / scale), rng)
            (opacity,) = _whole((clip.opacity(int(rng.integers(len(clip.frames)))),), self.side, rng)
        else:
            opacity = lift_opacity(*map(to_float, random_patch(self.sources.pairs.draw(rng), self.side, rng, scale)))
        return self._behind((opacity * rng.uniform(0.8, 2)).clip(0, 1), rng, zoom)

    def _real(self, rng: Generator, zoom: float) -> list[np.ndarray]:
        scale, sources = zoom * _zoom(rng, 0.3, 0.5, 1.2), self.sources
        if not self._from_clips(rng):
            return random_patch(sources.pairs.draw(rng), self.side, rng, scale)
        if clip := with_true_background(sources.weather_clips, round(self.side / scale), rng, not sources.photos):
            pair = _whole((clip.frames[rng.integers(len(clip.frames))], clip.background), self.side, rng)
            return self._restaged(pair, rng, zoom)
        return self._lifted(rng, zoom)

    def _restaged(self, pair: list[np.ndarray], rng: Generator, zoom: float) -> list[np.ndarray]:
        """Clips have so few scenes that a long run would learn them by heart."""
        if self.kind == "snow" and rng.random() < self.recipe.synthesis.sideways_snow:
            pair = [cv2.transpose(patch) for patch in pair]
        weathered, target = map(to_float, pair)
        if self.sources.photos and rng.random() < self.recipe.synthesis.transplants:
            (scene,) = photograph([self._scene(rng, zoom)], rng)
            return [to_uint8(transplant(weathered, target, to_float(scene), log_uniform(rng, 0.8, 2))), scene]
        gamma, gains = log_uniform(rng, 0.6, 1.4), np.diag(np.exp(rng.normal(rng.normal(0, 0.15), 0.06, 3)))
        return [to_uint8(cv2.transform(cv2.pow(patch, gamma), gains).clip(0, 1)) for patch in (weathered, target)]
