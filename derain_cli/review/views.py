"""The small pictures that stand for a result on a page."""

import base64
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from derain_cli.media.pixels import peak_of, shrink_to, to_uint8

OVERVIEW_SIDE = 1280  # at most; halving leaves more than half of it
MAP_SIDE = 640
THUMBNAIL_SIDE = 240
CROP_SIDE = 320  # fits a phone at full size
BRIGHTEST_CHANGE = 64  # levels of 255, the same on every map so that they can be compared
# The root lets a faint change show beside a strong one.
_MAP_LEVELS = (255 * np.sqrt(np.minimum(np.arange(256) / BRIGHTEST_CHANGE, 1))).astype(np.uint8)

Save = Callable[[bytes], str]  # stores a JPEG, and gives its URL


@dataclass(frozen=True)
class View:
    url: str
    width: int
    height: int


@dataclass(frozen=True)
class Comparison:
    whole: tuple[View, View]  # before and after
    crop: tuple[View, View]
    map: View
    spot: tuple[float, float, float, float]  # the crop's left, top, width and height, as shares of the picture


def embed(jpeg: bytes) -> str:
    """The `Save` of a self-contained page."""
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()


def thumbnail(rgb: np.ndarray, save: Save) -> View:
    step = max(1, max(rgb.shape) // (4 * THUMBNAIL_SIDE))  # 16 samples a pixel are enough
    return _view(shrink_to(_halved(rgb[::step, ::step], 2 * THUMBNAIL_SIDE), THUMBNAIL_SIDE), save)


def compare(before: np.ndarray, after: np.ndarray, save: Save) -> Comparison:
    height, width = before.shape[:2]
    change = _change(before, after)
    rows, columns = _most_changed(change, height, width)
    whole = [_view(_halved(rgb, OVERVIEW_SIDE), save) for rgb in (before, after)]
    crop = [_view(rgb[rows, columns], save, quality=92) for rgb in (before, after)]
    levels = cv2.LUT(cv2.convertScaleAbs(change), _MAP_LEVELS)
    colours = cv2.cvtColor(cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO), cv2.COLOR_BGR2RGB)
    spot = columns.start / width, rows.start / height, crop[0].width / width, crop[0].height / height
    return Comparison((whole[0], whole[1]), (crop[0], crop[1]), _view(colours, save), spot)


def _change(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """In levels of 255, at the map's size. The difference comes first, or fine changes would cancel out."""
    small = _halved(cv2.absdiff(before, after), MAP_SIDE)
    return cv2.transform(small.astype(np.float32), np.full((1, 3), 255 / 3 / peak_of(before.dtype)))


def _most_changed(change: np.ndarray, height: int, width: int) -> tuple[slice, slice]:
    """The crop's rows and columns. A window of half its size is sought, which centres a small change."""
    window = max(1, round(CROP_SIDE / 2 * max(change.shape) / max(height, width)))
    energy = change * change  # one erased object matters more than a faint veil
    for _ in range(2):  # twice, for one peak instead of a plateau
        energy = cv2.blur(energy, (window, window), borderType=cv2.BORDER_CONSTANT)
    column, row = cv2.minMaxLoc(energy)[3]
    return _around((row + 0.5) / change.shape[0], height), _around((column + 0.5) / change.shape[1], width)


def _around(share: float, length: int) -> slice:
    start = max(0, min(round(share * length - CROP_SIDE / 2), length - CROP_SIDE))
    return slice(start, start + CROP_SIDE)


def _halved(pixels: np.ndarray, longest_side: int) -> np.ndarray:
    """Halved until it fits, which is several times quicker than any other factor."""
    while max(pixels.shape[:2]) > longest_side:
        height, width = (max(1, side // 2) for side in pixels.shape[:2])
        pixels = cv2.resize(pixels[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
    return pixels


def _view(rgb: np.ndarray, save: Save, quality: int = 82) -> View:
    bgr = cv2.cvtColor(to_uint8(rgb), cv2.COLOR_RGB2BGR)
    jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return View(save(jpeg.tobytes()), rgb.shape[1], rgb.shape[0])
