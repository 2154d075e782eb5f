"""Making a pair folder from clean photos or clips."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from derain_cli.media.clip_listing import find_clips, holds_clips, require_a_sequence
from derain_cli.media.clips import Tally, open_clip
from derain_cli.media.guard import Guard
from derain_cli.media.images import read_rgb
from derain_cli.media.listing import list_photos
from derain_cli.media.pair_writer import declare_pairs, unique_stems, write_pairs
from derain_cli.media.pixels import to_float, to_uint8
from derain_cli.options import Kind
from derain_cli.weather.compose import DRAWING_SIDE, composite, draw_weather
from derain_cli.weather.falling import falling_weather
from derain_cli.weather.shares import USUAL


def add_weather(photo: np.ndarray, kind: Kind, rng: np.random.Generator) -> list[np.ndarray]:
    """The 8-bit RGB photo with weather, and its target, which keeps the weather's even veil as training's do."""
    opacity = draw_weather(kind, photo.shape[0], photo.shape[1], rng)
    return list(map(to_uint8, composite(to_float(photo), opacity, kind, rng)))


def add_falling_weather(
    frames: Iterable[np.ndarray], kind: Kind, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each 8-bit RGB frame with weather, and its target."""
    lighting, opacity = rng.integers(2**32), None
    for time, frame in enumerate(frames):
        height, width = frame.shape[:2]
        opacity = opacity or falling_weather(kind, height, width, rng, max(1, max(height, width) / DRAWING_SIDE))
        # One seed for every frame, or the particles would be lit differently in each.
        seen, target = composite(to_float(frame), opacity(time), kind, np.random.default_rng(lighting))
        yield to_uint8(seen), to_uint8(target)


def synthesise(
    source: Path,
    out: Path,
    kind: Kind,
    seed: int = 0,
    overwrite: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
    sequence: bool = False,
) -> int:
    """Write one pair for each photo or clip in `source`, and return how many."""
    of_clips = sequence or holds_clips(source)
    paths = find_clips(source, sequence) if of_clips else list_photos(source)
    if sequence:
        require_a_sequence(paths)
    clips = [open_clip(path) for path in paths] if of_clips else []
    guard = Guard([source, *paths, *(file for clip in clips for file in clip.files)], overwrite)
    tally = Tally(progress, sum(len(clip.span) for clip in clips))
    with write_pairs(
        declare_pairs(guard, out), command="synth", kind=kind, seed=seed, synthesis=USUAL.version
    ) as writer:
        for index, (path, name) in enumerate(zip(paths, unique_stems(paths), strict=True)):
            rng = np.random.default_rng([seed, index])
            if clips:
                pairs = add_falling_weather(tally.counted(clips[index].pictures()), kind, rng)
                writer.add_clip(name, clips[index], pairs, source=str(path))
            else:
                seen, target = add_weather(read_rgb(path), kind, rng)
                writer.add(name, seen, target, source=str(path))
                progress(index + 1, len(paths))
    return len(paths)
