"""Weather-free targets for the frames of one window."""

import cv2
import numpy as np

from derain_cli.ground_truth import movers
from derain_cli.ground_truth.band_pass import BandPass, filter_frames
from derain_cli.ground_truth.low_rank import fit_background
from derain_cli.ground_truth.windows import FEWEST_FRAMES
from derain_cli.media.pixels import resize, shrink_to
from derain_cli.media.video_reader import Frame
from derain_cli.motion.alignment import Unusable, find_motions, from_middle, mask_from_middle, seen_by, to_middle
from derain_cli.parallel import map_ahead

MOST_MOVING = 0.25  # share of the picture that may move against the background
MISMATCH_SIDE = 160  # at this size, flakes mostly average out
SMALLEST_SIDE = 32


class Targets:
    """Raises `Unusable` if the frames cannot give any. `band` selects the paper's method."""

    def __init__(self, frames: list[Frame], band: BandPass | None = None) -> None:
        if len(frames) < FEWEST_FRAMES:
            raise Unusable(f"the shot is shorter than {FEWEST_FRAMES} frames")
        self.frames = frames
        self.aligned = list(map_ahead(Frame.rgb, frames))
        if min(self.aligned[0].shape[:2]) < SMALLEST_SIDE:
            raise Unusable(f"the picture is smaller than {SMALLEST_SIDE} pixels")
        self.motions, measured = find_motions(self.aligned)
        for index, motion in enumerate(self.motions):  # in place, so that only one copy of the window is held
            self.aligned[index] = to_middle(self.aligned[index], motion)
        seen = [seen_by(self.aligned[0].shape, motion) for motion in self.motions]
        missed = sum((mask == 0 for mask in seen if mask is not None), np.zeros(self.aligned[0].shape[:2], np.uint8))
        self.well_seen = (missed < len(frames) // 4) * np.uint8(255)
        self.background = fit_background(self.aligned, seen)
        self.deviations = np.stack([shrink_to(picture, movers.MASK_SIDE) for picture in self.background.deviations])
        self.lingering = movers.lingering(self.deviations, self.background.threshold)
        share = max(float(np.median([mask.mean() for mask in self.lingering])), self._worst_mismatch(measured))
        if share > MOST_MOVING:
            raise Unusable(f"the camera or the scene moves: {share:.0%} of the picture cannot be aligned")
        self.filtered = filter_frames(self.aligned, band) if band else None

    def _worst_mismatch(self, measured: list[bool]) -> float:
        """The largest share of a frame that is out of register. Flakes err to one side, a misfit to both."""
        background = shrink_to(self.background.picture, MISMATCH_SIDE)
        shares = []
        for frame, exposure, trusted in zip(self.aligned, self.background.exposures, measured, strict=True):
            error = (shrink_to(frame, MISMATCH_SIDE) - background * exposure).mean(axis=2)
            limit = 20 if trusted else 8  # grey levels; dense snow alone can reach the lower one
            shares.append(2 * min(np.mean(error > limit), np.mean(error < -limit)))
        return float(max(shares))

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
        still = _rounded(from_middle(self.background.at(index), motion))
        return frame, self._with_movers(index, frame, still)

    def _untouched(self, index: int) -> np.ndarray:
        return self.aligned[index] if self.motions[index] is None else self.frames[index].rgb()

    def _with_movers(self, index: int, frame: np.ndarray, still: np.ndarray) -> np.ndarray:
        height, width = frame.shape[:2]
        motion, threshold = self.motions[index], self.background.threshold
        mask = movers.moving_mask(self.lingering[index], frame, still, threshold)
        share = resize(cv2.blur(mask * np.uint8(255), (5, 5)), height, width)
        share |= ~mask_from_middle(self.well_seen, motion)  # at the edges of a drifting clip there is no background
        left, top, box_width, box_height = cv2.boundingRect(share)
        if not box_width:
            return still
        context = SMALLEST_SIDE
        box = np.s_[
            max(0, top - context) : top + box_height + context, max(0, left - context) : left + box_width + context
        ]
        exposures = self.background.exposures.mean(axis=1)
        near = movers.around(index, 2 * movers.NEIGHBOURS + 3, len(self.frames))
        crops = [cv2.convertScaleAbs(self._untouched(n)[box], alpha=exposures[index] / exposures[n]) for n in near]
        cleaned = movers.follow_and_clean(crops, index - near.start, still[box], threshold, width / mask.shape[1])
        still[box] = _rounded(still[box] + (cleaned - still[box].astype(np.float32)) * (share[box][..., None] / 255))
        return still


def _rounded(picture: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(np.maximum(picture, 0))
