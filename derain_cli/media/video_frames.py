"""One decoded frame of a video."""

from dataclasses import dataclass

import av
import cv2
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter

from derain_cli.media.orientation import upright

# The scaler's default shortcuts darken a picture by a level or two.
ACCURATE = (
    Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT | Interpolation.FULL_CHR_H_INP
)
SIDEWAYS = (5, 6, 7, 8)  # the orientations that swap the axes


def planes_of(frame: av.VideoFrame) -> list[np.ndarray]:
    """Views of a planar frame's samples."""
    dtype = np.uint8 if frame.format.components[0].bits == 8 else np.uint16
    return [np.frombuffer(plane, dtype).reshape(plane.height, -1)[:, : plane.width] for plane in frame.planes]


def holds_rgb(frame: av.VideoFrame) -> bool:
    return frame.format.is_rgb or frame.format.has_palette


def rgb_frame(rgb: np.ndarray) -> av.VideoFrame:
    return av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(rgb), "rgb24" if rgb.dtype == np.uint8 else "rgb48le")


def turned(frame: av.VideoFrame, orientation: int) -> av.VideoFrame:
    """A planar frame, upright. To go sideways its chroma must be halved both ways or not at all."""
    width, height = (frame.height, frame.width) if orientation in SIDEWAYS else (frame.width, frame.height)
    result = av.VideoFrame(width, height, frame.format.name)
    for stored, plane in zip(planes_of(frame), planes_of(result), strict=True):
        plane[:] = upright(stored, orientation)
    return result


@dataclass(frozen=True)
class Frame:
    index: int
    pts: int
    duration: int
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
