"""A decoded photo, with all that must survive when it is written again."""

from dataclasses import dataclass, field, replace
from io import BytesIO
from typing import Any, Literal, Self

import cv2
import numpy as np
from PIL import Image, ImageCms

from derain_cli.errors import WeatherfixError
from derain_cli.media.metadata import EXIF_PREFIX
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
    extended_xmp: bytes = b""  # a second packet, for what is too long for a JPEG segment
    iptc: bytes = b""
    photoshop: bytes = b""  # image resources, such as paths
    icc: bytes = b""
    cicp: tuple[int, int] | None = None  # colour primaries and transfer function (H.273), unless they are sRGB's
    narrow_range: bool = False  # black is 16 and white 235, as in video
    dpi: tuple[float, float] | None = None
    format: str = ""
    lossless: bool = True
    bits: int = 16  # significant bits, where the dtype is uint16
    encoding: dict[str, Any] = field(default_factory=dict)  # for writing `format` as the source had it
    format_bound: tuple[str, ...] = ()  # names for the metadata in `encoding`, which no other format holds
    notes: tuple[str, ...] = ()  # what the source held that is not here

    @classmethod
    def from_samples(cls, samples: np.ndarray, mode: Mode | None = None, **rest: Any) -> Self:
        """From interleaved samples, whose channel after the colour is alpha."""
        samples = np.atleast_3d(samples)
        mode = mode or ("grey" if samples.shape[2] < 3 else "rgb")
        count = CHANNELS[mode]
        return cls(samples[..., :count], mode, samples[..., count] if samples.shape[2] > count else None, **rest)

    @classmethod
    def from_levels(cls, samples: np.ndarray, bits: int, **rest: Any) -> Self:
        """From samples whose white is 2**bits - 1."""
        if bits != 8 * samples.itemsize:
            samples = from_float(samples / np.float32(2**bits - 1), samples.dtype)
        return cls.from_samples(samples, bits=bits, **rest)

    @classmethod
    def from_pillow(cls, image: Image.Image, **rest: Any) -> Self:
        grey = image.mode in ("1", "L", "LA")
        mode = "CMYK" if image.mode == "CMYK" else ("L" if grey else "RGB") + "A" * image.has_transparency_data
        samples = np.asarray(image if image.mode == mode else image.convert(mode))
        return cls.from_samples(samples, "cmyk" if mode == "CMYK" else None, **rest)

    def save_with_pillow(self, format_name: str, image: Image.Image | None = None, /, **options: Any) -> bytes:
        """A file of this picture's metadata, and its own pixels or `image`."""
        if image is None and self.mode == "cmyk":
            image = Image.frombytes("CMYK", self.colour.shape[1::-1], self.colour.tobytes())
        exif = self.exif and EXIF_PREFIX + self.exif
        metadata = {"exif": exif, "xmp": self.xmp, "icc_profile": self.icc, "dpi": self.dpi}
        options |= {key: value for key, value in metadata.items() if value}
        buffer = BytesIO()
        (image or Image.fromarray(self.samples())).save(buffer, format_name, **options)
        return buffer.getvalue()

    def levels(self, most_bits: int) -> tuple[np.ndarray, int]:
        """The inverse of `from_levels`, at the least usual depth that holds the picture's, up to `most_bits`."""
        samples, bits = self.samples(), min(most_bits, 10 if self.bits <= 10 else 12 if self.bits <= 12 else 16)
        if samples.dtype == np.uint8 or bits == 16:
            return samples, 8 * samples.itemsize
        return (to_float(samples) * (2**bits - 1) + 0.5).astype(np.uint16), bits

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

    def turned_upright(self) -> Self:
        alpha = None if self.alpha is None else upright(self.alpha, self.orientation)
        return replace(self, colour=upright(self.colour, self.orientation), alpha=alpha, orientation=1)

    def unpremultiplied(self) -> Self:
        """For colour that was read multiplied by alpha."""
        cover = 1 if self.alpha is None else np.maximum(to_float(self.alpha), 1e-6)[..., None]
        return replace(self, colour=from_float(to_float(self.colour) / cover, self.colour.dtype))

    def in_full_range(self) -> Self:
        step = np.float32(256 ** (self.colour.itemsize - 1))
        return replace(self, colour=from_float((self.colour / step - 16) / 219, self.colour.dtype), narrow_range=False)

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
