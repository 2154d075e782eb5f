"""Removing from a photo's metadata whatever shows, or points to, the picture as it was."""

import re
import struct

EXIF_PREFIX = b"Exif\0\0"
THUMBNAIL_OFFSET, THUMBNAIL_LENGTH = 0x201, 0x202
_STALE_XMP = re.compile(
    rb"<(xmp:Thumbnails|xap:Thumbnails|\w*Container:Directory|hdrgm:\w+)\b.*?</\1>"
    rb"""|\s(?:hdrgm:\w+|\w*Camera:(?:MotionPhoto|MicroVideo)\w*|xmpNote:HasExtendedXMP)=(["']).*?\2""",
    re.DOTALL,
)


def fresh_exif(exif: bytes) -> bytes:
    """Without its thumbnail. It is edited in place, as maker notes hold offsets that a rewrite would break."""
    block = bytearray(exif.removeprefix(EXIF_PREFIX))
    order = "<" if block[:2] == b"II" else ">"
    try:
        (first,) = struct.unpack_from(f"{order}I", block, 4)
        link = first + 2 + 12 * struct.unpack_from(f"{order}H", block, first)[0]
        (second,) = struct.unpack_from(f"{order}I", block, link)
        block[link : link + 4] = bytes(4)
        count = struct.unpack_from(f"{order}H", block, second)[0] if second else 0
        tags = dict(struct.unpack_from(f"{order}H6xI", block, second + 2 + 12 * index) for index in range(count))
    except struct.error:
        return bytes(block)  # editors leave cut-off blocks, and what is there is still worth keeping
    start = tags.get(THUMBNAIL_OFFSET, 0)
    if block[start : start + 2] == b"\xff\xd8":
        thumbnail = slice(start, start + tags.get(THUMBNAIL_LENGTH, 0))
        block[thumbnail] = bytes(len(block[thumbnail]))
    return bytes(block)


def fresh_xmp(xmp: bytes | str | None) -> bytes:
    """Without thumbnails, and without pointers to gain maps and motion clips, which are not carried over."""
    return _STALE_XMP.sub(b"", xmp.encode() if isinstance(xmp, str) else xmp or b"")


def unusual_cicp(primaries: int, transfer: int) -> tuple[int, int] | None:
    """None for codes that viewers show as sRGB anyway."""
    return None if primaries in (0, 1, 2) and transfer in (0, 1, 2, 6, 13) else (primaries, transfer)
