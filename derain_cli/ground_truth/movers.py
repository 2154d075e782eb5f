"""Keeping what moves in the scene where the input shows it, while the flakes in front of it still go."""

from functools import reduce

import cv2
import numpy as np

from derain_cli.ground_truth.low_rank import deviation, grey_of
from derain_cli.media.pixels import resize
from derain_cli.motion.flow import find_flow, guide_of, pull_back
from derain_cli.motion.median import temporal_median

MASK_SIDE = 640  # masks are worked out at this size, and the sizes below are in its pixels
PERSISTENCE = (7, 15)  # frames for which a spot must differ from the background, at least and at most
CHANCE = 1e-8  # of flakes alone covering a spot for that long, were they independent
MARGIN = 9
WIDEST_DARK_FLAKE, WIDEST_FLAKE = 21, 35
DARKEST_FLAKE = 25  # grey levels below what is behind it, for a flake that is broad or near something moving
FLOW_SIDE = 320
NEIGHBOURS = 3  # on each side


def _disc(diameter: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter, diameter))


def _opened(mask: np.ndarray, diameter: int) -> np.ndarray:
    """Without whatever is thinner than `diameter`."""
    return cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, _disc(diameter), borderValue=(0,))


def _where(mask: np.ndarray, chosen: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    return cv2.copyTo(chosen, mask.view(np.uint8), otherwise.copy())


def darkening(frame: np.ndarray, behind: np.ndarray) -> np.ndarray:
    """By how much the frame is darker, in the channel where that is most."""
    return reduce(cv2.max, cv2.split(cv2.subtract(behind, frame)))


def around(index: int, length: int, count: int) -> range:
    """`length` indices, as nearly centred on `index` as 0..count allows."""
    start = max(0, min(index - length // 2, count - length))
    return range(start, min(count, start + length))


def lingering(deviations: np.ndarray, threshold: float) -> list[np.ndarray]:
    """For each frame, a mask of what differs from the background throughout the frames around it."""
    count = len(deviations)
    # In heavy snow, flakes follow each other over a spot by chance, so a longer stay is asked for.
    cover = float(np.mean(deviations[:, ::4, ::4] > 1.5 * threshold))
    stay = int(np.clip(np.log(CHANCE) / np.log(np.clip(cover, 0.01, 0.9)), *PERSISTENCE))
    masks = []
    for index in range(count):
        frames = around(index, stay, count)
        masks.append(_opened(cv2.blur(deviations[frames.start : frames.stop].min(axis=0), (3, 3)) > 1.5 * threshold, 3))
    # Unlike such a run of flakes, an object is also nearby a little later or earlier.
    nearby: list[np.ndarray] = [cv2.dilate(mask, np.ones((3 * MARGIN,) * 2, np.uint8)) for mask in masks]
    confirmed = []
    for index, mask in enumerate(masks):
        others = [nearby[other] for other in (index - stay, index + stay) if 0 <= other < count]
        confirmed.append(mask & np.bitwise_or.reduce(others) if others else mask)
    return confirmed


def moving_mask(slow: np.ndarray, frame: np.ndarray, background: np.ndarray, threshold: float) -> np.ndarray:
    """Widen the `slow` mask to whole objects, and add fast ones: those too broad and too dark to be flakes.

    All are of the masks' size.
    """
    bodies = _opened(deviation(frame, background) > 2 * threshold, 5)
    darker = darkening(frame, background) > DARKEST_FLAKE
    broad = _opened(cv2.morphologyEx(bodies, cv2.MORPH_CLOSE, _disc(3)), WIDEST_DARK_FLAKE)
    count, labelled = cv2.connectedComponents(bodies)
    labels = labelled.astype(np.intp)
    evidence = np.bincount(labels[(slow | (broad & darker)) > 0], minlength=count)
    moving = evidence > 0.1 * np.bincount(labels.ravel())
    moving[0] = False
    return cv2.dilate(slow | np.take(moving, labels.astype(np.intp)), _disc(2 * MARGIN + 1))


def _guide(frame: np.ndarray, scale: float) -> np.ndarray:
    """At the masks' scale, or less for a large picture. `guide_of` halves, which alone would blur a small mover."""
    doubled = 2 * min(1 / scale, FLOW_SIDE / max(frame.shape))
    grey = grey_of(frame)
    return guide_of(resize(grey, *(max(1, round(side * doubled)) for side in grey.shape)))


def _followed(frames: list[np.ndarray], here: int, scale: float) -> list[np.ndarray]:
    """The frames warped onto frame `here` by optical flow."""
    guides = [_guide(frame, scale) for frame in frames]

    def calm(index: int) -> np.ndarray:  # flakes too large for `guide_of` would drag the flow along
        return temporal_median(guides[index - 1 : index + 2]) if 0 < index < len(frames) - 1 else guides[index]

    reference, followed = calm(here), list(frames)
    for index in around(here, 2 * NEIGHBOURS + 1, len(frames)):
        if index != here:
            followed[index] = pull_back(frames[index], find_flow(reference, calm(index)))
    return followed


def _consensus(frames: list[np.ndarray], here: int) -> tuple[np.ndarray, np.ndarray]:
    """The median of the frames around `here`, and how far they typically are from it."""
    near = [frames[index] for index in around(here, 2 * NEIGHBOURS + 1, len(frames))]
    median = temporal_median(near)
    return median, temporal_median([deviation(frame, median) for frame in near])


def follow_and_clean(
    frames: list[np.ndarray], here: int, still: np.ndarray, threshold: float, scale: float
) -> np.ndarray:
    """Frame `here` with its flakes replaced by what the other frames agree is behind them.

    `still` is the background, and `scale` the number of pixels in one mask pixel.
    """
    frame = frames[here]
    height, width = frame.shape[:2]
    (behind, doubt), (unmoved, unmoved_doubt) = (
        _consensus(_followed(frames, here, scale), here),
        _consensus(frames, here),
    )
    flow_misled = cv2.blur(unmoved_doubt, (5, 5)) <= cv2.blur(doubt, (5, 5))
    behind, doubt = _where(flow_misled, unmoved, behind), _where(flow_misled, unmoved_doubt, doubt)
    # No flake is in front of a pixel that shows the background, or that is much darker than its past and future.
    possible = (deviation(frame, still) > threshold) & (darkening(frame, behind) < DARKEST_FLAKE)
    flakes = (possible & (deviation(frame, behind) > 2 * (threshold + doubt.astype(np.float32)))).astype(np.uint8)
    # A broad difference is an object that the flow lost.
    lost = _opened(resize(flakes, max(1, round(height / scale)), max(1, round(width / scale))), WIDEST_FLAKE)
    replace = cv2.dilate(flakes, _disc(5)) > resize(cv2.dilate(lost, _disc(MARGIN)), height, width)
    return _where(replace & possible, behind, frame)
