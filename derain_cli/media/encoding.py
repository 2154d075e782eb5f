"""From a `Picture` to an image file's bytes, saying what the format cannot hold."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from derain_cli.errors import WeatherfixError
from derain_cli.media.files import LOSSY_FORMATS
from derain_cli.media.formats import heif, jpeg, jxl, photoshop, png, simple, tiff, xmp
from derain_cli.media.metadata import states_resolution
from derain_cli.media.picture import Picture
from derain_cli.media.pixels import to_float


@dataclass(frozen=True)
class Format:
    encode: Callable[[Picture, int | None], bytes]
    holds: str
    bits: int = 8
    longest_side: int = 2**31 - 1
    fit: Callable[[Picture, int | None], tuple[Picture, list[str]]] | None = None  # to its own limits, with notes


FORMATS = {
    "JPEG": Format(jpeg.encode_jpeg, "grey cmyk exif xmp extended_xmp icc iptc photoshop dpi", 8, 65500, jpeg.fit_jpeg),
    "PNG": Format(png.encode_png, "grey alpha exif xmp icc cicp narrow_range dpi", 16),
    "TIFF": Format(tiff.encode_tiff, "grey cmyk alpha exif xmp icc iptc photoshop dpi", 16),
    "WEBP": Format(simple.encode_webp, "alpha exif xmp icc", 8, 16383),
    "AVIF": Format(heif.encode_avif, "grey alpha exif xmp icc cicp", heif.MOST_BITS, 32768, heif.fit_avif),
    "HEIF": Format(heif.encode_heif, "grey alpha exif xmp icc cicp", heif.MOST_BITS, 32768),
    "JPEG XL": Format(jxl.encode_jxl, "grey alpha exif xmp icc cicp", 16, 2**18, jxl.fit_jxl),
    "BMP": Format(simple.encode_bmp, "grey dpi"),
    "GIF": Format(simple.encode_gif, "alpha", 8, 65535),
}
METADATA_NAMES = {
    "exif": "EXIF",
    "xmp": "XMP",
    "iptc": "IPTC",
    "icc": "the ICC profile",
    "cicp": "the HDR or wide-gamut tag",
}
SCREEN_DPI = (1, 72, 96)  # what programs write when none was chosen


def encode(picture: Picture, format_name: str, quality: int | None = None) -> tuple[bytes, list[str]]:
    """The file, and a note for each thing that is lost."""
    target = FORMATS[format_name]
    holds = target.holds.split()
    if max(picture.colour.shape[:2]) > target.longest_side:
        raise WeatherfixError(f"{format_name} holds at most {target.longest_side} pixels a side; choose PNG or TIFF")
    notes = list(picture.notes)
    if "extended_xmp" not in holds:
        packet, unmerged = xmp.merge(picture.xmp, picture.extended_xmp)
        picture, notes = replace(picture, xmp=packet), notes + unmerged
    picture, lost = _fit_pixels(picture, format_name, holds)
    lost += _lost_metadata(picture, holds)
    if format_name != picture.format:
        picture, lost = replace(picture, encoding={}), [*lost, *picture.format_bound]
    if "exif" not in holds:  # nothing would tell a viewer to turn it
        picture = replace(picture.turned_upright(), exif=b"", xmp=b"", icc=b"")
    notes += [f"{format_name} cannot hold {', '.join(dict.fromkeys(lost))}"] if lost else []
    if target.fit:
        picture, more = target.fit(picture, quality)
        notes += more
    notes += [f"--quality does not apply to {format_name}"] if quality and format_name not in LOSSY_FORMATS else []
    return target.encode(picture, quality), list(dict.fromkeys(notes))


def _fit_pixels(picture: Picture, format_name: str, holds: list[str]) -> tuple[Picture, list[str]]:
    lost, bits = [], FORMATS[format_name].bits
    if picture.narrow_range and "narrow_range" not in holds:
        lost.append("narrow-range levels (stretched to full range)")
        picture = picture.in_full_range()
    if picture.mode not in ("rgb", *holds):
        lost += ["CMYK"] if picture.mode == "cmyk" else ["the grey ICC profile"] * bool(picture.icc)
        picture = picture.as_rgb()
    if picture.alpha is not None:
        levels = to_float(picture.alpha)
        if "alpha" not in holds:
            lost += ["alpha"] * bool(levels.min() < 1)
            picture = picture.on_white()
        elif format_name == "GIF" and ((levels > 0) & (levels < 1)).any():
            lost.append("partial alpha")
    if picture.colour.dtype == np.uint16 and picture.bits > bits:
        lost.append(f"{picture.bits}-bit depth")
        picture = picture.as_8_bit() if bits == 8 else picture
    return picture, lost


def _lost_metadata(picture: Picture, holds: list[str]) -> list[str]:
    lost = [name for key, name in METADATA_NAMES.items() if key not in holds and getattr(picture, key)]
    lost += [] if "photoshop" in holds else photoshop.names(picture.photoshop)
    if picture.dpi and "dpi" not in holds and round(picture.dpi[0]) not in SCREEN_DPI:
        lost += [] if states_resolution(picture.exif) else ["DPI"]
    return lost
