"""What other frames say is behind each pixel of a frame: the input of a model that uses time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from derain_cli.motion.alignment import IDENTITY, detail_of, rescaled, track
from derain_cli.motion.flow import find_flow, guide_of, pull_back_planes
from derain_cli.motion.median import temporal_median
from derain_cli.motion.planes import chroma, luma, to_blocks, to_planes

NEIGHBOURS = (-1, 1, -3, 3)
# The neighbours, their median, and the background behind a moving camera and behind a still one.
FROM_OTHER_FRAMES = len(NEIGHBOURS) + 3
MARK_WIDTHS = (5, 25)  # the frame itself offers a candidate without bright marks narrower than each of these
CANDIDATES = FROM_OTHER_FRAMES + len(MARK_WIDTHS)
GROUP = 6  # frames that share their backgrounds
# From a group's middle frame. Mostly past, so that a stream lags little.
BACKGROUND_PAST, BACKGROUND_FUTURE = (-2, -4, -6, -9, -12, -16, -20, -24), (2, 4, 6, 8)
FRAMES_BEFORE, FRAMES_AFTER = -BACKGROUND_PAST[-1] - GROUP // 2, BACKGROUND_FUTURE[-1] - GROUP // 2 + 1  # of a group
NO_DIFFERENCE = 192  # not 128, since what lies behind weather is far oftener darker than brighter
MISSING = 255
LARGE_PLANES = 2_500_000  # bytes; 1080p has 3.1 million


@dataclass(frozen=True)
class View:
    planes: np.ndarray
    guide: np.ndarray

    @classmethod
    def of(cls, rgb: np.ndarray) -> Self:
        planes = to_planes(rgb)
        return cls(planes, guide_of(luma(planes)))


def neighbours_of(index: int, shot: range) -> list[int]:
    """Near the ends of a shot, other frames stand in for those beyond it."""
    wanted = [index + offset for offset in NEIGHBOURS]
    near = [other for other in range(index - 5, index + 6) if other in shot and other != index]
    spare = sorted(set(near) - set(wanted), key=lambda other: abs(other - index)) + near * len(wanted)
    return [other if other in shot else spare.pop(0) for other in wanted] if near else []


def without_marks(planes: np.ndarray, width: int) -> np.ndarray:
    """A guess for flakes so slow that every frame shows them."""
    guess = np.empty_like(planes)
    opened = cv2.morphologyEx(luma(planes), cv2.MORPH_OPEN, np.ones((width, width), np.uint8))
    cv2.blur(opened, (width // 8 * 2 + 1,) * 2, luma(guess))
    cv2.blur(chroma(planes), (width,) * 2, chroma(guess))
    return guess


class Group:
    """Up to `GROUP` consecutive `members` of a `shot`, whose frames `view` gives by number."""

    def __init__(self, view: Callable[[int], View], shot: range, members: range) -> None:
        self.view, self.shot, self.key = view, shot, members[len(members) // 2]
        offsets = (0, *BACKGROUND_PAST, *BACKGROUND_FUTURE)
        sampled = [self.key + offset for offset in offsets if self.key + offset in shot]
        if len(sampled) < 7:  # at the start of a shot, the frames between make up the number
            sampled = [index for index in range(self.key - 4, self.key + BACKGROUND_FUTURE[-1] + 1) if index in shot]
        self.motions = self._track({*sampled, *members})
        self.still = self.aligned = temporal_median([view(index).planes for index in sampled])
        if any(motion is not IDENTITY for motion in self.motions.values()):
            key = view(self.key).planes
            self.aligned = temporal_median([self._moved(view(n).planes, self.motions[n], key) for n in sampled])

    def _track(self, indices: set[int]) -> dict[int, np.ndarray]:
        """The camera's motion from the key frame's guide to each other. Where it is lost, it is taken to go on."""
        reference = detail_of(self.view(self.key).guide)
        points = cv2.goodFeaturesToTrack(reference, 60, 0.01, max(reference.shape) / 20)
        motions = dict.fromkeys(indices, IDENTITY)
        for direction in (-1, 1) if points is not None else ():
            pace = np.zeros((2, 3))
            for distance in sorted(direction * (n - self.key) for n in indices if direction * (n - self.key) > 0):
                index = self.key + direction * distance
                guess = IDENTITY + pace * distance if pace.any() else IDENTITY
                motion = track(reference, points, detail_of(self.view(index).guide), guess)
                motions[index] = guess if motion is None else motion
                pace = (motions[index] - IDENTITY) / distance
        return motions

    def _moved(self, planes: np.ndarray, motion: np.ndarray, beyond: np.ndarray) -> np.ndarray:
        """`planes` read along `motion`. Where that leaves the picture, `beyond` shows."""
        if motion is IDENTITY:
            return planes
        moved, guide = beyond.copy(), self.view(self.key).guide
        for part in (luma, chroma):
            size = part(planes).shape[1::-1]
            matrix = rescaled(motion, *np.divide(size, guide.shape[::-1]))
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            cv2.warpAffine(part(planes), matrix, size, part(moved), flags, cv2.BORDER_TRANSPARENT)
        return moved

    def _from_other_frames(self, index: int) -> list[np.ndarray]:
        frame, followed = self.view(index), []
        for number in neighbours_of(index, self.shot):
            other = self.view(number)
            # In a large picture, far frames get a coarser flow, which takes a quarter of the time.
            coarse = abs(number - index) > 1 and frame.planes.size > LARGE_PLANES
            followed.append(pull_back_planes(other.planes, find_flow(frame.guide, other.guide, int(coarse))))
        if not followed:
            return []
        median, motion = temporal_median([frame.planes, *followed]), self.motions[index]
        aligned = self._moved(self.aligned, motion if motion is IDENTITY else cv2.invertAffineTransform(motion), median)
        return [*followed, median, aligned, self.still]

    def blocks(self, index: int) -> np.ndarray:
        """A member, then each candidate's difference from it, laid out by `to_blocks`."""
        frame = self.view(index).planes
        candidates = [*(without_marks(frame, width) for width in MARK_WIDTHS), *self._from_other_frames(index)]
        differences = [cv2.addWeighted(planes, 1, frame, -1, NO_DIFFERENCE) for planes in candidates]
        missing = [np.full_like(frame, MISSING) for _ in range(CANDIDATES - len(candidates))]
        return to_blocks([frame, *differences, *missing])
