"""TIFF. Pillow flattens 16-bit colour and tifffile writes no EXIF directory, so each does the part that it can."""

import math
import zlib
from dataclasses import replace
from io import BytesIO
from typing import Any

import numpy as np
import tifffile
from PIL import ExifTags, Image, TiffImagePlugin
from PIL.ExifTags import Base as Tag

from derain_cli.errors import WeatherfixError
from derain_cli.media.metadata import EXIF_PREFIX, fresh_xmp
from derain_cli.media.picture import CHANNELS, Mode, Picture, check_header
from derain_cli.media.pixels import from_float, to_float

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
PHOTOMETRIC: dict[Mode, int] = {"grey": 1, "rgb": 2, "cmyk": 5}
PREMULTIPLIED, STRAIGHT = 1, 2
DEFLATE, HORIZONTAL_DIFFERENCES, INCH, CENTIMETRE = 8, 2, 2, 3
ROWS_PER_STRIP = 64
# The tags of the first directory that describe the photo, not how it is stored.
DESCRIPTIVE = [
    *(Tag.DocumentName, Tag.ImageDescription, Tag.Make, Tag.Model, Tag.Software, Tag.DateTime, Tag.HostComputer),
    *(Tag.Artist, Tag.Copyright, Tag.Rating, Tag.RatingPercent),
    *(Tag.XPTitle, Tag.XPComment, Tag.XPAuthor, Tag.XPKeywords, Tag.XPSubject),
]


def _descriptive(tags: Image.Exif) -> Image.Exif:
    kept = Image.Exif()
    kept.endian = tags.endian or "<"
    kept.update({tag: tags[tag] for tag in DESCRIPTIVE if tag in tags})
    for directory in (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo):
        if entries := tags.get_ifd(directory):
            kept[directory] = {tag: value for tag, value in entries.items() if tag != ExifTags.IFD.Interop}
    return kept


def _raw_value(page: tifffile.TiffPage, code: int, data: bytes) -> bytes:
    tag = page.tags.get(code)
    return data[tag.valueoffset : tag.valueoffset + tag.valuebytecount] if tag else b""


def decode_tiff(data: bytes) -> tuple[Picture | None, dict[str, Any]]:
    """The pixels, unless they are of a kind that is left to Pillow, and the metadata as `Picture` fields."""
    with tifffile.TiffFile(BytesIO(data)) as file:
        page = file.pages.first
        if page.is_reduced or page.is_dng:
            raise WeatherfixError("is a camera raw file; export a TIFF or JPEG from it")
        pages = sum(not other.aspage().is_reduced for other in file.pages)
        check_header(page.imagewidth, page.imagelength, pages)
        if page.bitspersample > 16 or page.sampleformat != 1:
            raise WeatherfixError("has floating-point, signed or 32-bit samples; save it with 8 or 16 bits")
        if any(start + count > len(data) for start, count in zip(page.dataoffsets, page.databytecounts, strict=True)):
            raise EOFError("its pixels run past its end")

        tags = Image.Exif()
        tags.bigtiff, tags.endian = file.is_bigtiff, file.byteorder
        tags.load_from_fp(BytesIO(data), page.offset)
        exif = _descriptive(tags)
        mode = next((mode for mode, code in PHOTOMETRIC.items() if code == (page.photometric or 1)), None)
        picture = None
        if mode and page.bitspersample >= 8 and (page.compression not in (6, 7) or page.extrasamples):
            picture = replace(_decode_samples(page, mode), orientation=tags.get(Tag.Orientation, 1))
            exif[Tag.Orientation] = picture.orientation
        per_unit = {INCH: 1, CENTIMETRE: 2.54}.get(page.resolutionunit) if Tag.XResolution in tags else None
        return picture, {
            "exif": exif.tobytes().removeprefix(EXIF_PREFIX),
            "xmp": fresh_xmp(_raw_value(page, Tag.XMLPacket, data)),
            "iptc": _raw_value(page, Tag.IPTCNAA, data),
            "icc": _raw_value(page, Tag.InterColorProfile, data),
            "dpi": tuple(density * per_unit for density in page.resolution) if per_unit else None,
            "encoding": {"compressed": page.compression != 1},
            "notes": (*(picture.notes if picture else ()), *(["its layers are dropped"] if 37724 in tags else [])),
            "format": "TIFF",
        }


