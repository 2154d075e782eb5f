"""Where to restore: white is restored, black keeps its exact pixels, and grey blends."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np
from PIL import Image, ImageOps

from derain_cli.errors import WeatherfixError, describe
from derain_cli.media.images import decode_picture
from derain_cli.media.picture import Picture
from derain_cli.media.pixels import to_uint8
from derain_cli.restore.inputs import is_tensor

WHITE = 255
PROPORTION_SLACK = 0.02  # the sides of a reduced copy are rounded
# Lossy formats shift flat areas by some levels, and within a block of an edge they ring by a share of its height.
NOISE, RINGING, RINGING_REACH = 8, 0.25, 7
BAND_ROWS = 64  # blending in bands needs no full-size float array


@dataclass(frozen=True, eq=False)
class Mask:
    levels: np.ndarray  # upright, (height, width), uint8
    name: str = "the mask"
    pixel_aspect: float = 1  # of the pictures that it is for
    margin: int = 0  # pixels by which its black grows on them
    _latest: dict[tuple[int, int], np.ndarray] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, source: Any) -> Self:
        """From a file, a PIL image, an array or a tensor."""
        if isinstance(source, Image.Image):
            is_lossy, image = source.format == "JPEG", ImageOps.exif_transpose(source)
            if image.mode.startswith("I;16"):
                return cls.of(np.asarray(image).astype(np.uint16))
            return cls(_levels(Picture.from_pillow(image, lossless=not is_lossy)))
        if is_tensor(source):
            return cls.of(source.detach().cpu().numpy())
        if isinstance(source, np.ndarray):
            return cls(_levels(Picture.from_samples(_samples(source))))
        try:
            data = Path(source).read_bytes()
        except OSError as error:
            raise WeatherfixError(f"{describe(error)}; --mask takes a picture in black and white") from error
        return cls(_levels(decode_picture(data, source)), f"the mask {source}")

    @property
    def is_black(self) -> bool:
        return not cv2.hasNonZero(self.levels)

    def fitted(self, height: int, width: int) -> np.ndarray:
        """Its levels for a picture of this size. Whatever black touches is black."""
        if (levels := self._latest.get((height, width))) is not None:
            return levels
        rows, columns = self.levels.shape
        stretch = columns * height / (rows * width)
        if not any(math.isclose(stretch, aspect, rel_tol=PROPORTION_SLACK) for aspect in (1, self.pixel_aspect)):
            raise ValueError(
                f"the picture is {width}×{height}, but {self.name} is {columns}×{rows};"
                " give it a mask of its own proportions, upright"
            )
        levels = cv2.resize(self.levels, (width, height), interpolation=cv2.INTER_AREA)
        black = cv2.resize((self.levels == 0) * np.uint16(2**16 - 1), (width, height), interpolation=cv2.INTER_AREA)
        levels[cv2.dilate(black, _square(self.margin)) > 0] = 0
        self._latest.clear()
        self._latest[height, width] = levels
        return levels

    def blend(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        levels, blended = self.fitted(*before.shape[:2]), np.empty_like(before)
        for top in range(0, len(before), BAND_ROWS):
            band = slice(top, top + BAND_ROWS)
            change = np.subtract(after[band], before[band], dtype=np.float32)
            change *= cv2.merge([levels[band] / np.float32(WHITE)] * 3)
            blended[band] = before[band] + (change if before.dtype.kind == "f" else change.round())
        return blended


def _samples(array: np.ndarray) -> np.ndarray:
    if not array.size or array.ndim not in (2, 3) or np.atleast_3d(array).shape[2] > 4:
        raise ValueError(f"expected a mask of shape (height, width), got {array.shape}")
    if array.dtype not in (np.uint8, np.uint16) and not (array.min() >= 0 and array.max() <= 1):
        raise ValueError(f"a mask of {array.dtype} must be in 0..1, but it runs from {array.min()} to {array.max()}")
    return to_uint8(array if array.dtype in (np.uint8, np.uint16) else array.astype(np.float32))


def _levels(picture: Picture) -> np.ndarray:
    picture = (picture.in_full_range() if picture.narrow_range else picture).turned_upright().as_8_bit()
    levels = cv2.cvtColor(picture.rgb(), cv2.COLOR_RGB2GRAY)
    if picture.alpha is not None:
        # On a clear layer people paint either what to restore, in white, or what to keep, in black.
        cover = picture.alpha / np.float32(WHITE)
        only_dark_paint = cover.any() and (levels * cover).max() < WHITE / 2
        levels = (levels * cover + WHITE * only_dark_paint * (1 - cover)).round().astype(np.uint8)
    return levels if picture.lossless else WHITE - _with_true_black(WHITE - _with_true_black(levels))


def _with_true_black(levels: np.ndarray) -> np.ndarray:
    darkest, lightest = (extreme(levels, _square(RINGING_REACH)) for extreme in (cv2.erode, cv2.dilate))
    is_black = (darkest <= NOISE) & (levels <= cv2.convertScaleAbs(lightest, alpha=RINGING, beta=NOISE))
    return levels * ~is_black


def _square(reach: int) -> np.ndarray:
    return np.ones((2 * reach + 1,) * 2, np.uint8)
