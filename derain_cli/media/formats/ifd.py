"""The directories of tags that make up TIFF and EXIF. Values stay raw, so that none changes its type or encoding."""

import struct
from typing import NamedTuple

BYTE, SHORT, LONG, RATIONAL, UNDEFINED = 1, 3, 4, 5, 7
SIZES = {1: 1, 2: 1, 3: 2, 4: 4, 5: 8, 6: 1, 7: 1, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8, 13: 4, 16: 8, 17: 8, 18: 8, 129: 1}
EXIF, GPS, INTEROPERABILITY = 0x8769, 0x8825, 0xA005
SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


class Entry(NamedTuple):
    kind: int
    value: bytes  # in the byte order of the block that it came from
    position: int = 0  # of the value in that block

    @property
    def is_portable(self) -> bool:
        """Neither an offset nor of a type that only BigTIFF has."""
        return not 13 <= self.kind <= 18


Directory = dict[int, "Entry | Directory"]


def byte_order(block: bytes) -> str:
    return ">" if block.startswith(b"MM") else "<"


def numbers(order: str, kind: int, *values: int) -> Entry:
    return Entry(kind, struct.pack(f"{order}{len(values)}{'H' if kind == SHORT else 'I'}", *values))


def integer(block: bytes, value: bytes) -> int:
    return int.from_bytes(value, "big" if byte_order(block) == ">" else "little")


def read_directory(block: bytes, start: int | None = None) -> dict[int, Entry]:
    """The first directory, or the one at `start`, without the entries that a careless editor has cut off."""
    if not block.startswith(SIGNATURES):
        return {}
    word, head = (8, 8) if b"+" in block[2:4] else (4, 2)
    start = integer(block, block[word : 2 * word]) if start is None else start
    count, step, entries = integer(block, block[start : start + head]), 4 + 2 * word, {}
    for at in range(start + head, min(start + head + count * step, len(block) - step + 1), step):
        tag, kind, length, offset = struct.unpack_from(byte_order(block) + ("HHQQ" if word == 8 else "HHII"), block, at)
        size = SIZES.get(kind, 0) * length
        position = offset if size > word else at + 4 + word
        if size and position + size <= len(block):
            entries[tag] = Entry(kind, block[position : position + size], position)
    return entries


def read_linked(block: bytes, pointer: Entry, follow: bool = True) -> Directory:
    """The EXIF or GPS directory. The one within EXIF's is where cameras mark Adobe RGB."""
    entries = read_directory(block, integer(block, pointer.value))
    inner = entries.pop(INTEROPERABILITY, None)
    directory: Directory = {tag: entry for tag, entry in entries.items() if entry.is_portable}
    return directory | ({INTEROPERABILITY: read_linked(block, inner, False)} if inner and follow else {})


def header(order: str, first: int) -> bytes:
    return (b"MM\0*" if order == ">" else b"II*\0") + struct.pack(f"{order}I", first)


def write_directory(directory: Directory, order: str, start: int) -> bytes:
    """It and its values, to be placed at the even offset `start`."""
    table, values = struct.pack(f"{order}H", len(directory)), b""
    for tag, entry in sorted(directory.items()):
        offset = start + 6 + 12 * len(directory) + len(values)
        if isinstance(entry, dict):
            values += write_directory(entry, order, offset)
            entry = numbers(order, LONG, offset)
        field = entry.value
        if len(field) > 4:
            field, values = struct.pack(f"{order}I", offset), values + field + bytes(len(field) % 2)
        table += struct.pack(f"{order}HHI4s", tag, entry.kind, len(entry.value) // SIZES[entry.kind], field)
    return table + bytes(4) + values
