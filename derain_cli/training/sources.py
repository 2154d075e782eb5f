"""The files that a run learns from and validates on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cv2

from derain_cli.errors import WeatherfixError
from derain_cli.media.clip_listing import clips_in, find_clips
from derain_cli.media.files import media_type
from derain_cli.media.images import read_rgb
from derain_cli.media.listing import list_photos, photos_in
from derain_cli.media.pairs import Pair, files_of, find_pairs, is_pair_folder
from derain_cli.media.pixels import shrink_to
from derain_cli.options import Kind
from derain_cli.training.clips import read_clean_clip, read_some_frames, read_weather_clip
from derain_cli.training.pool import Pictures, Pool
from derain_cli.training.recipe import Data
from derain_cli.training.run_folder import is_sample

Part = Callable[[list[Any]], list[Any]]

MEMORY_FOR_CLIPS = 4_000_000_000  # a clip takes a second to read again
PHOTO_SIDE = 1024  # a patch of a larger photo shows too little of any scene


@dataclass
class Sources:
    photos: Pool[Path]
    pairs: Pool[Pair]
    layers: Pool[Path]
    clips: Pool[Path]
    weather_clips: Pool[Path]
    # The detector's, with a pool for each folder.
    without_weather: list[Pool[Path]]
    real: dict[Kind, list[Pool[Path]]]


def _read_photo(path: Path) -> Pictures:
    return (shrink_to(read_rgb(path), PHOTO_SIDE),)


def _read_pair(least_side: int, pair: Pair) -> Pictures:
    pictures = pair.read()
    if (side := min(pictures[0].shape[:2])) < least_side:
        raise WeatherfixError(f"{pair.input}: has a side of {side}, under the patch's {least_side}; lower --patch")
    return pictures


def _read_layer(path: Path) -> Pictures:
    return (cv2.cvtColor(read_rgb(path), cv2.COLOR_RGB2GRAY),)


def _read_shown(path: Path) -> Pictures:
    return _read_photo(path) if media_type(path) == "photo" else read_some_frames(path)


def _photos_and_videos(source: Path) -> list[Path]:
    if not source.is_dir():
        return [source]
    return [*photos_in(source, lambda inner: True), *clips_in(source, sequence=False)] or list_photos(source)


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
    files += [path for source in (*data.snow, *data.rain) for path in (source, *_photos_and_videos(source))]
    for source in (*data.clips, *data.weather_clips):
        clips = find_clips(source, sequence=True)
        files += [source, *clips, *(frame for clip in clips if clip.is_dir() for frame in list_photos(clip))]
    for folder, targets in [*((folder, data.targets) for folder in data.pairs), (data.val, data.val_targets)]:
        files += files_of(folder, find_pairs(folder, targets, data.side_by_side)) if folder else []
    return files


def _to_learn(every: int, items: list[Any]) -> list[Any]:
    """A lone item has to serve for validation too."""
    return [item for index, item in enumerate(items) if index % every] or items


def read_sources(data: Data, part: Part = list, by_folder: bool = False) -> Sources:
    """`part` picks from each list of files. The detector's are kept `by_folder`."""
    photos = [_clean_photos(folder) for folder in data.clean]
    clips = [find_clips(folder, sequence=True) for folder in data.clips]
    pairs = [find_pairs(folder, data.targets, data.side_by_side) for folder in data.pairs]
    weather_clips = [find_clips(folder, sequence=True) for folder in data.weather_clips]

    def joined(lists: list[list[Any]]) -> list[Any]:
        return [] if by_folder else part([item for items in lists for item in items])

    def apart(lists: list[list[Path]]) -> list[Pool[Path]]:
        return [Pool(part(paths), _read_shown) for paths in lists if by_folder]

    return Sources(
        Pool(joined(photos), _read_photo),
        Pool(joined(pairs), partial(_read_pair, 0 if data.augment else data.patch)),
        Pool([path for folder in data.layers for path in list_photos(folder)], _read_layer),
        Pool(joined(clips), read_clean_clip, MEMORY_FOR_CLIPS),
        Pool(joined(weather_clips), read_weather_clip, MEMORY_FOR_CLIPS),
        apart(photos + clips),
        {
            "snow": apart(list(map(_photos_and_videos, data.snow))),
            "rain": apart(list(map(_photos_and_videos, data.rain))),
        },
    )


def load_sources(data: Data, by_folder: bool = False) -> tuple[Sources, Sources | None]:
    """The training sources and, unless there is a validation folder, a part set aside from them."""
    if data.val:
        return read_sources(data), None
    every = data.set_aside_every
    training = read_sources(data, partial(_to_learn, every), by_folder)
    return training, read_sources(data, lambda items: items[::every], by_folder)
