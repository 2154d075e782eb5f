"""Making a pair folder from clean photos."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from derain_cli.media.guard import Guard
from derain_cli.media.images import read_rgb
from derain_cli.media.listing import list_photos
from derain_cli.media.pairs import declare_pairs, unique_stems, write_pairs
from derain_cli.media.pixels import to_float, to_uint8
from derain_cli.options import Kind
from derain_cli.weather.compose import composite, draw_weather


def add_weather(photo: np.ndarray, kind: Kind, rng: np.random.Generator) -> np.ndarray:
    """8-bit RGB in, 8-bit RGB out."""
    opacity = draw_weather(kind, photo.shape[0], photo.shape[1], rng)
    return to_uint8(composite(to_float(photo), opacity, kind, rng)[0])


def synthesise(
    source: Path,
    out: Path,
    kind: Kind,
    seed: int = 0,
    overwrite: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> int:
    """Write one pair for each photo in `source`, and return how many."""
    paths = list_photos(source)
    folder = declare_pairs(Guard([source, *paths], overwrite), out)
    with write_pairs(folder, command="synth", kind=kind, seed=seed) as writer:
        for index, (path, name) in enumerate(zip(paths, unique_stems(paths), strict=True)):
            photo = read_rgb(path)
            writer.add(name, add_weather(photo, kind, np.random.default_rng([seed, index])), photo, source=str(path))
            progress(index + 1, len(paths))
    return len(paths)
