"""Following each pixel from one frame to another."""

import cv2
import numpy as np

from derain_cli.motion.planes import chroma, luma

GUIDE_SIDE = 500  # guides are halved until they are about this long
SMALLEST_GUIDE = 32  # the flow needs room for its patches


def guide_of(grey: np.ndarray) -> np.ndarray:
    """A reduced copy without small bright things, which would drag the flow along."""
    reduction = 2 ** max(1, int(np.log2(max(grey.shape) / GUIDE_SIDE)) + 1)
    size = [max(SMALLEST_GUIDE, length // reduction) for length in grey.shape[::-1]]
    reduced = cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
    return cv2.morphologyEx(reduced, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))


def find_flow(guide: np.ndarray, other: np.ndarray, finest_scale: int = 0) -> np.ndarray:
    """How far each pixel of `guide` moves on its way to `other`: (height, width, 2)."""
    tracker = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    tracker.setFinestScale(finest_scale)
    tracker.setPatchSize(12)
    tracker.setPatchStride(8)
    tracker.setGradientDescentIterations(5)
    return tracker.calc(guide, other, None)  # type: ignore[call-overload]


def pull_back(
    picture: np.ndarray, flow: np.ndarray, interpolation: int = cv2.INTER_LINEAR, into: np.ndarray | None = None
) -> np.ndarray:
    """`picture` as seen from the frame where `flow` starts. The flow may be of a reduced copy."""
    size = picture.shape[1::-1]
    scaled = cv2.transform(flow, np.diag(np.divide(size, flow.shape[1::-1])))
    flags = interpolation | cv2.WARP_RELATIVE_MAP
    return cv2.remap(picture, cv2.resize(scaled, size), None, flags, into, cv2.BORDER_REPLICATE)


def pull_back_planes(planes: np.ndarray, flow: np.ndarray) -> np.ndarray:
    followed = np.empty_like(planes)
    # Cubic is sharper, but slow, and wasted on the flow of a much smaller guide.
    sharpest = cv2.INTER_CUBIC if planes.shape[1] <= 2 * flow.shape[1] else cv2.INTER_LINEAR
    pull_back(luma(planes), flow, sharpest, luma(followed))
    pull_back(chroma(planes), flow, cv2.INTER_LINEAR, chroma(followed))
    return followed
