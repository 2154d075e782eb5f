"""Video on standard input and output, which pass once and cannot seek."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
from av.container import InputContainer

from derain_cli.errors import WeatherfixError
from derain_cli.media.endings import Ends
from derain_cli.media.streams import StandardInput, writing_stdout
from derain_cli.media.video_clock import LONGEST_LAG, end_of, time_of
from derain_cli.media.video_decoder import decode
from derain_cli.media.video_frames import Frame
from derain_cli.media.video_packets import damaged, read_packets, refusing_skipped_damage
from derain_cli.media.video_source import SLACK, Tracks, VideoSource, picture_track

STDIN = Path("standard input")


class ReaderGone(Exception):
    """Whatever read standard output has closed it, as a player does when its window is shut."""


class _Pipe:
    """FFmpeg calls it, and would retry, rename or lose its first failure, Ctrl-C included. So that is kept here."""

    failure: BaseException | None = None

    @contextmanager
    def raising_its_failure(self) -> Iterator[None]:
        try:
            yield
        finally:
            if self.failure:
                raise self.failure


class StdoutPipe(_Pipe):
    """Without `seek`, so that FFmpeg never goes back over what it wrote."""

    def write(self, data: bytes) -> None:
        if self.failure:
            return
        try:
            with writing_stdout() as stdout:
                try:
                    stdout.buffer.write(data)
                    stdout.buffer.flush()
                except BrokenPipeError:
                    raise ReaderGone from None
        except BaseException as error:
            self.failure = error
            raise OSError from None  # which stops FFmpeg


class _StdinPipe(_Pipe):
    def __init__(self, stdin: StandardInput) -> None:
        self.stdin, self.ends = stdin, Ends()

    def read(self, most: int) -> bytes:
        try:
            data = b"" if self.failure else self.stdin.read_some(most)
            self.ends = self.ends.extended(data)
            return data
        except BaseException as error:
            self.failure = error
            return b""


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except av.FFmpegError as error:
        raise damaged(STDIN, error.strerror or "") from error


@contextmanager
def read_pipe(stdin: StandardInput, start: float = 0, duration: float | None = None) -> Iterator["PipeReader"]:
    before, found, _ = stdin.head.partition(b"mdat")
    if stdin.head[4:8] == b"ftyp" and found and b"moov" not in before:
        raise WeatherfixError(
            f"{STDIN}: is an MP4 with its index at the end, out of a pipe's reach; give the file's name in place of -, "
            "or pipe in `ffmpeg -i FILE -c copy -f matroska -`"
        )
    pipe = _StdinPipe(stdin)
    with pipe.raising_its_failure(), _reading(), refusing_skipped_damage(STDIN):
        container = av.open(pipe, "r")
    with container:
        yield PipeReader(container, pipe, start, duration)


class PipeReader(VideoSource):
    """Its frames can be read once. The other tracks' packets wait in memory until the frames catch up with them."""

    def __init__(self, container: InputContainer, pipe: _StdinPipe, start: float, duration: float | None) -> None:
        self.path, self._container, self._pipe = STDIN, container, pipe
        self._picture = picture_track(container, STDIN)
        self._describe(container, self._picture)
        self.is_part = bool(start or duration)
        self._waiting: deque[av.Packet] = deque()
        self._keeps_others = True
        self._packets = self._demux()
        part = self._part(start, start + (duration or math.inf))
        self._frames = chain([next(part)], part)  # which tells what the frames are like
        self._keeps_others = False  # unless a writer asks for them

    def frames(self) -> Iterator[Frame]:
        return self._frames

    def tracks(self) -> AbstractContextManager[Tracks]:
        self._keeps_others = True
        return nullcontext(Tracks(self._container, self._picture, self._next_waiting, {}))

    def _next_waiting(self) -> av.Packet | None:
        return self._waiting.popleft() if self._waiting else None

    def _demux(self) -> Iterator[av.Packet]:
        packets = read_packets(self._container, self._picture, STDIN)
        while True:
            with self._pipe.raising_its_failure(), refusing_skipped_damage(STDIN):
                packet = next(packets, None)
            if packet is None:
                break
            yield packet  # first, since the writer's thread alters those that it takes
            if packet.stream_index != self._picture.index and self._keeps_others:
                self._waiting.append(packet)
        self._check_ending(self._container, self._pipe.ends)

    def _all_frames(self) -> Iterator[Frame]:
        frames = decode(self._picture, self._packets, STDIN)
        if (first := next(frames, None)) is not None:
            self.first_frame = first
            for frame in self._in_time(chain([first], frames)):
                self._first_pts = self._first_pts if frame.index else frame.pts
                yield frame

    def _part(self, start: float, end: float) -> Iterator[Frame]:
        origin, elapsed, has_begun = None, 0.0, False
        with _reading():
            for frame in self._all_frames():
                time = frame.pts * self.time_base
                origin = time if origin is None else origin
                elapsed = float(time - origin) + SLACK
                if elapsed >= end:
                    self.cut_out = time
                    self._await_sound(time)
                    break
                if elapsed < start:
                    self._waiting = deque(packet for packet in self._waiting if end_of(packet) >= time)
                    continue
                if frame.index and not has_begun:
                    self.cut_in = time
                has_begun = True
                yield frame
        if not has_begun:
            raise self._no_frames() if origin is None else self._no_frame_there(start, elapsed)

    def _await_sound(self, until: Fraction) -> None:
        behind = {track.index for track in self._container.streams.audio}
        for packet in chain(self._waiting.copy(), self._packets) if behind else ():
            if time_of(packet) >= until:
                behind.discard(packet.stream_index)
            if not behind or time_of(packet) > until + LONGEST_LAG:
                return
