"""One decoded frame of a video."""

from dataclasses import dataclass
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter

from derain_cli.media.orientation import upright

# The scaler's default shortcuts darken a picture by a level or two.
ACCURATE = (
    Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT | Interpolation.FULL_CHR_H_INP
)


def planes_of(frame: av.VideoFrame) -> list[np.ndarray]:
    """Views of a planar frame's samples."""
    dtype = np.uint8 if frame.format.components[0].bits == 8 else np.uint16
    planes: Any = frame.planes  # they are buffers, which their type stubs do not say
    return [np.frombuffer(plane, dtype).reshape(plane.height, -1)[:, : plane.width] for plane in planes]


def holds_rgb(frame: av.VideoFrame) -> bool:
    return frame.format.is_rgb or frame.format.has_palette


@dataclass(frozen=True)
class Frame:
    index: int
    pts: int
    decoded: av.VideoFrame
    orientation: int

    def rgb(self, deep: bool = False) -> np.ndarray:
        """Upright pixels: 16-bit if `deep`, otherwise 8-bit."""
        pixels: np.ndarray
        if deep or not self.decoded.format.name.startswith("yuv"):
            pixels = self._converted("rgb48le" if deep else "rgb24").to_ndarray()
        else:  # the same values as rgb24, for which the scaler has no vector code
            green, blue, red = planes_of(self._converted("gbrp"))
            pixels = cv2.merge([red, green, blue])
        return np.ascontiguousarray(upright(pixels, self.orientation))

    def _converted(self, pixel_format: str) -> av.VideoFrame:
        return VideoReformatter().reformat(self.decoded, format=pixel_format, interpolation=ACCURATE, threads=1)

    def thumbnail(self, side: int) -> np.ndarray:
        return self.decoded.to_ndarray(format="gray", width=side, height=side, interpolation="AREA", threads=1)
