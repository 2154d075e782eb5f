"""Making a warped background as sharp as its frame, and putting it exactly in register."""

import cv2
import numpy as np

from derain_cli.ground_truth.low_rank import grey_of

SIDE = 5  # of the filter
SAMPLES = 20_000
CAUTION = 2000  # holds the filter near doing nothing where the picture is too flat to tell


def matched_to(frame: np.ndarray, background: np.ndarray, threshold: float) -> np.ndarray:
    """The float32 `background` through the small filter that best turns it into `frame` where no flake is.

    Frames are aligned by linear interpolation, which is twenty times as fast as Lanczos but blurs their mean.
    """
    grey = grey_of(background)
    error = grey_of(frame) - grey
    stride = max(1, round((grey.size / SAMPLES) ** 0.5))
    centres = np.s_[SIDE // 2 : -(SIDE // 2) : stride, SIDE // 2 : -(SIDE // 2) : stride]
    clear = np.abs(cv2.blur(error, (SIDE, SIDE))[centres]) < threshold / 2  # blur and shift average out; flakes do not
    patches = np.lib.stride_tricks.sliding_window_view(grey, (SIDE, SIDE))[::stride, ::stride][clear]
    steps = patches.reshape(-1, SIDE**2).astype(np.float64) - grey[centres][clear, None]
    kernel = np.linalg.solve(steps.T @ steps + CAUTION * np.eye(SIDE**2), steps.T @ error[centres][clear])
    kernel[SIDE**2 // 2] += 1 - kernel.sum()
    return cv2.filter2D(background, -1, kernel.reshape(SIDE, SIDE), borderType=cv2.BORDER_REPLICATE)
