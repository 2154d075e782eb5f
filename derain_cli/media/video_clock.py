"""One steady clock for a video's packets, across the joins of recordings that each had their own."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import NamedTuple, cast

import av
from av.container import InputContainer, OutputContainer
from av.format import Flags

JITTER = 0.1  # seconds by which a track may step back within one recording
LONGEST_PAUSE = 10  # seconds; FFmpeg too takes a longer one in a broadcast format for a new clock
LONGEST_LAG = 10  # seconds by which FFmpeg may store one track behind another


def time_of(packet: av.Packet) -> Fraction:
    return ((packet.dts or 0) if packet.pts is None else packet.pts) * packet.time_base


def end_of(packet: av.Packet) -> Fraction:
    return time_of(packet) + (packet.duration or 0) * packet.time_base


def move(packet: av.Packet, seconds: Fraction | float) -> None:
    ticks = round(seconds / packet.time_base)
    packet.pts, packet.dts = (None if stamp is None else stamp + ticks for stamp in (packet.pts, packet.dts))


def has_flag(container: InputContainer | OutputContainer, flag: Flags) -> bool:
    return bool(container.format.flags & cast(int, flag.value))


def has_free_clock(container: InputContainer) -> bool:
    """Whether its times are a broadcaster's, which may begin anywhere, jump and wrap."""
    return has_flag(container, Flags.ts_discont)


def is_timed(container: InputContainer) -> bool:
    """Whether it says when to show each frame. AVI, WMV and raw streams give only the order of decoding."""
    return container.format.name not in ("avi", "asf") and not has_flag(container, Flags.no_timestamps)


def beginning(container: InputContainer) -> Fraction:
    """The time that a player shows as 0. Elsewhere than on a free clock, what lies before 0 is not for playing."""
    start = Fraction(container.start_time or 0, av.time_base)
    return start if has_free_clock(container) else max(start, Fraction(0))


class _Times(NamedTuple):
    """Of a packet, in seconds. Fractions would slow the reading of a long video."""

    track: int
    is_key: bool
    shown: float
    decoded: float
    length: float

    @classmethod
    def of(cls, packet: av.Packet) -> "_Times":
        tick, stamps = float(packet.time_base), [stamp for stamp in (packet.pts, packet.dts) if stamp is not None]
        length = (packet.duration or 0) * tick
        return cls(packet.stream_index, packet.is_keyframe, stamps[0] * tick, stamps[-1] * tick, length)


class _Recording:
    """How far the picture and each sound track have come on one clock."""

    def __init__(self, is_free: bool) -> None:
        self.is_free = is_free
        self.first: dict[int, _Times] = {}
        self.last: dict[int, _Times] = {}
        self.starts: dict[int, float] = {}
        self.ends: dict[int, float] = {}

    def add(self, times: _Times) -> None:
        track, end = times.track, times.shown + times.length
        self.first.setdefault(track, times)
        self.last[track] = times
        self.starts[track] = min(times.shown, self.starts.get(track, times.shown))
        self.ends[track] = max(end, self.ends.get(track, end))

    def is_left_by(self, times: _Times) -> bool:
        last = self.last[times.track]
        if self.is_free:
            return not last.decoded - JITTER <= times.decoded <= max(self.ends.values()) + LONGEST_PAUSE
        # Other frames are stored out of turn, but a keyframe is shown after all that come before it.
        return times.is_key and times.shown < last.shown - JITTER

    def step_to(self, following: "_Recording", picture: int) -> float:
        """The seconds to add to the following one's times."""
        last, first = self.last[picture], following.first[picture]
        if not first.is_key:  # the recording went on, and only its clock was set
            return last.decoded + last.length - first.decoded
        return max(self.ends[track] - start for track, start in following.starts.items() if track in self.ends)


class Clock:
    """Puts each recording right after the one before it. All its tracks move alike, so that they stay in step."""

    def __init__(self, container: InputContainer, picture: av.VideoStream) -> None:
        self._picture, self._is_free = picture.index, has_free_clock(container)
        self._steady_tracks = {picture.index, *(track.index for track in container.streams.audio)}
        self._offset = 0.0
        self._current, self._next = _Recording(self._is_free), _Recording(self._is_free)
        self._held: list[av.Packet] = []  # of the next recording, until every track has reached it

    def steadied(self, packets: Iterable[av.Packet]) -> Iterator[av.Packet]:
        for packet in packets:
            times = self._times(packet)
            if times and times.track in self._next.last and self._is_past_the_join(times):
                yield from self._join()
            if times and times.track in self._current.last:
                is_next = times.track in self._next.last or self._current.is_left_by(times)
            else:  # subtitles, or sound that the current recording lacks
                is_next = bool(self._held)
            if not is_next:
                yield self._passed(packet, times)
                continue
            self._held.append(packet)
            if times:
                self._next.add(times)
        yield from self._join()

    def _times(self, packet: av.Packet) -> _Times | None:
        return _Times.of(packet) if packet.stream_index in self._steady_tracks and not packet.is_discard else None

    def _is_past_the_join(self, times: _Times) -> bool:
        return (
            self._next.last.keys() >= self._current.last.keys()
            or self._next.is_left_by(times)
            or times.shown > self._next.starts[times.track] + LONGEST_LAG
        )

    def _join(self) -> Iterator[av.Packet]:
        if self._picture in self._next.last.keys() & self._current.last.keys():  # sound alone moves nothing
            self._offset += self._current.step_to(self._next, self._picture)
            self._current = _Recording(self._is_free)
        held, self._held, self._next = self._held, [], _Recording(self._is_free)
        for packet in held:
            yield self._passed(packet, self._times(packet))

    def _passed(self, packet: av.Packet, times: _Times | None) -> av.Packet:
        if times:
            self._current.add(times)
        if self._offset:
            move(packet, self._offset)
        return packet
