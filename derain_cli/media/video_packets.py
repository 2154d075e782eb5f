"""A video's packets: whole, each with a time, and all on one clock."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import av.logging
from av.container import InputContainer

from derain_cli.errors import WeatherfixError
from derain_cli.media.endings import TS_SYNC
from derain_cli.media.video_clock import JITTER, Clock, is_timed
from derain_cli.media.video_log import captured_log

# FFmpeg flags the last picture but one before a gap in the count of MPEG-TS packets, as its parser lags by one.
FLAG_TO_GAP = 2
LONGEST_LOSS = 1  # seconds; a longer pause before a keyframe is taken for one between two recordings


def damaged(path: Path, detail: str) -> WeatherfixError:
    return WeatherfixError(f"{path}: is truncated, corrupt or not a video ({detail}); copy it again")


@contextmanager
def refusing_skipped_damage(path: Path) -> Iterator[None]:
    """Some of FFmpeg's readers skip over damage, and only their log tells."""
    with captured_log(av.logging.ERROR) as errors:
        yield
    if any(source == "matroska,webm" for _, source, _ in errors):
        raise damaged(path, "a part cannot be read")


def read_packets(container: InputContainer, picture: av.VideoStream, path: Path) -> Iterator[av.Packet]:
    """Of all tracks. Every reading of a video gives them the same times."""
    stored = (packet for packet in container.demux() if packet.size)  # PyAV ends with blank ones
    whole = _whole(stored, picture, path)
    return Clock(container, picture).steadied(_stamped(whole, picture, is_timed(container)))


def _whole(packets: Iterable[av.Packet], picture: av.VideoStream, path: Path) -> Iterator[av.Packet]:
    """Segments of MPEG-TS each count their packets afresh, so a gap right before a keyframe is a join."""
    may_be_joined = picture.container.format.name == "mpegts"
    incomplete = damaged(path, "a packet is incomplete")
    count, joins, due = 0, set(), None
    for packet in packets:
        if packet.stream_index == picture.index:
            count += 1
            if count in joins and not _begins_segment(packet, due, picture, path):
                raise incomplete
            due = None if packet.dts is None else packet.dts + (packet.duration or 0)
        if packet.is_corrupt:
            if not may_be_joined or packet.stream_index != picture.index:
                raise incomplete
            joins.add(count + FLAG_TO_GAP)
        yield packet
    if max(joins, default=0) > count:
        raise incomplete


def _begins_segment(packet: av.Packet, due: int | None, picture: av.VideoStream, path: Path) -> bool:
    """Of the picture after a gap in the count, which was `due` at that time."""
    if not packet.is_keyframe:
        return False
    pause = 0 if due is None or packet.dts is None else (packet.dts - due) * packet.time_base
    if not -JITTER < pause < LONGEST_LOSS:  # another clock
        return True
    if picture.container.file or packet.pos is None:  # a pipe cannot be read again, to see the count begin
        return pause < (packet.duration or 1) * packet.time_base / 2
    with path.open("rb") as file:
        file.seek(packet.pos)
        header = file.read(8)
    return header[3 if header[0] == TS_SYNC else 7] & 0x0F == 0  # on discs, four bytes of time come first


def _stamped(packets: Iterable[av.Packet], picture: av.VideoStream, timed: bool) -> Iterator[av.Packet]:
    """A packet without a time follows the one before it. An untimed picture's go by the order of decoding."""
    following: dict[int, int] = {}
    for packet in packets:
        track = packet.stream_index
        if packet.pts is None and packet.dts is None:
            packet.dts = following.get(track, 0)
        if track == picture.index and not timed:
            packet.pts = packet.dts
        following[track] = ((packet.pts or 0) if packet.dts is None else packet.dts) + (packet.duration or 0)
        yield packet
