"""A JPEG is judged by its scan data: whole if that fills the picture, whatever follows it.

libjpeg makes up what is missing with a warning that Pillow swallows. But it stops for more input where a scan is
unfinished, so feeding it piece by piece shows where each scan really ends, at no cost in time.
"""

import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

START_OF_SCAN, END_OF_IMAGE, FIRST_RESTART, RESTART_INTERVAL, HUFFMAN_TABLES = 0xDA, 0xD9, 0xD0, 0xDD, 0xC4
SEQUENTIAL, PROGRESSIVE = (0xC0, 0xC1), (0xC2, 0xCA)
HUFFMAN_CODED = (0xC0, 0xC1, 0xC2)  # libjpeg cannot pause in the rarer kinds
FRAMES = set(range(0xC0, 0xD0)) - {HUFFMAN_TABLES, 0xC8, 0xCC}
METADATA = {*range(0xE0, 0xF0), 0xFE}
MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
END_MARKER = bytes([0xFF, END_OF_IMAGE])
PIXELS_A_BYTE = 8 * 64  # each 8×8 block takes at least a bit
ONES = b"\xff\x00"  # a byte of scan data that is part of no valid code
NOISE = b"\xb6\xd5"  # scan data that leaves a mark on the pixels
READ_AHEAD = 8  # bytes that libjpeg may fetch past the last one that it uses
ZEROS = bytes(32)  # so many are a flat area, padding, or damage
BLOCKS_OF_ZEROS = bytes(400)
MOST_INTERVALS_PROBED = 512


class Segment(NamedTuple):
    kind: int
    body: bytes
    intervals: tuple[tuple[int, int], ...] = ()  # of a scan: where its data lies, between restart markers


class Layout(NamedTuple):
    segments: list[Segment]
    frame: int  # the marker that tells the kind of coding
    is_closed: bool  # by an end marker
    trailer: bytes  # what follows the picture


def read_layout(data: bytes) -> Layout:
    raw = np.frombuffer(data, np.uint8)
    escapes = np.flatnonzero(raw[:-1] == 0xFF)
    markers = escapes[(raw[escapes + 1] != 0) & (raw[escapes + 1] != 0xFF)]
    segments, frame, header, interval, position = [], 0, b"", 0, 2
    missing: dict[int, set[int]] = {}  # by component, the coefficients that are not yet exact
    while marker := MARKER.search(data, position):
        kind, end = marker[0][1], marker.end() + max(2, int.from_bytes(data[marker.end() : marker.end() + 2]))
        if kind == END_OF_IMAGE:
            position = marker.end()
            break
        if end > len(data) or (frame and not any(missing.values()) and kind not in METADATA):
            break
        body, position = data[marker.end() + 2 : end], end
        intervals: tuple[tuple[int, int], ...] = ()
        if kind in FRAMES:
            frame, header, missing = kind, body, {component: set(range(64)) for component in body[6::3]}
        elif kind == RESTART_INTERVAL:
            interval = int.from_bytes(body)
        elif kind == START_OF_SCAN:
            intervals = _intervals(raw, markers[markers.searchsorted(end) :], end)
            if interval and len(intervals) * interval < _units(header, body[1:-3:2]):
                raise EOFError("a part of its picture data is missing")
            position = intervals[-1][1]
            first, last, precision = body[-3:] if frame in PROGRESSIVE else (0, 63, 0)
            for component in body[1:-3:2] if precision % 16 == 0 else b"":
                missing.get(component, set()).difference_update(range(first, last + 1))
        segments.append(Segment(kind, body, intervals))
    if not frame or any(missing.values()):
        raise EOFError("some of its scans are missing")
    return Layout(segments, frame, bool(marker and marker[0][1] == END_OF_IMAGE), data[position:])


def _units(header: bytes, components: bytes) -> int:
    """How many groups of blocks a scan of these components holds. A restart interval counts in them."""
    sampling = {component: divmod(factors, 16) for component, factors in zip(header[6::3], header[7::3], strict=True)}
    own = sampling[components[0]] if len(components) == 1 else (1, 1)
    sides = int.from_bytes(header[3:5]), int.from_bytes(header[1:3])
    return math.prod(
        math.ceil(side * own[axis] / (8 * max(factors[axis] for factors in sampling.values())))
        for axis, side in enumerate(sides)
    )


def _intervals(raw: np.ndarray, markers: np.ndarray, start: int) -> tuple[tuple[int, int], ...]:
    numbers = raw[markers + 1] - np.uint8(FIRST_RESTART)
    count = int(np.append(numbers >= 8, True).argmax())
    if (numbers[:count] != np.arange(count) % 8).any():
        raise EOFError("a part of its picture data is missing")
    ends = np.append(markers, len(raw))[: count + 1]
    return tuple(zip([start, *(ends[:-1] + 2).tolist()], ends.tolist(), strict=True))


