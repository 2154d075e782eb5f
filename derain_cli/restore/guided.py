"""Restoring from the smallest copy of a picture up, each pass guided by the one before."""

import cv2
import numpy as np

from derain_cli.media.pixels import peak_of, reduce_by
from derain_cli.models.guide import CHANNELS, LEAST_REDUCED_SIDE, STEP, largeness
from derain_cli.restore.tiling import Tiler


def restore_guided(
    tiled: Tiler, pictures: list[np.ndarray], evidences: list[float], wanted: np.ndarray | None = None
) -> list[np.ndarray]:
    """The pictures are of one size."""
    height, width = (-(-length // STEP) for length in pictures[0].shape[:2])
    guides = [np.zeros((height, width, CHANNELS), np.float32) for _ in pictures]
    for guide, evidence in zip(guides, evidences, strict=True):
        guide[..., 3] = evidence
    if min(height, width) >= LEAST_REDUCED_SIDE:
        reduced = [reduce_by(rgb, STEP) for rgb in pictures]
        for guide, before, after in zip(guides, reduced, restore_guided(tiled, reduced, evidences), strict=True):
            guide[..., :3] = cv2.subtract(after, before, dtype=cv2.CV_32F) / np.float32(peak_of(before.dtype))
            guide[..., 4] = largeness(STEP**2 * height * width)
    return tiled(pictures, guides, wanted)
