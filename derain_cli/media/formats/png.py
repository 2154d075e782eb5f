"""A PNG's chunks. Each is kept, or named, unless it only tells how the old pixels were stored."""

import struct
import zlib
from contextlib import suppress
from dataclasses import replace
from typing import Any

import imagecodecs
import numpy as np
from PIL import PngImagePlugin

from derain_cli.media import shortfall
from derain_cli.media.formats import dropped, ifd
from derain_cli.media.formats.xmp import fresh_xmp
from derain_cli.media.metadata import EXIF_PREFIX, unusual_cicp
from derain_cli.media.picture import Picture

Chunk = tuple[bytes, bytes]
SIGNATURE_LENGTH, HEADER_LENGTH = 8, 33
PIXELS = {b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND"}
RENEWED = {*PIXELS, b"eXIf", b"iCCP", b"sBIT", b"hIST", b"sPLT", b"iDOT", b"tIME", b"acTL", b"fcTL", b"bKGD"}
TEXT = (b"tEXt", b"zTXt", b"iTXt")
XMP_KEY, RAW_EXIF_KEYS = "XML:com.adobe.xmp", ("Raw profile type exif", "Raw profile type APP1")
# The standard's own chunks, with what to call their loss. Those without a name say nothing that a user would miss.
NAMES = {
    **dict.fromkeys(TEXT, "PNG text"),
    **dict.fromkeys([b"mDCV", b"mDCv", b"cLLI", b"cLLi"], "HDR mastering data"),
    **dict.fromkeys([b"sRGB", b"cICP"], ""),
    b"gAMA": "gamma",
    b"cHRM": "chromaticities",
    b"pHYs": "the pixel aspect ratio",
    b"oFFs": "the position on the page",
    b"sCAL": "the physical scale",
    b"pCAL": "the calibration",
    b"sTER": "the stereo tag",
}
SRGB = {b"gAMA": [45455], b"cHRM": [31270, 32900, 64000, 33000, 30000, 60000, 15000, 6000]}
BOUND_TO_PIXELS = {b"caBX": dropped.CREDENTIALS, b"gmAP": dropped.GAIN_MAP, b"gdAT": dropped.GAIN_MAP}

# Editors leave megabytes of XMP. Pillow's limit on all of a file's text still stops a decompression bomb.
PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, PngImagePlugin.MAX_TEXT_MEMORY)


def _read_chunks(data: bytes) -> tuple[list[tuple[bytes, memoryview]], bytes]:
    """Each chunk's name and whole bytes, and what follows the last."""
    chunks, position, name = [], SIGNATURE_LENGTH, b""
    while name != b"IEND" and position + 8 <= len(data):
        length, name = struct.unpack_from(">I4s", data, position)
        if not name.isalpha():
            break
        chunks.append((name, memoryview(data)[position : position + length + 12]))
        position += length + 12
    return chunks, data[position:]


def _chunk(name: bytes, body: bytes) -> bytes:
    return len(body).to_bytes(4) + name + body + zlib.crc32(name + body).to_bytes(4)


def decode_png(image: Any, data: bytes) -> Picture:
    # Pillow flattens 16 bits, and misses a transparent grey below 8.
    exact = data[24] == 16 or ("transparency" in image.info and image.mode != "P")
    image.load()
    found, trailer = _read_chunks(data)
    bare = b"".join([data[:SIGNATURE_LENGTH], *(whole for name, whole in found if name in PIXELS)])
    shortfall.check_png(image, bare)
    picture = Picture.from_samples(imagecodecs.png_decode(bare)) if exact else Picture.from_pillow(image)
    chunks = [(name, bytes(whole[8:-4])) for name, whole in found if name != b"IDAT"]
    bodies = dict(chunks)
    kept, names, notes = _background(bodies, picture), [], dropped.trailer_notes(trailer)
    raw_exif = _raw_exif(image.text)
    for name, body in chunks:
        if name in RENEWED or _is_read_by_pillow(name, body, [XMP_KEY, *raw_exif]):
            continue
        if name in NAMES or name[3:].islower():  # the standard's mark for a chunk that suits any pixels
            kept.append((name, body))
            names += [] if _changes_nothing(name, bodies) else [NAMES.get(name, f"the {dropped.label(name)} chunk")]
        else:
            notes.append(BOUND_TO_PIXELS.get(name, dropped.note(f"{dropped.label(name)} chunk")))
    cicp = bodies.get(b"cICP")
    return replace(
        picture,
        exif=image.info.get("exif") or next(iter(raw_exif.values()), b""),
        xmp=fresh_xmp(image.info.get("xmp") or image.text.get(XMP_KEY)),
        cicp=unusual_cicp(cicp[0], cicp[1]) if cicp else None,
        narrow_range=bool(cicp and not cicp[3]),
        encoding={"chunks": kept},
        format_bound=tuple(filter(None, names)),
        notes=tuple(notes),
    )


