"""WebP, GIF and BMP, which Pillow reads and writes nearly whole."""

import struct
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from derain_cli.media import shortfall
from derain_cli.media.formats import dropped
from derain_cli.media.picture import Picture

WEBP_QUALITY = 95
WEBP_CHUNKS = {b"VP8 ", b"VP8L", b"VP8X", b"ALPH", b"ICCP", b"EXIF", b"XMP ", b"ANIM", b"ANMF"}
GIF_EXTENSION, GIF_PICTURE, GIF_APPLICATION, GIF_TEXT = b"!", b",", 0xFF, 0x01
GIF_NAMES = {b"XMP DataXMP": "XMP", b"ICCRGBG1012": "ICC profile", b"NETSCAPE2.0": "", b"ANIMEXTS1.0": ""}
BMP_HEADER, BMP_EMBEDDED_PROFILE = 14, b"DEBM"


def decode_webp(image: Image.Image, data: bytes) -> Picture:
    position, end, names = 12, 8 + int.from_bytes(data[4:8], "little"), []
    while position + 8 <= min(end, len(data)):
        name, size = struct.unpack_from("<4sI", data, position)
        names.append(name)
        position += 8 + size + size % 2
    notes = [
        dropped.CREDENTIALS if name == b"C2PA" else dropped.note(f"{dropped.label(name)} chunk")
        for name in names
        if name not in WEBP_CHUNKS
    ]
    return Picture.from_pillow(image, lossless=b"VP8 " not in names, notes=(*notes, *dropped.trailer_notes(data[end:])))


def encode_webp(picture: Picture, quality: int | None) -> bytes:
    lossless = picture.lossless and not quality
    effort = {"quality": 25, "method": 2} if lossless else {"quality": quality or WEBP_QUALITY}
    return picture.save_with_pillow("WEBP", lossless=lossless, exact=True, **effort)


def decode_bmp(image: Image.Image, data: bytes) -> Picture:
    icc = b""
    if data[BMP_HEADER] == 124 and data[70:74] == BMP_EMBEDDED_PROFILE:
        start, size = struct.unpack_from("<II", data, 126)
        icc = data[BMP_HEADER + start :][:size]
    return Picture.from_pillow(image, icc=icc)


def encode_bmp(picture: Picture, quality: int | None) -> bytes:
    return picture.save_with_pillow("BMP")


def decode_gif(image: Image.Image, data: bytes) -> Picture:
    shortfall.check_gif(image, data)
    picture = Picture.from_pillow(image).as_rgb()
    visible = picture.colour.reshape(-1, 3) if picture.alpha is None else picture.colour[picture.alpha > 0]
    comment = image.info.get("comment", b"")
    return replace(
        picture,
        encoding={"palette": np.unique(visible, axis=0), "comment": comment},
        format_bound=("the comment",) * bool(comment),
        notes=tuple(_gif_notes(data)),
    )


def _gif_notes(data: bytes) -> list[str]:
    def palette_size(flags: int) -> int:
        return 6 << flags % 8 if flags & 0x80 else 0

    position, names = 13 + palette_size(data[10]), []
    while (block := data[position : position + 14].ljust(14, b"\0"))[:1] in (GIF_EXTENSION, GIF_PICTURE):
        if block[:1] == GIF_EXTENSION and block[1] in (GIF_APPLICATION, GIF_TEXT):
            names.append(GIF_NAMES.get(block[3:], f"{dropped.label(block[3:])} extension"))
        position += 2 if block[:1] == GIF_EXTENSION else 11 + palette_size(block[9])
        while size := int.from_bytes(data[position : position + 1]):
            position += size + 1
        position += 1
    return [dropped.note(name) for name in names if name] + dropped.trailer_notes(data[position + 1 :])


def encode_gif(picture: Picture, quality: int | None) -> bytes:
    """Each pixel takes the nearest colour of the source's palette, or of a new one."""
    from scipy.spatial import KDTree  # slow to import, and seldom needed

    palette = picture.encoding.get("palette", [])
    if not len(palette):
        reduced = Image.fromarray(picture.colour).quantize(256 if picture.alpha is None else 255)
        palette = np.array(reduced.getpalette(), np.uint8).reshape(-1, 3)
    indices = KDTree(palette).query(picture.colour)[1].astype(np.uint8)
    options: dict[str, Any] = {"comment": picture.encoding.get("comment")}
    if picture.alpha is not None and (picture.alpha < 128).any():
        indices[picture.alpha < 128] = options["transparency"] = len(palette)
        palette = np.vstack([palette, np.zeros(3, np.uint8)])
    image = Image.fromarray(indices)
    image.putpalette(palette.tobytes())
    return picture.save_with_pillow("GIF", image, **options)
