"""Weather-free targets for the frames of one window."""

import cv2
import numpy as np

from derain_cli.ground_truth import movers
from derain_cli.ground_truth.band_pass import BandPass, filter_frames
from derain_cli.ground_truth.dark_movers import DarkMovers
from derain_cli.ground_truth.low_rank import fit_background, grey_of
from derain_cli.ground_truth.patching import boxes_around, mixed, share_of, strips_along_edges
from derain_cli.ground_truth.sharpness import matched_to
from derain_cli.ground_truth.windows import FEWEST_FRAMES
from derain_cli.media.clips import ClipFrame
from derain_cli.media.pixels import shrink_to
from derain_cli.motion.alignment import Unusable, find_motions, from_middle, mask_from_middle, seen_by, to_middle
from derain_cli.parallel import map_ahead

MOST_MOVING = 0.25  # share of the picture that may move against the background
MISMATCH_SIDE = 160  # at this size, flakes mostly average out
SMALLEST_SIDE = 32


class Targets:
    """Raises `Unusable` if the frames cannot give any. `band` selects the paper's method."""

    def __init__(self, frames: list[ClipFrame], band: BandPass | None = None) -> None:
        if len(frames) < FEWEST_FRAMES:
            raise Unusable(f"the shot is shorter than {FEWEST_FRAMES} frames")
        self.frames = frames
        self.aligned = list(map_ahead(lambda frame: frame.rgb(), frames))
        if min(self.aligned[0].shape[:2]) < SMALLEST_SIDE:
            raise Unusable(f"the picture is smaller than {SMALLEST_SIDE} pixels")
        self.motions, measured = find_motions(self.aligned)
        small = self._align(cv2.INTER_LANCZOS4 if band else cv2.INTER_LINEAR)
        seen = [seen_by(self.aligned[0].shape, motion) for motion in self.motions]
        missed = sum((mask == 0 for mask in seen if mask is not None), np.zeros(self.aligned[0].shape[:2], np.uint8))
        self.well_seen = (missed < len(frames) // 4) * np.uint8(255)
        self.background = fit_background(self.aligned, seen)
        self.deviations = np.stack([shrink_to(picture, movers.MASK_SIDE) for picture in self.background.deviations])
        self.lingering = movers.lingering(self.deviations, self.background.threshold)
        scene = shrink_to(_rounded(self.background.picture), movers.MASK_SIDE)
        behind = [cv2.transform(scene, np.diag(exposure)) for exposure in self.background.exposures]
        lingering = float(np.median([mask.mean() for mask in self.lingering]))
        share = max(lingering, _worst_mismatch(small, behind, measured))
        if share > MOST_MOVING:
            raise Unusable(f"the camera or the scene moves: {share:.0%} of the picture cannot be aligned")
        self.dark_movers = DarkMovers(small, behind)
        self.filtered = filter_frames(self.aligned, band) if band else None

    def _align(self, interpolation: int) -> list[np.ndarray]:
        """In place, so that only one copy of the window is held. Returns the frames at the masks' size."""

        def align(index: int) -> np.ndarray:
            self.aligned[index] = to_middle(self.aligned[index], self.motions[index], interpolation)
            return shrink_to(self.aligned[index], movers.MASK_SIDE)

        return list(map_ahead(align, range(len(self.aligned))))

    def score(self, index: int) -> float:
        """High for much weather over a still scene, since moving parts are where residue stays."""
        still = self.lingering[index] == 0
        return float((self.deviations[index] * still).mean() * still.mean() ** 8)

    def pair(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """The untouched frame, and its target on the same pixel grid."""
        frame, motion = self._untouched(index), self.motions[index]
        if self.filtered is not None:
            change = from_middle(self.filtered[index].astype(np.float32) - self.aligned[index], motion)
            return frame, _rounded(frame + change)
        still = from_middle(self.background.at(index), motion, cv2.INTER_CUBIC)
        if any(other is not None for other in self.motions):
            still = matched_to(frame, still, self.background.threshold)
        return frame, self._with_movers(index, frame, _rounded(still))

    def _untouched(self, index: int) -> np.ndarray:
        return self.aligned[index] if self.motions[index] is None else self.frames[index].rgb()

    def _with_movers(self, index: int, frame: np.ndarray, still: np.ndarray) -> np.ndarray:
        motion, threshold = self.motions[index], self.background.threshold
        small, behind = shrink_to(frame, movers.MASK_SIDE), shrink_to(still, movers.MASK_SIDE)
        dark = self.dark_movers.mask(small, behind)
        target = mixed(still, frame, share_of(dark, frame, 3)) if dark.any() else still
        share = share_of(movers.moving_mask(self.lingering[index], small, behind, threshold), frame, 5)
        unseen = ~mask_from_middle(self.well_seen, motion)  # at the edges of a drifting clip there is no background
        parts = [(box, unseen) for box in strips_along_edges(unseen)] + [(box, share) for box in boxes_around(share)]
        if not parts:
            return target
        exposures, scale = self.background.exposures.mean(axis=1), frame.shape[1] / small.shape[1]
        near = movers.around(index, 2 * movers.NEIGHBOURS + 3, len(self.frames))
        others = [(frame if n == index else self._untouched(n), exposures[index] / exposures[n]) for n in near]
        for box, part in parts:
            crops = [cv2.convertScaleAbs(other[box], alpha=gain) for other, gain in others]
            cleaned = movers.follow_and_clean(crops, index - near.start, still[box], threshold, scale)
            target[box] = mixed(target[box], cleaned, part[box])
        return target


def _worst_mismatch(frames: list[np.ndarray], backgrounds: list[np.ndarray], measured: list[bool]) -> float:
    """The largest share of a frame that is out of register. Flakes err to one side, a misfit to both."""
    shares = []
    for frame, background, trusted in zip(frames, backgrounds, measured, strict=True):
        error = shrink_to(cv2.subtract(grey_of(frame), grey_of(background), dtype=cv2.CV_32F), MISMATCH_SIDE)
        limit = 20 if trusted else 8  # grey levels; dense snow alone can reach the lower one
        shares.append(2 * min(np.mean(error > limit), np.mean(error < -limit)))
    return float(max(shares))


def _rounded(picture: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(cv2.threshold(picture, 0, 0, cv2.THRESH_TOZERO)[1])
