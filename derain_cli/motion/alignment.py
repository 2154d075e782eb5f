"""Finding how the camera moved within a window."""

from typing import Any

import cv2
import numpy as np

from derain_cli.media.pixels import shrink_to
from derain_cli.motion.median import temporal_median
from derain_cli.parallel import map_ahead

TRACKING_SIDE = 960
STILL = 0.15  # pixels: a smaller movement is tracking noise, and warping would only blur
LARGEST_DRIFT = 0.06  # of the frame's longer side, from the window's middle frame
FEWEST_POINTS = 12
# Patch side, tolerance and model. Large patches see through heavy snow, but are slower and less exact.
TRACKERS: list[tuple[int, float, Any]] = [(15, 0.5, cv2.estimateAffine2D), (41, 1.0, cv2.estimateAffinePartial2D)]
IDENTITY = np.eye(2, 3)

Motion = np.ndarray | None  # the 2×3 map from the middle frame to another; None where they coincide


class Unusable(Exception):
    """Why a window can give no trustworthy target."""


def detail_of(grey: np.ndarray) -> np.ndarray:
    """A picture without its broad tones, which change with exposure."""
    return cv2.addWeighted(grey, 2, cv2.blur(grey, (15, 15)), -2, 128)


def _detail(rgb: np.ndarray) -> np.ndarray:
    return detail_of(shrink_to(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), TRACKING_SIDE))


def rescaled(motion: np.ndarray, across: float, down: float) -> np.ndarray:
    """The same motion in a picture this many times as large."""
    enlarge = np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])
    return (enlarge @ np.vstack([motion, [0, 0, 1]]) @ np.linalg.inv(enlarge))[:2]


def track(reference: np.ndarray, points: np.ndarray, detail: np.ndarray, guess: np.ndarray) -> np.ndarray | None:
    """The camera's motion from `reference` to `detail`, or None if too few of `points` agree on one."""
    for side, tolerance, estimate in TRACKERS:
        moved, found, _ = cv2.calcOpticalFlowPyrLK(
            reference,
            detail,
            points,
            cv2.transform(points, guess),
            winSize=(side, side),
            maxLevel=2,
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )
        before, after = points[found.ravel() == 1], moved[found.ravel() == 1]
        enough = max(FEWEST_POINTS, 0.3 * len(points))
        # Swaying branches and passers-by must not be taken for the camera while enough of the scene stands still.
        if np.sum(np.linalg.norm(after - before, axis=2) < STILL) >= enough:
            return IDENTITY
        if len(before) >= enough:
            motion, agree = estimate(before, after, ransacReprojThreshold=tolerance)
            if motion is not None and agree.sum() >= enough:
                return motion
    return None


def find_motions(frames: list[np.ndarray]) -> tuple[list[Motion], list[bool]]:
    """Each frame's motion, and whether it was measured. Where nothing can be tracked, the last one is assumed."""
    height, width = frames[0].shape[:2]
    middle = len(frames) // 2
    details = list(map_ahead(_detail, frames))
    # A median of neighbours has no flakes to lock on to.
    reference = temporal_median(np.stack(details[middle - 2 : middle + 3]))
    points = cv2.goodFeaturesToTrack(reference, 200, 0.01, max(reference.shape) / 50)
    motions: list[Motion] = [None] * len(frames)
    measured = [False] * len(frames)
    if points is None:
        return motions, measured
    scale = width / reference.shape[1]
    corners = np.array([[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]])
    for indices in (range(middle, len(frames)), range(middle - 1, -1, -1)):
        guess = IDENTITY
        for index in indices:
            if (tracked := track(reference, points, details[index], guess)) is not None:
                guess, measured[index] = tracked, True
            motion = rescaled(guess, scale, scale)
            drift = np.linalg.norm((motion - IDENTITY) @ corners, axis=0).max()
            if drift > LARGEST_DRIFT * max(height, width):
                raise Unusable(f"the camera moves by more than {drift:.0f} pixels")
            motions[index] = motion if drift > STILL else None
    return motions, measured


def to_middle(picture: np.ndarray, motion: Motion, interpolation: int = cv2.INTER_LANCZOS4) -> np.ndarray:
    return _warp(picture, motion, interpolation | cv2.WARP_INVERSE_MAP)


def from_middle(picture: np.ndarray, motion: Motion, interpolation: int = cv2.INTER_LANCZOS4) -> np.ndarray:
    return _warp(picture, motion, interpolation)


def _warp(picture: np.ndarray, motion: Motion, flags: int) -> np.ndarray:
    if motion is None:
        return picture
    return cv2.warpAffine(picture, motion, picture.shape[1::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)


def seen_by(shape: tuple[int, ...], motion: Motion) -> np.ndarray | None:
    """255 on the part of the middle frame that this frame sees too. None means all of it."""
    if motion is None:
        return None
    inner = np.zeros(shape[:2], np.uint8)
    inner[2:-2, 2:-2] = 255  # interpolation is wrong at the very edge
    return cv2.warpAffine(inner, motion, shape[1::-1], flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)


def mask_from_middle(mask: np.ndarray, motion: Motion) -> np.ndarray:
    """Zero where the middle frame does not reach."""
    return mask if motion is None else cv2.warpAffine(mask, motion, mask.shape[::-1], flags=cv2.INTER_NEAREST)
