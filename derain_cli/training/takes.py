"""Short shots with their targets: weather, drawn or real, before a scene that moves."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from derain_cli.media.pixels import resize, to_float, to_uint8
from derain_cli.motion.candidates import FRAMES_AFTER, FRAMES_BEFORE, GROUP
from derain_cli.options import Kind, Weather
from derain_cli.training.clips import with_clear_weather, with_true_background
from derain_cli.training.patches import random_patch
from derain_cli.training.recipe import Recipe
from derain_cli.training.samples import draw_by_share, require_a_share
from derain_cli.training.sources import Sources
from derain_cli.weather.camera import photograph
from derain_cli.weather.compose import against_the_sky, composite
from derain_cli.weather.falling import Film, falling_weather
from derain_cli.weather.fields import log_uniform
from derain_cli.weather.footage import moving_camera, with_movers
from derain_cli.weather.scene import vary_scene

Take = Callable[[int], list[np.ndarray]]  # a frame and its target, 8-bit, for each frame number

NOW = FRAMES_BEFORE + GROUP // 2
LENGTH = FRAMES_BEFORE + GROUP + FRAMES_AFTER
REAL_MOTION_SHARE, BACKLIT_SHARE = 0.35, 0.12
SNOW_SHARES = {"both": 0.55, "snow": 1, "rain": 0}


def _bounced(index: int, count: int) -> int:
    """A clip that is too short plays back and forth."""
    return count - 1 - abs(index % max(1, 2 * count - 2) - count + 1)


@dataclass
class Takes:
    """Makes takes, `side` pixels square and `LENGTH` frames long, of the kinds in a recipe's mix."""

    sources: Sources
    recipe: Recipe
    kind: Weather
    side: int

    def __post_init__(self) -> None:
        mix, sources = self.recipe.mix, self.sources
        scenes, weather = bool(sources.photos or sources.clips), bool(sources.weather_clips)
        self.shares = {
            Takes._synthetic: mix.synthetic * scenes,
            Takes._weather_free: mix.weather_free * scenes,
            Takes._lifted: mix.lifted * (scenes and weather),
            Takes._real: mix.pairs * weather,
        }
        require_a_share(self.shares)

    def draw(self, rng: Generator) -> Take:
        return cache(draw_by_share(self.shares, 1, rng)[0](self, rng))

    def _photo(self, side: int, rng: Generator) -> np.ndarray:
        pool = self.sources.photos or self.sources.clips
        zoom = log_uniform(rng, 1, 2.5) if rng.random() < 0.25 else log_uniform(rng, 0.6, 1)
        return to_float(random_patch(pool.draw(rng)[:1], side, rng, zoom)[0])

    def _real_motion(self, rng: Generator) -> Film:
        frames = self.sources.clips.draw(rng)
        first, stride = int(rng.integers(len(frames))), int(rng.choice([1, -1, 1, -1, 2, -2]))
        zoom, seed = log_uniform(rng, 0.5, 1.4) if rng.random() < 0.6 else 1, rng.integers(2**32)
        colours = np.eye(3)[rng.permutation(3) if rng.random() < 0.3 else [0, 1, 2]] / 255
        colours *= log_uniform(rng, 0.3, 1.3) if rng.random() < 0.3 else 1

        def frame(time: int) -> np.ndarray:
            whole = frames[_bounced(first + stride * time, len(frames))]
            (patch,) = random_patch((whole,), self.side, np.random.default_rng(seed), zoom)
            return cv2.transform(patch.astype(np.float32), colours)

        return frame

    def _moved_photo(self, rng: Generator) -> Film:
        if rng.random() < 0.4:
            still = vary_scene(self._photo(self.side, rng), rng, self.recipe.synthesis)
            return lambda time: still
        scene = vary_scene(self._photo(self.side * 3 // 2, rng), rng, self.recipe.synthesis)
        camera = moving_camera(self.side, NOW, rng, fastest=150 if rng.random() < 0.08 else 25)
        return lambda time: camera(scene, time)

    def _scene(self, rng: Generator, real_share: float = REAL_MOTION_SHARE) -> Film:
        real = self.sources.clips and (not self.sources.photos or rng.random() < real_share)
        film = self._real_motion(rng) if real else self._moved_photo(rng)
        film = with_movers(film, lambda: self._photo(96, rng), self.side, NOW, rng)
        if rng.random() < (0.8 if real else 0.3):
            return film
        noise = rng.standard_normal((self.side + 2 * LENGTH, self.side + 3 * LENGTH, 3), np.float32)
        grain: np.ndarray = cv2.GaussianBlur(noise + 2 * noise[..., :1], (0, 0), rng.uniform(0.3, 0.9))
        grain *= log_uniform(rng, 0.4, 4) / 255 / grain.std()
        return lambda time: (film(time) + grain[2 * time :, 3 * time :][: self.side, : self.side]).clip(0, 1)

    def _behind(self, opacity: Film, rng: Generator) -> Take:
        scene, seed, raw = self._scene(rng), rng.integers(2**32), rng.random() < 0.3
        backlit = rng.random() < BACKLIT_SHARE

        def take(time: int) -> list[np.ndarray]:
            settings = np.random.default_rng(seed)  # the same light and camera for every frame
            if backlit:
                pair = against_the_sky(scene(time), opacity(time), settings)
            else:
                pair = composite(scene(time), opacity(time), "rain" if seed % 3 == 0 else "snow", settings)
            return list(map(to_uint8, pair)) if raw else photograph(pair, settings)

        return take

    def _synthetic(self, rng: Generator) -> Take:
        kind: Kind = "snow" if rng.random() < SNOW_SHARES[self.kind] else "rain"
        zoom = log_uniform(rng, 1, 3.2 if kind == "snow" else 2.2) if rng.random() < 0.4 else 1
        return self._behind(falling_weather(kind, self.side, self.side, rng, zoom, self.recipe.synthesis), rng)

    def _weather_free(self, rng: Generator) -> Take:
        scene, seed, raw = self._scene(rng, real_share=0.6), rng.integers(2**32), rng.random() < 0.6
        return lambda time: (
            ([to_uint8(scene(time))] if raw else photograph([scene(time)], np.random.default_rng(seed))) * 2
        )

    def _lifted(self, rng: Generator) -> Take:
        side = round(self.side / log_uniform(rng, 0.45, 1.5))
        clip = with_clear_weather(self.sources.weather_clips, side, rng)
        first, gain, mirror = int(rng.integers(8)), np.float32(log_uniform(rng, 0.9, 3)), rng.choice([1, -1])

        def opacity(time: int) -> np.ndarray:
            lifted = resize(clip.opacity(_bounced(first + time, len(clip.frames))), self.side, self.side)
            return (lifted[:, ::mirror] * gain).clip(0, 1)

        return self._behind(opacity, rng)

    def _real(self, rng: Generator) -> Take:
        moving = rng.random() < 0.25
        side = self.side * 5 // 4 if moving else self.side
        span = round(side / log_uniform(rng, 0.5, 1)) if rng.random() < 0.3 else side
        has_scenes = bool(self.sources.photos or self.sources.clips)
        if (clip := with_true_background(self.sources.weather_clips, span, rng, required=not has_scenes)) is None:
            return self._lifted(rng)
        camera = moving_camera(self.side, NOW, rng, fastest=6) if moving else lambda picture, time: picture
        first, background = int(rng.integers(8)), resize(clip.background, side, side)

        def take(time: int) -> list[np.ndarray]:
            frame = resize(clip.frames[_bounced(first + time, len(clip.frames))], side, side)
            return [camera(frame, time), camera(background, time)]

        return take
