"""Laying one picture over another where a mask says, and finding the small parts that need the work."""

import cv2
import numpy as np

from derain_cli.media.pixels import resize, to_float

CONTEXT = 32  # pixels around a part, which optical flow needs

Box = tuple[slice, slice]


def share_of(mask: np.ndarray, like: np.ndarray, softness: int) -> np.ndarray:
    """A mask at a picture's size, from 0 to 255."""
    return resize(cv2.blur(mask * np.uint8(255), (softness, softness)), *like.shape[:2])


def mixed(first: np.ndarray, second: np.ndarray, share_of_second: np.ndarray) -> np.ndarray:
    weights = to_float(share_of_second)
    return cv2.blendLinear(first, second, 1 - weights, weights)


def boxes_around(mask: np.ndarray) -> list[Box]:
    """Boxes that do not overlap, and hold every part of the mask with some of its surroundings."""
    covered = cv2.dilate(mask, np.ones((2 * CONTEXT + 1,) * 2, np.uint8))
    while True:
        boxes = list(map(cv2.boundingRect, cv2.findContours(covered, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]))
        if sum(width * height for _, _, width, height in boxes) == cv2.countNonZero(covered):
            return [np.s_[top : top + height, left : left + width] for left, top, width, height in boxes]
        for box in boxes:
            cv2.rectangle(covered, box, 255, cv2.FILLED)


def strips_along_edges(mask: np.ndarray) -> list[Box]:
    """The same for a mask that lines the picture's edges, whose one box would be the whole picture."""
    if not mask.any():
        return []
    (rows, columns), (height, width) = np.nonzero(mask), mask.shape
    depth = CONTEXT + 1 + np.minimum.reduce([rows, columns, height - 1 - rows, width - 1 - columns]).max()
    return [np.s_[:depth, :], np.s_[-depth:, :], np.s_[:, :depth], np.s_[:, -depth:]]
