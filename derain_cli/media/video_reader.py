"""Reading a video file as upright RGB frames."""

import bisect
import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import chain, dropwhile
from pathlib import Path

import av
from av.container import InputContainer

from derain_cli.errors import WeatherfixError
from derain_cli.media.endings import Ends
from derain_cli.media.files import video_container
from derain_cli.media.video_codecs import LOSSLESS_CODECS, LOSSLESS_CONTAINERS
from derain_cli.media.video_frames import Frame
from derain_cli.media.video_source import (
    SLACK,
    Tracks,
    VideoSource,
    damaged,
    decode_strictly,
    picture_track,
    refusing_skipped_damage,
)

END_TOLERANCE = 0.25  # seconds by which a sound file may end before its declared length
MOST_REORDERED = 16  # frames by which a codec may store a picture away from its turn

Numbered = Iterator[tuple[int, av.VideoFrame]]


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """The container and its main picture track."""
    if path.exists() and not path.is_file():  # a video is read more than once
        raise WeatherfixError(f"{path}: is a folder, pipe or device; give a video file")
    try:
        # A relative name with a colon would be read as a protocol.
        with av.open(str(path.absolute()), metadata_errors="replace") as container:
            yield container, picture_track(container, path)
    except (FileNotFoundError, PermissionError) as error:
        raise WeatherfixError(f"{path}: {error.strerror}") from error
    except av.FFmpegError as error:
        raise damaged(path, error.strerror or "") from error


def stays_lossless(source: Path, output: Path) -> bool:
    with suppress(WeatherfixError), open_video(source) as (_, track):  # whoever reads it reports the damage
        return track.codec_context.name in LOSSLESS_CODECS and video_container(output) in LOSSLESS_CONTAINERS
    return False


class VideoReader(VideoSource):
    """The part of a video from `start`, for `duration` seconds. Opening it checks that the file is whole."""

    def __init__(self, path: Path, start: float = 0, duration: float | None = None) -> None:
        self.path = path
        with refusing_skipped_damage(path), self.open() as (container, stream):
            self._describe(stream)
            # AVI stores no presentation times, so there the sorted stamps are all that can be trusted.
            self._is_timed = container.format.name != "avi"
            stored, self._keyframes = self._scan(container, stream)
        with self.open() as (container, stream):
            first = next(container.decode(stream), None)
            if first is None or not stored:
                raise self._no_frames()
            self.first_frame = first
        if self._is_timed and first.pts in stored:  # a capture may begin with frames that cannot be decoded
            opening = stored.index(first.pts) + MOST_REORDERED
            stored = [stamp for stamp in stored[:opening] if stamp >= first.pts] + stored[opening:]
        self._stored, self._stamps = stored, sorted(stored)

        times = [float((stamp - self._stamps[0]) * self.time_base) + SLACK for stamp in self._stamps]
        self.span = range(bisect.bisect_left(times, start), bisect.bisect_left(times, start + (duration or math.inf)))
        if not self.span:
            raise self._no_frame_there(start, times[-1])
        self.frame_count, self.is_part = len(self.span), len(self.span) < len(times)
        self.cut_in = self._stamps[self.span.start] * self.time_base if self.span.start else None
        self.cut_out = self._stamps[self.span.stop] * self.time_base if self.span.stop < len(times) else None

    def open(self) -> AbstractContextManager[tuple[InputContainer, av.VideoStream]]:
        return open_video(self.path)

    @contextmanager
    def tracks(self) -> Iterator[Tracks]:
        with self.open() as (container, picture):
            others = (packet for packet in container.demux() if packet.stream.index != picture.index and packet.size)
            yield Tracks(container, picture, lambda: next(others, None))

    def _scan(self, container: InputContainer, stream: av.VideoStream) -> tuple[list[int], set[int]]:
        """Every frame's timestamp in stored order, and those of the keyframes, read without decoding."""
        self._check_ending(container, Ends.of(self.path))
        stamps, keyframes, end = [], set(), 0.0
        for packet in container.demux():
            self._check_packet(packet)
            stamp = packet.dts if packet.pts is None else packet.pts
            if stamp is not None:
                end = max(end, float((stamp + (packet.duration or 0)) * packet.time_base))
                if packet.stream.index == stream.index and not packet.is_discard:
                    stamps.append(stamp)
                    if packet.is_keyframe:
                        keyframes.add(stamp)
        declared = (container.duration or 0) / av.time_base
        if container.format.name == "avi":  # its duration is scaled down to what the file holds
            declared = float(stream.frames * self.time_base)
        frame_time = 1 / float(stream.guessed_rate or 1)
        if "mp4" not in container.format.name and end < declared - max(END_TOLERANCE, 1.5 * frame_time):
            raise damaged(self.path, f"it ends at {end:.2f} s of {declared:.2f} s")
        return stamps, keyframes

    def frames(self) -> Iterator[Frame]:
        last_pts = None
        for index, decoded in self._decoded():
            if self.cut_out is not None and index >= self.span.stop:
                return
            self._check_frame(index, decoded)
            listed = self._stamps[min(index, len(self._stamps) - 1)]
            pts = decoded.pts if self._is_timed and decoded.pts is not None else listed
            last_pts = pts if last_pts is None else max(pts, last_pts + 1)
            if index >= self.span.start:
                yield Frame(index, last_pts, decoded, self.orientation)

    def _decoded(self) -> Numbered:
        """From the part's first frame if the frames before it can be passed over, otherwise from the video's."""
        if key := self._keyframe_before_part():
            with self.open() as (container, stream):
                if shortcut := self._from_keyframe(key, container, stream):
                    yield from shortcut
                    return
        with self.open() as (container, stream):
            decode_strictly(stream)
            yield from enumerate(container.decode(stream))

    def _keyframe_before_part(self) -> int:
        """Its index, or 0. It is early enough for any trouble from starting there to show before the part."""
        stamps = self._stamps
        if not self._is_timed or len(set(stamps)) < len(stamps):
            return 0
        key = next((n for n in range(self.span.start - MOST_REORDERED, 0, -1) if stamps[n] in self._keyframes), 0)
        return key if abs(self._stored.index(stamps[key]) - key) <= MOST_REORDERED else 0  # or the clock jumps back

    def _from_keyframe(self, key: int, container: InputContainer, stream: av.VideoStream) -> Numbered | None:
        """None unless just the listed frames come out. Packets are skipped, since seeking is inexact in MPEG-TS."""
        decode_strictly(stream)
        packets = dropwhile(lambda packet: packet.pts != self._stamps[key], container.demux(stream))
        frames = enumerate((frame for packet in packets for frame in stream.decode(packet)), key)
        with suppress(av.FFmpegError):
            for index, frame in frames:
                if frame.is_corrupt or frame.pts != self._stamps[index]:
                    break
                if index == self.span.start:
                    return chain([(index, frame)], frames)
        return None