def _is_read_by_pillow(name: bytes, body: bytes, keys: list[str]) -> bool:
    if name == b"pHYs":
        return body[8:] == b"\1" or body[:4] == body[4:8]
    return name in TEXT and body.partition(b"\0")[0].decode("latin-1") in keys


def _changes_nothing(name: bytes, bodies: dict[bytes, bytes]) -> bool:
    """Gamma and chromaticities that are sRGB's, or that a profile overrides."""
    if name not in SRGB or len(bodies[name]) != 4 * len(SRGB[name]):
        return False
    overridden = bool(bodies.keys() & {b"iCCP", b"sRGB", b"cICP"})
    return overridden or np.allclose(np.frombuffer(bodies[name], ">u4"), SRGB[name], atol=100)


def _background(bodies: dict[bytes, bytes], picture: Picture) -> list[Chunk]:
    """The suggested background, in the colour type and depth that the picture is written with."""
    if not (body := bodies.get(b"bKGD")):
        return []
    depth, has_palette = bodies[b"IHDR"][8], bodies[b"IHDR"][9] == 3
    if has_palette:
        levels = list(bodies[b"PLTE"][3 * body[0] :][:3])
    else:
        levels = [int.from_bytes(body[at : at + 2]) * max(1, 255 // (2**depth - 1)) for at in range(0, len(body), 2)]
    fits = len(levels) == picture.colour.shape[2] and max(levels) <= np.iinfo(picture.colour.dtype).max
    return [(b"bKGD", struct.pack(f">{len(levels)}H", *levels))] if fits else []


def _raw_exif(text: dict[str, str]) -> dict[str, bytes]:
    """By key, ImageMagick's older form: a name and a length, then hexadecimal."""
    blocks = {}
    for key in RAW_EXIF_KEYS:
        with suppress(ValueError):
            blocks[key] = bytes.fromhex("".join(text.get(key, "").split()[2:])).removeprefix(EXIF_PREFIX)
    return {key: block for key, block in blocks.items() if block.startswith(ifd.SIGNATURES)}


def encode_png(picture: Picture, quality: int | None) -> bytes:
    chunks: list[Chunk] = list(picture.encoding.get("chunks", []))
    if picture.cicp and b"cICP" not in dict(chunks):
        chunks.append((b"cICP", bytes([*picture.cicp, 0, not picture.narrow_range])))
    if picture.icc:
        chunks = [(b"iCCP", b"ICC Profile\0\0" + zlib.compress(picture.icc))] + [c for c in chunks if c[0] != b"sRGB"]
    if picture.dpi:
        chunks.append((b"pHYs", struct.pack(">IIB", *(round(density / 0.0254) for density in picture.dpi), 1)))
    if picture.exif:
        chunks.append((b"eXIf", picture.exif))
    if picture.xmp:
        chunks.append((b"iTXt", XMP_KEY.encode() + bytes(5) + picture.xmp))
    png = imagecodecs.PNG
    body = imagecodecs.png_encode(picture.samples(), 1, strategy=png.STRATEGY.RLE, filter=png.FILTER.PAETH)
    return b"".join([body[:HEADER_LENGTH], *(_chunk(*chunk) for chunk in chunks), body[HEADER_LENGTH:]])
