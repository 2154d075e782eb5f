"""Equations 14 to 18 of arXiv 2411.04821, literally."""

from dataclasses import dataclass

import numpy as np

from derain_cli.errors import UsageError


@dataclass(frozen=True)
class BandPass:
    rank: int = 10  # q: components 2..q are the foreground
    low: float = 0.0  # cut-offs in cycles a frame
    high: float = 0.05

    def __post_init__(self) -> None:
        if self.rank < 1 or not 0 <= self.low <= self.high <= 0.5:
            raise UsageError("--rank must be 1 or more, and 0 ≤ --low-cut ≤ --high-cut ≤ 0.5")


def filter_slices(slices: np.ndarray, band: BandPass) -> np.ndarray:
    """B + F' + N for each frames × width slice of `slices` (..., frames, width)."""
    count = slices.shape[-2]
    slices = slices.astype(np.float64)
    # The Gram matrix's eigenvectors are the left singular vectors, at a fraction of an SVD's cost.
    foreground = np.linalg.eigh(slices @ slices.swapaxes(-1, -2)).eigenvectors[..., ::-1][..., 1 : band.rank]
    frequencies = np.arange(count // 2 + 1)[:, None] / count
    passes = (frequencies >= band.low) & (frequencies <= band.high)
    filtered = np.fft.irfft(np.fft.rfft(foreground, axis=-2) * passes, count, axis=-2)
    return slices + (filtered - foreground) @ (foreground.swapaxes(-1, -2) @ slices)


def filter_frames(frames: list[np.ndarray], band: BandPass) -> np.ndarray:
    """Filter every row and channel of 8-bit frames. Returns (frames, H, W, 3)."""
    result = np.empty((len(frames), *frames[0].shape), np.uint8)
    for row in range(len(frames[0])):
        slices = np.stack([frame[row].T for frame in frames], axis=1)
        result[:, row] = filter_slices(slices, band).round().clip(0, 255).transpose(1, 2, 0)
    return result
