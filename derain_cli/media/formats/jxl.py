"""JPEG XL. imagecodecs codes the samples, and the metadata around them is handled here."""

from collections.abc import Buffer
from dataclasses import replace
from typing import Any

import imagecodecs
import numpy as np

from derain_cli.errors import WeatherfixError
from derain_cli.media.formats import dropped, jxl_header
from derain_cli.media.formats.boxes import Box, box, read_boxes, sort_boxes
from derain_cli.media.formats.jxl_header import Header
from derain_cli.media.formats.xmp import fresh_xmp, without_orientation
from derain_cli.media.metadata import fresh_exif, unusual_cicp, upright_exif
from derain_cli.media.orientation import upright
from derain_cli.media.picture import Picture, check_header
from derain_cli.media.pixels import from_float

CODESTREAM, CONTAINER = b"\xff\x0a", box(b"JXL ", b"\r\n\x87\n")
FILE_TYPE = box(b"ftyp", b"jxl \0\0\0\0jxl ")
RENEWED = {b"JXL ", b"ftyp", b"jxll", b"jxli", b"jxlc", b"jxlp", b"jbrd", b"Exif", b"xml "}
DEFAULT_QUALITY, EFFORT = 95, 3
JPEG_LONGEST_SIDE = 65500


def _unpack(data: bytes) -> tuple[bytes, list[Box], bytes]:
    """The codestream, the boxes, and what follows them."""
    if data.startswith(CODESTREAM):
        return data, [], b""
    boxes, trailer = read_boxes(data)
    parts = [content[4:] if name == b"jxlp" else content for name, content in boxes if name in (b"jxlc", b"jxlp")]
    return b"".join(parts), boxes, trailer


def decode_jxl(data: bytes) -> Picture:
    codestream, boxes, trailer = _unpack(data)
    boxes = [
        (body[:4], bytes(imagecodecs.brotli_decode(body[4:]))) if name == b"brob" else (name, body)
        for name, body in boxes
    ]
    contents = dict(reversed(boxes))
    picture = _decode_samples(Header(codestream))
    exif = contents.get(b"Exif", b"")
    kept, names, notes = sort_boxes([(name, body) for name, body in boxes if name not in RENEWED])
    return replace(
        picture,
        exif=upright_exif(fresh_exif(exif[4 + int.from_bytes(exif[:4]) :])),  # the codestream alone turns the picture
        xmp=without_orientation(fresh_xmp(contents.get(b"xml "))),
        format="JPEG XL",
        lossless=picture.lossless and b"jbrd" not in contents,  # which marks a recompressed JPEG
        encoding={"boxes": kept},
        format_bound=names,
        notes=(*picture.notes, *notes, *dropped.trailer_notes(trailer)),
    )


def _decode_samples(header: Header) -> Picture:
    check_header(header.width, header.height, 1)
    if jxl_header.BLACK in header.extra_channels:
        raise WeatherfixError("is a CMYK JPEG XL; export a TIFF from it")
    # Unasked, a lossy picture with a profile comes out as linear sRGB.
    to_srgb = header.is_xyb and header.has_icc
    transfer = imagecodecs.JPEGXL.TRANSFER_FUNCTION.SRGB if to_srgb else None
    samples = imagecodecs.jpegxl_decode(header.codestream, keeporientation=True, transfer=transfer)
    has_alpha = header.extra_channels[:1] == [jxl_header.ALPHA]
    samples = upright(np.atleast_3d(samples)[..., : (1 if header.is_grey else 3) + has_alpha], header.orientation)
    notes = [dropped.EXTRA_CHANNELS] * (len(header.extra_channels) > has_alpha)
    if samples.dtype.kind == "f":
        if samples.max() > 1.25:  # lossy coding overshoots a little
            raise WeatherfixError("has floating-point samples above white; save it with 8 or 16 bits")
        picture = Picture.from_samples(from_float(samples.astype(np.float32), np.uint16))
        notes.append("its floating-point samples are rounded to 16 bits")
    else:
        picture = Picture.from_levels(samples, header.bits)
    picture = picture.unpremultiplied() if header.premultiplied else picture
    if to_srgb:
        notes.append("its colours are converted from its ICC profile to sRGB")
    elif header.cicp:
        picture = replace(picture, cicp=unusual_cicp(*header.cicp))
    else:
        picture = replace(picture, icc=bytes(imagecodecs.jpegxl_info(header.codestream)["iccprofile"] or b""))
        notes += [] if picture.icc else [dropped.note("ICC profile")]
    return replace(picture, lossless=not header.is_xyb, notes=tuple(notes))


def _can_be_lossy(picture: Picture) -> bool:
    """The lossy mode distorts HDR levels and keeps no profile. A profile can go through JPEG, which JPEG XL repacks."""
    is_plain = picture.colour.dtype == np.uint8 and picture.alpha is None
    return not picture.cicp and (not picture.icc or (is_plain and max(picture.colour.shape) <= JPEG_LONGEST_SIDE))


def fit_jxl(picture: Picture, quality: int | None) -> tuple[Picture, list[str]]:
    notes = []
    if picture.cicp and not (picture.cicp[0] in jxl_header.PRIMARIES and picture.cicp[1] in jxl_header.TRANSFERS):
        picture, notes = replace(picture, cicp=None), ["JPEG XL cannot hold its colour tag"] * (not picture.icc)
    elif picture.cicp:  # which outranks a profile, and a file has only one of them
        picture, notes = replace(picture, icc=b""), ["its colour tag replaces its ICC profile"] * bool(picture.icc)
    if quality and not _can_be_lossy(picture):
        notes.append("it is written losslessly, whatever the --quality, to keep its colour profile")
    turned = picture.turned_upright()
    return replace(turned, exif=upright_exif(picture.exif), xmp=without_orientation(picture.xmp)), notes


def _encode_samples(picture: Picture, quality: int | None) -> Buffer:
    options: dict[str, Any] = {"effort": EFFORT, "iccprofile": picture.icc or None}
    if picture.cicp:
        options["whitepoint"], options["primaries"] = jxl_header.PRIMARIES[picture.cicp[0]]
        options["transfer"] = jxl_header.TRANSFERS[picture.cicp[1]]
    if (picture.lossless and not quality) or not _can_be_lossy(picture):
        samples, bits = picture.levels(16)
        return imagecodecs.jpegxl_encode(samples, lossless=True, bitspersample=bits, **options)
    quality = min(quality or DEFAULT_QUALITY, 99)
    if picture.icc:
        plain = Picture(picture.colour, picture.mode, icc=picture.icc)
        return imagecodecs.jpegxl_encode_jpeg(plain.save_with_pillow("JPEG", quality=quality, subsampling=0))
    return imagecodecs.jpegxl_encode(picture.samples(), quality, **options)


def encode_jxl(picture: Picture, quality: int | None) -> bytes:
    codestream, made, _ = _unpack(bytes(_encode_samples(picture, quality)))
    boxes = [(name, content) for name, content in made if name == b"jxll"]
    boxes += [(b"Exif", picture.exif and bytes(4) + picture.exif), (b"xml ", picture.xmp), (b"jxlc", codestream)]
    written = [box(name, content) for name, content in boxes if content]
    return b"".join([CONTAINER, FILE_TYPE, *written, picture.encoding.get("boxes", b"")])
