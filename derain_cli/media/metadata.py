"""EXIF and colour tags, as every photo format shares them."""

import struct

from derain_cli.media.formats import ifd

EXIF_PREFIX = b"Exif\0\0"
THUMBNAIL_OFFSET, THUMBNAIL_LENGTH = 0x201, 0x202
ORIENTATION, RESOLUTION = 0x112, 0x11A
SRGB_CICP = (1, 13)


def fresh_exif(exif: bytes) -> bytes:
    """Without its thumbnail. It is edited in place, as maker notes hold offsets that a rewrite would break."""
    block = bytearray(exif.removeprefix(EXIF_PREFIX).removeprefix(EXIF_PREFIX))  # some programs double it
    order = ifd.byte_order(bytes(block[:2]))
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


def upright_exif(exif: bytes) -> bytes:
    """For pixels that have been turned."""
    if not (entry := ifd.read_directory(exif).get(ORIENTATION)):
        return exif
    one = (1).to_bytes(len(entry.value), "big" if ifd.byte_order(exif) == ">" else "little")
    return exif[: entry.position] + one + exif[entry.position + len(one) :]


def exif_orientation(exif: bytes) -> int | None:
    entry = ifd.read_directory(exif).get(ORIENTATION)
    return ifd.integer(exif, entry.value[: ifd.SIZES[entry.kind]]) if entry else None


def states_resolution(exif: bytes) -> bool:
    return RESOLUTION in ifd.read_directory(exif)


def unusual_cicp(primaries: int, transfer: int) -> tuple[int, int] | None:
    """None for codes that viewers show as sRGB anyway."""
    return None if primaries in (0, 1, 2) and transfer in (0, 1, 2, 6, 13) else (primaries, transfer)