class _Feed:
    """Pillow's decoder, and how much of the file it has had."""

    def __init__(self, image: Any, data: bytes) -> None:
        self.data, self.position, self.pending, self.finished = data, 0, b"", False
        self.image = Image.new(image.mode, image.size, None)
        self.decoder = Image._getdecoder(image.mode, "jpeg", image.tile[0].args)
        self.decoder.setimage(self.image.im, (0, 0, image.width, image.height))

    def give(self, piece: bytes | memoryview) -> None:
        if not self.finished:
            piece = self.pending + piece if self.pending else piece
            used, error = self.decoder.decode(piece)
            if error < 0:
                raise OSError("its picture data cannot be decoded")
            self.finished, self.pending = used < 0, b"" if used < 0 else bytes(piece[used:])

    def advance(self, position: int) -> None:
        position += self.data[position - 1 : position + 1] == ONES
        if position > self.position:
            self.give(memoryview(self.data)[self.position : position])
            self.position = position

    def is_over_at(self, position: int) -> bool:
        """Between scans libjpeg skips each byte as it comes. Within one it waits for several."""
        self.advance(position)
        waiting = bool(self.pending)
        self.advance(self.position + 1)
        return not (waiting or self.pending)

    def is_over_after(self, end: int) -> bool:
        self.advance(end)
        self.give(ONES * READ_AHEAD)
        waiting = bool(self.pending)
        self.give(ONES)
        return not (waiting or self.pending)


def decode_whole(image: Image.Image, data: bytes, layout: Layout) -> Image.Image:
    scans = [segment.intervals for segment in layout.segments if segment.intervals]
    if image.width * image.height > (scans[-1][-1][1] - scans[0][0][0]) * PIXELS_A_BYTE:
        raise _short(image)
    feed = _Feed(image, data)
    if layout.frame in HUFFMAN_CODED:
        for scan in scans:
            _feed_scan(feed, scan, layout)
        feed.give(END_MARKER)
    else:
        feed.advance(len(data))
    if not feed.finished:
        raise _short(image)
    if not layout.is_closed:  # it may lack just a few bytes, and then other filling gives other pixels
        other = _Feed(image, data)
        other.give(data[: scans[-1][-1][1]].rstrip(b"\xff") + NOISE * READ_AHEAD + END_MARKER)
        if other.image.tobytes() != feed.image.tobytes():
            raise _short(image)
    return feed.image


def _feed_scan(feed: _Feed, intervals: tuple[tuple[int, int], ...], layout: Layout) -> None:
    has_zeros = feed.data.find(ZEROS, intervals[0][0], intervals[-1][1]) >= 0
    can_be_flat = has_zeros and _zeros_can_be_flat(layout)
    for start, end in intervals if has_zeros or len(intervals) <= MOST_INTERVALS_PROBED else intervals[-1:]:
        while end > start and feed.data[end - 1] == 0xFF:  # a marker may have any number of these before it
            end -= 1
        if has_zeros and _is_zeroed(feed, start, end, can_be_flat):
            raise EOFError("a part of its picture data is zeroed")
        if not feed.is_over_after(end):
            raise _short(feed.image)


def _short(image: Image.Image) -> EOFError:
    return EOFError(f"its data cannot fill {image.width}×{image.height} pixels")


def _is_zeroed(feed: _Feed, start: int, end: int, can_be_flat: bool) -> bool:
    """Zeros in place of real data stand for another number of blocks, so the picture ends in the wrong place."""
    run = feed.data.find(ZEROS, start, end)
    if run < 0 or feed.is_over_at(min(run + 2 * READ_AHEAD, end - 2)):
        return False
    if not can_be_flat and feed.data.find(BLOCKS_OF_ZEROS, run, end) == run:
        return True
    unpadded = start + len(feed.data[start:end].rstrip(b"\0"))
    if unpadded > run and feed.is_over_at(unpadded - READ_AHEAD):
        return True
    if end - unpadded < len(ZEROS) or feed.is_over_at(unpadded + 2 * READ_AHEAD):
        return False
    return feed.is_over_at(end - READ_AHEAD)


def _zeros_can_be_flat(layout: Layout) -> bool:
    """Zero bits are a table's first code. Unless that ends a block, they give noise that no picture holds."""
    tables = (body for kind, body, _ in layout.segments if kind == HUFFMAN_TABLES)
    firsts = [symbol for body in tables for symbol in _first_ac_symbols(body)]
    return layout.frame not in SEQUENTIAL or bool(firsts and not any(firsts))


def _first_ac_symbols(tables: bytes) -> Iterator[int]:
    while len(tables) > 17:
        if tables[0] >> 4:
            yield tables[17]
        tables = tables[17 + sum(tables[1:17]) :]
