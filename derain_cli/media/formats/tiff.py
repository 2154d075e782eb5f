"""TIFF. tifffile reads the samples, since Pillow flattens 16-bit colour. Every tag but those of storage is kept."""

import math
import zlib
from dataclasses import replace
from fractions import Fraction
from io import BytesIO
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image
from PIL.ExifTags import Base as Tag

from derain_cli.errors import WeatherfixError
from derain_cli.media.formats import dropped, ifd, photoshop
from derain_cli.media.formats.xmp import fresh_xmp
from derain_cli.media.picture import CHANNELS, Mode, Picture, check_header
from derain_cli.media.pixels import from_float

if TYPE_CHECKING:
    from tifffile import TiffPage

PHOTOMETRIC: dict[Mode, int] = {"grey": 1, "rgb": 2, "cmyk": 5}
PREMULTIPLIED, STRAIGHT = 1, 2
DEFLATE, HORIZONTAL_DIFFERENCES, INCH, CENTIMETRE = 8, 2, 2, 3
ROWS_PER_STRIP = 64
LAYERS, CREDENTIALS = 37724, 52545
# The tags of the first directory that belong in EXIF too.
DESCRIPTIVE = {
    *(Tag.DocumentName, Tag.ImageDescription, Tag.Make, Tag.Model, Tag.Software, Tag.DateTime, Tag.HostComputer),
    *(Tag.Artist, Tag.Copyright, Tag.Rating, Tag.RatingPercent, Tag.PageName, Tag.PrintImageMatching),
    *(Tag.XPTitle, Tag.XPComment, Tag.XPAuthor, Tag.XPKeywords, Tag.XPSubject),
    *(Tag.WhitePoint, Tag.PrimaryChromaticities, Tag.TransferFunction),
}
# Those that tell how the old samples were stored, or where their previews are, and those that are written afresh.
RENEWED = {
    *range(254, 267),
    *(273, 274, *range(277, 285), *range(288, 294), 296, 297, 317, *range(320, 329), 330, *range(338, 342), 347),
    *(*range(512, 522), *range(529, 533), *range(32995, 32999), Tag.DNGVersion, 50674),
    *(Tag.XMLPacket, Tag.IPTCNAA, Tag.ImageResources, Tag.InterColorProfile, LAYERS, CREDENTIALS),
}
# What to call the loss of the rest. The set and number of inks say nothing that a user would miss.
NAMES = {332: "", 334: ""} | dict.fromkeys(
    [33550, 33920, 33922, 34264, 34735, 34736, 34737, 42112, 42113, 50844], "GeoTIFF tags"
)


def decode_tiff(data: bytes) -> Picture:
    import tifffile  # slow to import, and most runs meet no TIFF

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
        mode = next((mode for mode, code in PHOTOMETRIC.items() if code == (page.photometric or 1)), None)
        if mode and page.bitspersample >= 8 and (page.compression not in (6, 7) or page.extrasamples):
            picture = replace(_decode_samples(page, mode), orientation=int(page.tags.valueof(Tag.Orientation, 1)))
        else:
            picture = Picture.from_pillow(Image.open(BytesIO(data)))  # which turns TIFFs upright itself
        per_unit = {INCH: 1, CENTIMETRE: 2.54}.get(page.resolutionunit) if Tag.XResolution in page.tags else None
        dpi = (page.resolution[0] * per_unit, page.resolution[1] * per_unit) if per_unit else None
        return _with_tags(
            replace(picture, dpi=dpi, format="TIFF", encoding={"compressed": page.compression != 1}), data
        )


def _with_tags(picture: Picture, data: bytes) -> Picture:
    order, tags = ifd.byte_order(data), ifd.read_directory(data)
    exif: ifd.Directory = {Tag.Orientation: ifd.numbers(order, ifd.SHORT, picture.orientation)}
    others, notes = {}, list(picture.notes)
    for tag, entry in tags.items():
        if tag in (ifd.EXIF, ifd.GPS):
            exif[tag] = ifd.read_linked(data, entry)
        elif tag in (LAYERS, CREDENTIALS):
            notes.append("its layers are dropped" if tag == LAYERS else dropped.CREDENTIALS)
        elif tag in RENEWED:
            continue
        elif not entry.is_portable:
            notes.append(dropped.note(f"TIFF tag {tag}"))
        elif tag in DESCRIPTIVE:
            exif[tag] = entry
        else:
            others[tag] = entry
    values = {tag: entry.value for tag, entry in tags.items()}
    resources, iptc = photoshop.sort_resources(values.get(Tag.ImageResources, b""))
    return replace(
        picture,
        exif=ifd.header(order, 8) + ifd.write_directory(exif, order, 8),
        xmp=fresh_xmp(values.get(Tag.XMLPacket)),
        iptc=values.get(Tag.IPTCNAA, iptc),
        icc=values.get(Tag.InterColorProfile, b""),
        photoshop=resources,
        encoding=picture.encoding | {"tags": others},
        format_bound=tuple(filter(None, (NAMES.get(tag, f"TIFF tag {tag}") for tag in others))),
        notes=tuple(notes),
    )


