"""FFmpeg writes an MP4's date and place in their own boxes, and again among its free tags. It then reads both."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

WRITTEN_TWICE = {b"creation_time"}
HEADER = 8  # a box's length and name


def _boxes(file: BinaryIO, start: int, end: int) -> Iterator[tuple[bytes, int, int]]:
    """Each one's name, and where its content starts and ends."""
    while start + HEADER <= end:
        file.seek(start)
        length, name = struct.unpack(">I4s", file.read(HEADER))
        yield name, start + HEADER, start + length
        if length < HEADER:  # only the media are long enough for another kind of length, and they come last
            return
        start += length


def _inside(file: BinaryIO, span: tuple[int, int], name: bytes, skipping: int = 0) -> tuple[int, int]:
    return next(((start + skipping, end) for found, start, end in _boxes(file, *span) if found == name), (0, 0))


def blank_repeated_tags(path: Path) -> None:
    """Turns the second copy into padding."""
    with path.open("r+b") as file:
        user_data = _inside(file, _inside(file, (0, path.stat().st_size), b"moov"), b"udta")
        tags = _inside(file, user_data, b"meta", skipping=4)  # its version
        keys = _boxes(file, *_inside(file, tags, b"keys", skipping=8))  # its version and count
        repeated = {number for number, (_, start, end) in enumerate(keys, 1) if file.read(end - start) in WRITTEN_TWICE}
        for key, start, _ in _boxes(file, *_inside(file, tags, b"ilst")):
            if int.from_bytes(key) in repeated:
                file.seek(start - 4)
                file.write(b"free")
