"""Frames as 8-bit luma above half-size chroma (NV12): half the data of RGB, in one array."""

import cv2
import numpy as np

from derain_cli.media.pixels import peak_of, to_uint8

BLOCK_CHANNELS = 6  # a 2×2 block of pixels: four lumas in reading order, Cr and Cb
BAND_ROWS = 16  # merging passes over its output many times, which is quick only in the cache
CHROMA_TO_RGB = np.array([[1.403, 0], [-0.714, -0.344], [0, 1.773]])


def luma(planes: np.ndarray) -> np.ndarray:
    return planes[: len(planes) * 2 // 3]


def chroma(planes: np.ndarray) -> np.ndarray:
    return planes[len(planes) * 2 // 3 :].reshape(len(planes) // 3, -1, 2)


def to_planes(rgb: np.ndarray) -> np.ndarray:
    """Odd sides grow by a pixel."""
    rgb = to_uint8(rgb)
    if rgb.shape[0] % 2 or rgb.shape[1] % 2:
        rgb = cv2.copyMakeBorder(rgb, 0, rgb.shape[0] % 2, 0, rgb.shape[1] % 2, cv2.BORDER_REPLICATE)
    height, width = rgb.shape[:2]
    planes = np.empty((height * 3 // 2, width), np.uint8)
    cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY, luma(planes))
    half = cv2.resize(rgb, (width // 2, height // 2), interpolation=cv2.INTER_AREA)
    cv2.mixChannels([cv2.cvtColor(half, cv2.COLOR_RGB2YCrCb)], [chroma(planes)], [1, 0, 2, 1])
    return planes


def to_blocks(pictures: list[np.ndarray]) -> np.ndarray:
    """Planes of several pictures as one array of (height / 2, width / 2, 6 × pictures)."""
    pairs = [planes.view(np.uint16) for planes in pictures]  # neighbouring bytes travel together
    rows = len(pairs[0]) * 2 // 3
    parts = [part for both in pairs for part in (both[:rows:2], both[1:rows:2], both[rows:])]
    blocks = np.empty((*parts[0].shape, len(parts)), np.uint16)
    for top in range(0, len(blocks), BAND_ROWS):
        cv2.merge([part[top : top + BAND_ROWS] for part in parts], blocks[top : top + BAND_ROWS])
    return blocks.view(np.uint8)


def from_blocks(blocks: np.ndarray) -> np.ndarray:
    """The planes of one picture's blocks."""
    upper, lower, colour = cv2.split(np.ascontiguousarray(blocks).view(np.uint16))
    return np.vstack([np.hstack([upper, lower]).reshape(2 * len(blocks), -1), colour]).view(np.uint8)


def changed_like(rgb: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """`rgb`, changed as its planes were. Only the change is converted, so the rest keeps its colour and its depth."""
    change = cv2.subtract(after, before, dtype=cv2.CV_16S)
    tint = cv2.resize(cv2.transform(chroma(change), CHROMA_TO_RGB), luma(change).shape[::-1])
    levels = cv2.add(tint, cv2.merge([luma(change)] * 3))[: rgb.shape[0], : rgb.shape[1]]
    if rgb.dtype == np.uint8:
        return cv2.add(rgb, levels, dtype=cv2.CV_8U)
    if rgb.dtype == np.uint16:
        return cv2.addWeighted(rgb, 1, levels, peak_of(rgb.dtype) / 255, 0, dtype=cv2.CV_16U)
    return (rgb + levels / rgb.dtype.type(255)).clip(0, 1)


def mirrored_channels(count: int) -> np.ndarray:
    """The order that channels of blocks take when the picture is mirrored."""
    return (np.arange(0, count, BLOCK_CHANNELS)[:, None] + [1, 0, 3, 2, 4, 5]).ravel()