def _decode_samples(page: "TiffPage", mode: Mode) -> Picture:
    if sum(map(bool, page.databytecounts)) < math.prod(page.chunked):  # tifffile would leave the rest black
        raise EOFError(f"its data cannot fill {page.imagewidth}×{page.imagelength} pixels")
    samples = page.asarray(squeeze=False)[:, 0]  # (separate planes, H, W, interleaved samples)
    samples = samples.transpose(1, 2, 0, 3).reshape(page.imagelength, page.imagewidth, -1)
    if page.bitspersample not in (8, 16):
        samples = from_float(samples / (2**page.bitspersample - 1), np.uint16)
    has_alpha = bool(page.extrasamples) and page.extrasamples[0] in (PREMULTIPLIED, STRAIGHT)
    used = CHANNELS[mode] + has_alpha
    notes = (dropped.EXTRA_CHANNELS,) if samples.shape[2] > used else ()
    picture = Picture.from_samples(samples[..., :used], mode, notes=notes)
    if page.photometric == 0:  # 0 is white there
        picture = replace(picture, colour=~picture.colour)
    return picture.unpremultiplied() if has_alpha and page.extrasamples[0] == PREMULTIPLIED else picture


def encode_tiff(picture: Picture, quality: int | None) -> bytes:
    """EXIF is itself a TIFF, so the file grows from it. Nothing in it moves, which maker notes rely on."""
    order = ifd.byte_order(picture.exif)
    samples = np.atleast_3d(picture.samples())
    height, width, channels = samples.shape
    compressed = picture.encoding.get("compressed", True)
    strips = []
    for top in range(0, height, ROWS_PER_STRIP):
        rows = samples[top : top + ROWS_PER_STRIP]
        rows = np.diff(rows, axis=1, prepend=rows.dtype.type(0)) if compressed else rows
        raw = rows.astype(rows.dtype.newbyteorder("<" if order == "<" else ">")).tobytes()
        strips.append(zlib.compress(raw, 2) if compressed else raw)
    sizes = [len(strip) for strip in strips]
    *offsets, end = np.cumsum([8 + len(picture.exif[8:]), *sizes]).tolist()
    layout: dict[int, tuple[Any, ...]] = {
        Tag.ImageWidth: (ifd.LONG, width),
        Tag.ImageLength: (ifd.LONG, height),
        Tag.BitsPerSample: (ifd.SHORT, *[8 * samples.itemsize] * channels),
        Tag.SamplesPerPixel: (ifd.SHORT, channels),
        Tag.PhotometricInterpretation: (ifd.SHORT, PHOTOMETRIC[picture.mode]),
        Tag.Compression: (ifd.SHORT, DEFLATE if compressed else 1),
        Tag.RowsPerStrip: (ifd.LONG, ROWS_PER_STRIP),
        Tag.StripOffsets: (ifd.LONG, *offsets),
        Tag.StripByteCounts: (ifd.LONG, *sizes),
        Tag.Orientation: (ifd.SHORT, picture.orientation or 1),
    }
    if picture.alpha is not None:
        layout[Tag.ExtraSamples] = (ifd.SHORT, STRAIGHT)
    if compressed:
        layout[Tag.Predictor] = (ifd.SHORT, HORIZONTAL_DIFFERENCES)
    if picture.dpi:
        layout[Tag.ResolutionUnit] = (ifd.SHORT, INCH)
        for tag, density in zip((Tag.XResolution, Tag.YResolution), picture.dpi, strict=True):
            exact = Fraction(density).limit_denominator(int((2**32 - 1) / max(density, 1)) or 1)
            layout[tag] = (ifd.RATIONAL, *exact.as_integer_ratio())
    tags = _metadata_tags(picture) | {tag: ifd.numbers(order, *entry) for tag, entry in layout.items()}
    start = end + end % 2
    directory = ifd.write_directory(tags, order, start)
    return b"".join([ifd.header(order, start), picture.exif[8:], *strips, bytes(end % 2), directory])


def _metadata_tags(picture: Picture) -> ifd.Directory:
    tags: ifd.Directory = dict(picture.encoding.get("tags", {}))
    for tag, entry in ifd.read_directory(picture.exif).items():
        cut_off = tag in (ifd.EXIF, ifd.GPS) and ifd.integer(picture.exif, entry.value) >= len(picture.exif)
        if tag not in RENEWED and not cut_off:
            tags[tag] = entry
    blocks = {
        Tag.XMLPacket: ifd.Entry(ifd.BYTE, picture.xmp),
        Tag.IPTCNAA: ifd.Entry(ifd.UNDEFINED, picture.iptc),
        Tag.ImageResources: ifd.Entry(ifd.BYTE, picture.photoshop),
        Tag.InterColorProfile: ifd.Entry(ifd.UNDEFINED, picture.icc),
    }
    return tags | {tag: entry for tag, entry in blocks.items() if entry.value}
