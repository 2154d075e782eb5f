"""A decoded photo, with all that must survive when it is written again."""

from dataclasses import dataclass, field, replace
from io import BytesIO
from typing import Any, Literal, Self

import cv2
import numpy as np
from PIL import Image, ImageCms

from derain_cli.errors import WeatherfixError
from derain_cli.media.orientation import as_stored, upright
from derain_cli.media.pixels import from_float, to_float, to_uint8

MOST_PIXELS = 250_000_000
Mode = Literal["grey", "rgb", "cmyk"]
CHANNELS: dict[Mode, int] = {"grey": 1, "rgb": 3, "cmyk": 4}


def check_header(width: int, height: int, frames: int) -> None:
    if width * height > MOST_PIXELS:
        raise WeatherfixError(f"is {width}×{height}, above the limit of {MOST_PIXELS // 10**6} MP; reduce or split it")
    if frames > 1:
        raise WeatherfixError(f"is an animation or multi-page file of {frames} frames; export them one by one")


@dataclass(frozen=True)
class Picture:
    colour: np.ndarray  # (H, W, channels), uint8 or uint16, in stored order
    mode: Mode = "rgb"
    alpha: np.ndarray | None = None  # (H, W), not premultiplied
    orientation: int = 1
    exif: bytes = b""  # a TIFF structure, without JPEG's "Exif" prefix
    xmp: bytes = b""
    iptc: bytes = b""
    icc: bytes = b""
    cicp: tuple[int, int] | None = None  # colour primaries and transfer function (H.273), unless they are sRGB's
    dpi: tuple[float, float] | None = None
    format: str = ""
    lossless: bool = True
    bits: int = 16  # significant bits, where the dtype is uint16
    encoding: dict[str, Any] = field(default_factory=dict)  # for writing `format` as the source had it
    notes: tuple[str, ...] = ()  # what the source held that is not here

    @classmethod
    def from_samples(cls, samples: np.ndarray, mode: Mode | None = None, **rest: Any) -> Self:
        """From interleaved samples, whose channel after the colour is alpha."""
        samples = np.atleast_3d(samples)
        mode = mode or ("grey" if samples.shape[2] < 3 else "rgb")
        count = CHANNELS[mode]
        return cls(samples[..., :count], mode, samples[..., count] if samples.shape[2] > count else None, **rest)

    def samples(self) -> np.ndarray:
        """Colour and alpha interleaved; two-dimensional for plain grey."""
        samples = self.colour if self.alpha is None else np.dstack([self.colour, self.alpha])
        return np.ascontiguousarray(samples[..., 0] if samples.shape[2] == 1 else samples)

    def rgb(self) -> np.ndarray:
        """Upright RGB at the picture's own depth."""
        colour = self.colour
        if self.mode == "grey":
            colour = np.repeat(colour, 3, axis=2)
        elif self.mode == "cmyk":
            colour = _inks_to_rgb(colour)
        return np.ascontiguousarray(upright(colour, self.orientation))

    def with_rgb(self, rgb: np.ndarray) -> Self:
        """This picture with an edited `rgb()`. Pixels that the edit left alone keep their exact values."""
        colour = np.ascontiguousarray(as_stored(rgb, self.orientation))
        if self.mode == "grey":
            colour = cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY)[..., None]
        elif self.mode == "cmyk":
            colour = _adjust_inks(self.colour, colour)
        return replace(self, colour=colour)

    def as_8_bit(self) -> Self:
        return replace(self, colour=to_uint8(self.colour), alpha=None if self.alpha is None else to_uint8(self.alpha))

    def as_rgb(self) -> Self:
        """In RGB mode, through the profile of a CMYK picture that has one."""
        if self.mode == "rgb":
            return self
        colour = as_stored(self.rgb(), self.orientation)
        if self.mode == "cmyk" and self.icc:
            inks = Image.frombytes("CMYK", self.colour.shape[1::-1], to_uint8(self.colour).tobytes())
            srgb = ImageCms.profileToProfile(inks, BytesIO(self.icc), ImageCms.createProfile("sRGB"), outputMode="RGB")
            colour = from_float(to_float(np.asarray(srgb)), self.colour.dtype)
        return replace(self, colour=colour, mode="rgb", icc=b"")

    def on_white(self) -> Self:
        if self.alpha is None:
            return self
        paper, cover = 0 if self.mode == "cmyk" else 1, to_float(self.alpha)[..., None]
        flat = from_float(paper + cover * (to_float(self.colour) - paper), self.colour.dtype)
        return replace(self, colour=flat, alpha=None)


def _inks_to_rgb(inks: np.ndarray) -> np.ndarray:
    white = np.iinfo(inks.dtype).max
    return cv2.multiply(white - inks[..., :3], np.repeat(white - inks[..., 3:], 3, axis=2), scale=1 / white)


def _adjust_inks(inks: np.ndarray, rgb: np.ndarray) -> np.ndarray:
    """Inks that give `rgb`. Black takes the change of lightness, so that neutrals stay neutral in print."""
    before = _inks_to_rgb(inks)
    changed = (before != rgb).any(axis=2)
    old, new = to_float(before[changed]), to_float(rgb[changed])
    old_peak, new_peak = old.max(axis=1, keepdims=True), new.max(axis=1, keepdims=True)
    paper = ((1 - to_float(inks[changed][:, 3:])) * new_peak / np.maximum(old_peak, 1e-6)).clip(new_peak, 1)
    adjusted = inks.copy()
    adjusted[changed] = from_float(1 - np.hstack([new / np.maximum(paper, 1e-6), paper]), inks.dtype)
    return adjusted
