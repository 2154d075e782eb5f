"""Print the model card's video scores: `python benchmarks/video_quality.py DATA [MODEL ...]`.

A MODEL of `frames` stands for the default photo models, frame by frame.
"""

import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from derain_cli import Restorer, psnr
from derain_cli.media.images import read_rgb
from derain_cli.media.listing import list_sequence
from derain_cli.media.pixels import shrink_to
from derain_cli.media.video_reader import VideoReader

FRAMES = 40
# Still clips of real weather, their kind, and the clean clip that each one's weather is laid over.
WEATHER = {
    "shrubs_red_wall": ("snow", "davis_bear"),
    "tall_pines_slowmo": ("snow", "drive_country"),
    "flakes_on_grey": ("snow", "figure_skater"),
    "drops_against_sky": ("rain", "ski_slope"),
}


def read(path: Path) -> np.ndarray:
    return np.stack([frame.rgb() for frame in islice(VideoReader(path).frames(), FRAMES)])


def laid_over(weather: np.ndarray, scenes: np.ndarray) -> np.ndarray:
    """Whatever is over 4 levels brighter than a still clip's median, as pale particles before other frames."""
    greys = np.float32([cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in weather])
    median, (height, width) = np.median(greys, axis=0), scenes.shape[1:3]
    room, scale = np.maximum(greys.max() - median, 76.5), 1.01 * max(np.divide((height, width), median.shape))
    frames = []
    for grey, scene in zip(greys, scenes, strict=True):
        cover = cv2.resize(((grey - median - 4) / room).clip(0, 1), None, None, scale, scale, cv2.INTER_AREA)
        frames.append(np.rint(scene + (245.0 - scene) * cover[:height, :width, None]).astype(np.uint8))
    return np.stack(frames)


def cases(folder: Path) -> Iterator[tuple[str, str, np.ndarray, np.ndarray]]:
    """The yardstick, the kind of weather, the frames and their targets."""
    sides = ([read_rgb(path) for path in list_sequence(folder / "NTURain-a1" / side)] for side in ("input", "target"))
    yield "NTURain", "rain", *sides
    for name, (kind, clean_name) in WEATHER.items():
        weather, clean = read(folder / f"still/{name}.mp4"), read(folder / f"clean/{clean_name}.mp4")
        scenes = np.stack([shrink_to(frame, 854) for frame in clean])
        yield "Mixed, gain", kind, laid_over(weather, scenes), scenes
        if weather.shape[2] > 1280:
            weather = np.stack([shrink_to(frame, weather.shape[2] // 2) for frame in weather])
        yield "Still, gain", kind, weather, [np.median(weather, axis=0).round().astype(np.uint8)] * len(weather)
        yield "Clean", kind, clean, clean


def score(frames: object, targets: object) -> float:
    return np.mean([min(60, psnr(frame, target)) for frame, target in zip(frames, targets, strict=True)])


if __name__ == "__main__":
    results: dict[tuple[str, str], list[float]] = {}
    for yardstick, kind, frames, targets in cases(Path(sys.argv[1], "video/test")):
        before = score(frames, targets) if yardstick.endswith("gain") else 0
        for model in sys.argv[2:] or ["temporal", "frames"]:
            restored = map(Restorer(kind), frames) if model == "frames" else Restorer(kind, model).stream(frames)
            results.setdefault((model, yardstick), []).append(score(restored, targets) - before)
    for (model, yardstick), scores in sorted(results.items()):
        print(f"{model}, {yardstick}: {np.mean(scores):.2f} {np.round(scores, 2)}")
