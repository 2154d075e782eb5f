"""Photoshop's image resources, which JPEG and TIFF both hold: paths, guides, print settings and IPTC."""

import struct

IPTC, PATHS = 0x0404, range(2000, 3000)
STALE = {0x0409, 0x040C, 0x040F, 0x0422, 0x0423, 0x0424}  # thumbnails, and copies of the profile, EXIF and XMP
BOOKKEEPING = {0x03ED, 0x0406, 0x0421, 0x0425}  # resolution, JPEG quality, version, IPTC digest


def _resources(block: bytes) -> list[tuple[int, bytes, bytes]]:
    """Each one's number, its content, and the whole of it."""
    found, start = [], 0
    while start + 12 <= len(block) and block[start]:
        at = start + 6 + (block[start + 6] + 2) // 2 * 2 + 4  # past a name that is padded to an even length
        size = int.from_bytes(block[at - 4 : at])
        number = int.from_bytes(block[start + 4 : start + 6])
        found.append((number, block[at : at + size], block[start : at + size] + bytes(size % 2)))
        start = at + size + size % 2
    return found


def sort_resources(block: bytes) -> tuple[bytes, bytes]:
    """The resources to keep, and apart from them the IPTC record."""
    found = _resources(block)
    kept = b"".join(whole for number, _, whole in found if number != IPTC and number not in STALE)
    return kept, b"".join(content for number, content, _ in found if number == IPTC)


def with_iptc(block: bytes, iptc: bytes) -> bytes:
    return struct.pack(">4sHHI", b"8BIM", IPTC, 0, len(iptc)) + iptc + bytes(len(iptc) % 2) + block if iptc else block


def names(block: bytes) -> list[str]:
    numbers = [number for number, _, _ in _resources(block) if number not in BOOKKEEPING]
    return ["Photoshop paths" if number in PATHS else "Photoshop settings" for number in numbers]
