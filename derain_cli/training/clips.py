"""Clips to learn from: clean ones for their motion, and still ones for their real weather."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from derain_cli.errors import UsageError, WeatherfixError
from derain_cli.media.clips import open_clip
from derain_cli.media.pixels import shrink_to
from derain_cli.motion.alignment import Unusable, find_motions, to_middle
from derain_cli.motion.median import temporal_median
from derain_cli.training.pool import Pool

CLEAN_FRAMES, CLEAN_SIDE = 100, 854
WEATHER_FRAMES, WEATHER_SIDE = 40, 1280
SOME_FRAMES = 12
FEWEST_FRAMES, SMALLEST_SIDE = 10, 32
CALM = 7  # levels by which a still scene may dip below its median


def _frames(path: Path, count: int, side: int) -> list[np.ndarray]:
    frames = [shrink_to(rgb, side) for rgb in islice(open_clip(path).pictures(), count)]
    if len(frames) < FEWEST_FRAMES or min(frames[0].shape[:2]) < SMALLEST_SIDE:
        raise WeatherfixError(
            f"{path}: a clip needs {FEWEST_FRAMES} frames of {SMALLEST_SIDE} pixels a side; remove it"
        )
    return frames


def read_clean_clip(path: Path) -> tuple[np.ndarray, ...]:
    return tuple(_frames(path, CLEAN_FRAMES, CLEAN_SIDE))


def read_some_frames(path: Path) -> tuple[np.ndarray, ...]:
    clip = open_clip(path)
    chosen = islice(clip.frames(), 0, None, max(1, len(clip.span) // SOME_FRAMES))
    return tuple(shrink_to(frame.rgb(), CLEAN_SIDE) for frame in chosen)


def _steadied(frames: list[np.ndarray]) -> list[np.ndarray]:
    """Without the camera's drift and changes of exposure. Where it moves too far for that, fewer frames may do."""
    for count in (len(frames), len(frames) // 2):
        with suppress(Unusable):
            frames = list(map(to_middle, frames[:count], find_motions(frames[:count])[0]))
            break
    samples = np.stack([frame[::8, ::8, 1] for frame in frames]) + np.float32(1)
    gains = np.median(samples / np.median(samples, axis=0), axis=(1, 2))
    return [cv2.convertScaleAbs(frame, alpha=1 / gain) for frame, gain in zip(frames, gains.tolist(), strict=True)]


def read_weather_clip(path: Path) -> tuple[np.ndarray, ...]:
    """The fields of a `WeatherClip`."""
    frames = _steadied(_frames(path, WEATHER_FRAMES, WEATHER_SIDE))
    greys = np.sort([cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames], axis=0)
    middle = greys[len(greys) // 2]
    dips, rises = middle - greys[len(greys) // 8], greys[-1 - len(greys) // 20] - middle
    return np.stack(frames), temporal_median(frames), cv2.dilate(cv2.blur(dips, (3, 3)), np.ones((3, 3))), rises


@dataclass(frozen=True)
class WeatherClip:
    frames: np.ndarray
    background: np.ndarray
    unrest: np.ndarray  # how far each pixel dips. Weather brightens, so this is noise, or the scene's own motion.
    rises: np.ndarray

    def somewhere(self, side: int, rng: Generator, tries: int = 4) -> "WeatherClip":
        """A square with much weather and little else that moves."""
        height, width = self.unrest.shape
        side = min(side, height, width)
        corners = rng.integers((height - side + 1, width - side + 1), size=(tries, 2))
        boxes = [np.s_[top : top + side, left : left + side] for top, left in corners]
        box = max(boxes, key=lambda box: cv2.mean(self.rises[box])[0] / (1 + cv2.mean(self.unrest[box])[0]) ** 1.5)
        return WeatherClip(self.frames[:, *box], self.background[box], self.unrest[box], self.rises[box])

    @property
    def has_true_background(self) -> bool:
        restless = self.unrest > CALM + 0.3 * self.rises  # dense weather lifts the median, so the scene dips below it
        return bool(restless.mean() < 0.04 and self.rises.mean() > 2 + self.unrest.mean() / 2)

    def opacity(self, index: int) -> np.ndarray:
        seen, behind = (cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) for rgb in (self.frames[index], self.background))
        excess = np.subtract(seen, behind, dtype=np.float32)
        present = (cv2.GaussianBlur(excess, (0, 0), 0.8) / (2 + np.float32(1.5) * self.unrest) - 0.5).clip(0, 1)
        return (present * excess / np.maximum(np.float32(245) - behind, 75)).clip(0, 1)


def with_clear_weather(clips: Pool[Path], side: int, rng: Generator) -> WeatherClip:
    """A square to lift weather from. Swaying plants are no weather."""
    tries = [WeatherClip(*clips.draw(rng)).somewhere(side, rng) for _ in range(4)]
    return max(tries, key=lambda clip: clip.rises.mean() / (1 + clip.unrest.mean()))


def with_true_background(clips: Pool[Path], side: int, rng: Generator, required: bool) -> WeatherClip | None:
    tries = (WeatherClip(*clips.draw(rng)).somewhere(side, rng) for _ in range(12))
    found = next((clip for clip in tries if clip.has_true_background), None)
    if required and found is None:
        raise UsageError("the weather clips show no still scene; film from a tripod, or add --clean PHOTOS")
    return found
