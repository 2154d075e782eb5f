"""Small operations on pixel arrays of shape (height, width[, channels])."""

import cv2
import numpy as np
from numpy.typing import DTypeLike


def peak_of(dtype: DTypeLike) -> float:
    """The value of white."""
    return float(np.iinfo(np.dtype(dtype).name).max) if np.issubdtype(dtype, np.integer) else 1.0


def to_float(pixels: np.ndarray) -> np.ndarray:
    """float32 in 0..1."""
    return np.multiply(pixels, 1 / peak_of(pixels.dtype), dtype=np.float32)


def from_float(pixels: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """Clip to 0..1 and round to an integer type's whole range."""
    return (pixels.clip(0, 1) * peak_of(dtype) + 0.5).astype(dtype)


def to_uint8(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.dtype == np.uint8 else from_float(to_float(pixels), np.uint8)


def resize(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    interpolation = cv2.INTER_AREA if height < pixels.shape[0] else cv2.INTER_CUBIC
    return cv2.resize(pixels, (width, height), interpolation=interpolation)


def reduce_by(pixels: np.ndarray, step: int) -> np.ndarray:
    """The mean of each square of `step` pixels a side. The edges are repeated to fill the last squares."""
    if (below := -pixels.shape[0] % step) + (beside := -pixels.shape[1] % step):
        pixels = cv2.copyMakeBorder(pixels, 0, below, 0, beside, cv2.BORDER_REPLICATE)
    return resize(pixels, pixels.shape[0] // step, pixels.shape[1] // step)


def shrink_to(pixels: np.ndarray, longest_side: int) -> np.ndarray:
    """Reduce a picture to fit a square; a smaller one is returned as it is."""
    height, width = pixels.shape[:2]
    scale = longest_side / max(height, width)
    return pixels if scale >= 1 else resize(pixels, max(1, round(height * scale)), max(1, round(width * scale)))


def grid(pictures: list[np.ndarray], columns: int, gap: int = 4) -> np.ndarray:
    """Lay 8-bit RGB pictures out in rows on white."""
    height, width = (max(picture.shape[axis] for picture in pictures) + gap for axis in (0, 1))
    columns = min(columns, len(pictures))
    rows = -(-len(pictures) // columns)
    sheet = np.full((rows * height - gap, columns * width - gap, 3), 255, np.uint8)
    for index, picture in enumerate(pictures):
        top, left = index // columns * height, index % columns * width
        sheet[top : top + picture.shape[0], left : left + picture.shape[1]] = picture
    return sheet