def _decode_samples(page: tifffile.TiffPage, mode: Mode) -> Picture:
    if sum(map(bool, page.databytecounts)) < math.prod(page.chunked):  # tifffile would leave the rest black
        raise EOFError(f"its data cannot fill {page.imagewidth}×{page.imagelength} pixels")
    samples = page.asarray(squeeze=False)[:, 0]  # (separate planes, H, W, interleaved samples)
    samples = samples.transpose(1, 2, 0, 3).reshape(page.imagelength, page.imagewidth, -1)
    if page.bitspersample not in (8, 16):
        samples = from_float(samples / (2**page.bitspersample - 1), np.uint16)
    has_alpha = bool(page.extrasamples) and page.extrasamples[0] in (PREMULTIPLIED, STRAIGHT)
    used = CHANNELS[mode] + has_alpha
    notes = ("its extra channels are dropped",) if samples.shape[2] > used else ()
    picture = Picture.from_samples(samples[..., :used], mode, notes=notes)
    colour = ~picture.colour if page.photometric == 0 else picture.colour  # 0 is white there
    if picture.alpha is not None and page.extrasamples[0] == PREMULTIPLIED:
        colour = from_float(to_float(colour) / np.maximum(to_float(picture.alpha), 1e-6)[..., None], colour.dtype)
    return replace(picture, colour=colour)


def encode_tiff(picture: Picture, quality: int | None) -> bytes:
    source = Image.Exif()
    source.load(picture.exif)
    tags = _descriptive(source)
    samples = np.atleast_3d(picture.samples())
    height, width, channels = samples.shape
    compressed = picture.encoding.get("compressed", True)
    strips = []
    for top in range(0, height, ROWS_PER_STRIP):
        rows = samples[top : top + ROWS_PER_STRIP]
        rows = np.diff(rows, axis=1, prepend=rows.dtype.type(0)) if compressed else rows
        raw = rows.astype(rows.dtype.newbyteorder("<" if tags.endian == "<" else ">")).tobytes()
        strips.append(zlib.compress(raw, 2) if compressed else raw)
    sizes = [len(strip) for strip in strips]
    layout = {
        Tag.ImageWidth: width,
        Tag.ImageLength: height,
        Tag.BitsPerSample: (8 * samples.itemsize,) * channels,
        Tag.SamplesPerPixel: channels,
        Tag.PhotometricInterpretation: PHOTOMETRIC[picture.mode],
        Tag.ExtraSamples: None if picture.alpha is None else STRAIGHT,
        Tag.Compression: DEFLATE if compressed else 1,
        Tag.Predictor: HORIZONTAL_DIFFERENCES if compressed else None,
        Tag.RowsPerStrip: ROWS_PER_STRIP,
        Tag.StripOffsets: tuple(np.cumsum([0, *sizes[:-1]]).tolist()),  # Pillow adds the directory's own length
        Tag.StripByteCounts: tuple(sizes),
        Tag.Orientation: picture.orientation,
        Tag.XMLPacket: picture.xmp,
        Tag.IPTCNAA: picture.iptc,
        Tag.InterColorProfile: picture.icc,
    }
    if picture.dpi:
        across, down = map(TiffImagePlugin.IFDRational, picture.dpi)
        layout |= {Tag.XResolution: across, Tag.YResolution: down, Tag.ResolutionUnit: INCH}
    tags.update({tag: value for tag, value in layout.items() if value})
    return b"".join([tags.tobytes().removeprefix(EXIF_PREFIX), *strips])
