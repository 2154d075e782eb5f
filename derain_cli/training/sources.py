"""The files that a run learns from and validates on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import cv2
import numpy as np

from derain_cli.errors import WeatherfixError
from derain_cli.media.clip_listing import find_clips
from derain_cli.media.images import read_rgb
from derain_cli.media.listing import list_photos
from derain_cli.media.pairs import Pair, files_of, find_pairs, is_pair_folder
from derain_cli.media.pixels import shrink_to
from derain_cli.training.clips import read_clean_clip, read_weather_clip
from derain_cli.training.recipe import Data
from derain_cli.training.run_folder import is_sample

T = TypeVar("T")
Pictures = tuple[np.ndarray, ...]

MEMORY_PER_POOL, MEMORY_FOR_CLIPS = 1_500_000_000, 4_000_000_000  # a clip takes a second to read again
PHOTO_SIDE = 1024  # a patch of a larger photo shows too little of any scene
SET_ASIDE_EVERY = 25


class Pool(Generic[T]):
    """Pictures to draw from: in memory as far as they fit, and from disk after that."""

    def __init__(self, items: Sequence[T], read: Callable[[T], Pictures], memory: int = MEMORY_PER_POOL) -> None:
        self.items, self.read = items, read
        self.loaded: list[Pictures] = []
        used = 0
        for item in items:
            self.loaded.append(read(item))
            used += sum(picture.nbytes for picture in self.loaded[-1])
            if used > memory:
                break

    def __len__(self) -> int:
        return len(self.items)

    def draw(self, rng: np.random.Generator) -> Pictures:
        index = int(rng.integers(len(self)))
        return self.loaded[index] if index < len(self.loaded) else self.read(self.items[index])


@dataclass
class Sources:
    photos: Pool[Path]
    pairs: Pool[Pair]
    layers: Pool[Path]
    clips: Pool[Path]
    weather_clips: Pool[Path]


def _read_photo(path: Path) -> Pictures:
    return (shrink_to(read_rgb(path), PHOTO_SIDE),)


def _read_layer(path: Path) -> Pictures:
    return (cv2.cvtColor(read_rgb(path), cv2.COLOR_RGB2GRAY),)


def _set_aside(items: list[T]) -> tuple[list[T], list[T]]:
    """(for training, for validation). A lone item has to serve as both."""
    return [item for index, item in enumerate(items) if index % SET_ASIDE_EVERY] or items, items[::SET_ASIDE_EVERY]


def _clean_photos(folder: Path) -> list[Path]:
    """Without the pair folders and samples that weatherfix wrote beneath it, which show weather."""
    photos = [path for path in list_photos(folder, lambda inner: not is_pair_folder(inner)) if not is_sample(path)]
    if not photos:
        raise WeatherfixError(f"{folder}: holds only a run's samples; give --clean photos without weather")
    return photos


def source_files(data: Data) -> list[Path]:
    """All that a run reads of its data, with the folders that it was found in."""
    files = [path for folder in data.clean for path in (folder, *_clean_photos(folder))]
    files += [path for folder in data.layers for path in (folder, *list_photos(folder))]
    for source in (*data.clips, *data.weather_clips):
        clips = find_clips(source, sequence=True)
        files += [source, *clips, *(frame for clip in clips if clip.is_dir() for frame in list_photos(clip))]
    for folder, targets in [*((folder, data.targets) for folder in data.pairs), (data.val, data.val_targets)]:
        files += files_of(folder, find_pairs(folder, targets, data.side_by_side)) if folder else []
    return files


def _pools(
    photos: list[Path], pairs: list[Pair], clips: list[Path], weather: list[Path], layers: list[Path]
) -> Sources:
    return Sources(
        Pool(photos, _read_photo),
        Pool(pairs, Pair.read),
        Pool(layers, _read_layer),
        Pool(clips, read_clean_clip, MEMORY_FOR_CLIPS),
        Pool(weather, read_weather_clip, MEMORY_FOR_CLIPS),
    )


def photo_sources(data: Data) -> Sources:
    return _pools([path for folder in data.clean for path in _clean_photos(folder)], [], [], [], [])


def load_sources(data: Data) -> tuple[Sources, Sources | None]:
    """The training sources and, unless there is a validation folder, a part set aside from them."""
    lists: list[list[Any]] = [
        [path for folder in data.clean for path in _clean_photos(folder)],
        [pair for folder in data.pairs for pair in find_pairs(folder, data.targets, data.side_by_side)],
        [path for folder in data.clips for path in find_clips(folder, sequence=True)],
        [path for folder in data.weather_clips for path in find_clips(folder, sequence=True)],
    ]
    layers = [path for folder in data.layers for path in list_photos(folder)]
    if data.val:
        return _pools(*lists, layers=layers), None  # type: ignore[misc]
    training, held_out = zip(*map(_set_aside, lists), strict=True)
    return _pools(*training, layers=layers), _pools(*held_out, layers=layers)  # type: ignore[misc]
