"""Signs of a cut-off video that FFmpeg passes over, read from the container's own bytes."""

import re
import struct
from pathlib import Path
from typing import NamedTuple

WINDOW = 1 << 16  # holds the longest Ogg page
TS_SYNC = 0x47
TS_PACKETS = ((188, 0), (192, 4), (204, 0))  # (length, place of the sync byte): plain, AVCHD, with error correction
PS_PACK, PS_LONGEST_PACK_HEADER = b"\0\0\1\xba", 21
PS_PACKET = re.compile(rb"\x00\x00\x01[\xbb-\xff](..)", re.DOTALL)  # with the length of the rest
OGG_HEADER, OGG_LAST_PAGE = 27, 0x04
ASF_FILE_PROPERTIES, ASF_BROADCAST = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365"), 0x01


class Ends(NamedTuple):
    """The first and last bytes of a video, and how many there are in all."""

    head: bytes = b""
    tail: bytes = b""
    size: int = 0

    @classmethod
    def of(cls, path: Path) -> "Ends":
        size = path.stat().st_size
        with path.open("rb") as file:
            head = file.read(WINDOW)
            file.seek(max(0, size - WINDOW))
            return cls(head, file.read(WINDOW), size)

    def extended(self, data: bytes) -> "Ends":
        return Ends(self.head + data[: WINDOW - len(self.head)], (self.tail + data)[-WINDOW:], self.size + len(data))


def cut_off(ends: Ends, container: str) -> str | None:
    """What shows that the video has lost its end, if anything does. `container` is FFmpeg's name for it."""
    head, tail, size = ends
    if (container == "mpegts" and _ts_is_cut(head, size)) or (container == "mpeg" and _ps_is_cut(tail)):
        return "it ends in the middle of a packet"
    if container == "ogg" and not _has_last_page(tail):
        return "its last page is missing"
    if container == "asf" and size < (stated := _asf_size(head)):
        return f"it has {size} of {stated} bytes"
    return None


def _ts_is_cut(head: bytes, size: int) -> bool:
    for start in range(max(length for length, _ in TS_PACKETS)):  # a capture may also begin within one
        for length, sync in TS_PACKETS:
            if set(head[start + sync :: length][:16]) == {TS_SYNC}:
                return (size - start) % length != 0
    return False


def _ps_is_cut(tail: bytes) -> bool:
    pack, end = tail.rpartition(PS_PACK)[2], 0
    packet = PS_PACKET.search(pack, 0, PS_LONGEST_PACK_HEADER + 6)
    while packet:
        end = packet.end() + int.from_bytes(packet[1])
        packet = PS_PACKET.match(pack, end)
    return end > len(pack)


def _has_last_page(tail: bytes) -> bool:
    page = tail[tail.rfind(b"OggS\0") :]
    if len(page) < OGG_HEADER:
        return False
    segments = page[OGG_HEADER - 1]
    length = OGG_HEADER + segments + sum(page[OGG_HEADER : OGG_HEADER + segments])
    return bool(page[5] & OGG_LAST_PAGE) and len(page) >= length


def _asf_size(head: bytes) -> int:
    """The length that the header states, or 0."""
    fields = head.partition(ASF_FILE_PROPERTIES)[2][:76]
    size, flags = struct.unpack("<24xQ40xI", fields) if len(fields) == 76 else (0, 0)
    return 0 if flags & ASF_BROADCAST else size
