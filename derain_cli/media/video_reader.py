"""Reading a video file as upright RGB frames."""

import bisect
import math
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import chain, count, dropwhile, takewhile
from pathlib import Path

import av
import av.logging
from av.container import InputContainer

from derain_cli.errors import WeatherfixError
from derain_cli.media.endings import Ends
from derain_cli.media.files import video_container
from derain_cli.media.sound_survey import SoundSurvey
from derain_cli.media.video_clock import has_free_clock
from derain_cli.media.video_codecs import LOSSLESS_CONTAINERS, is_hidden, is_lossless
from derain_cli.media.video_decoder import decode
from derain_cli.media.video_frames import Frame
from derain_cli.media.video_log import captured_log
from derain_cli.media.video_losses import losses_of_frame
from derain_cli.media.video_packets import damaged, read_packets, refusing_skipped_damage
from derain_cli.media.video_source import SLACK, Tracks, VideoSource, picture_track

END_TOLERANCE = 0.25  # seconds by which a sound file may end before its declared length
MOST_REORDERED = 16  # frames by which a codec may store a picture away from its turn
# So that a track of MPEG-TS is found though it begins late, and goes on though the next segment renumbers it.
FINDING_ALL_TRACKS = {"scan_all_pmts": "1", "merge_pmt_versions": "1"}


def _opened(path: Path) -> InputContainer:
    """PyAV warns of options that a format does not take, and only a first opening tells the format."""
    container = av.open(path)
    if container.format.name != "mpegts":
        return container
    container.close()
    return av.open(path, container_options=FINDING_ALL_TRACKS)


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """The container and its main picture track."""
    if path.exists() and not path.is_file():  # a video is read more than once
        raise WeatherfixError(f"{path}: is a folder, pipe or device; give a video file")
    try:
        with _opened(path) as container:
            yield container, picture_track(container, path)
    except (FileNotFoundError, PermissionError) as error:
        raise WeatherfixError(f"{path}: {error.strerror}") from error
    except av.FFmpegError as error:
        raise damaged(path, error.strerror or "") from error


def stays_lossless(source: Path, output: Path) -> bool:
    with suppress(WeatherfixError), open_video(source) as (_, track):  # whoever reads it reports the damage
        return is_lossless(track.codec_context) and video_container(output) in LOSSLESS_CONTAINERS
    return False


def _is_to_be_shown(packet: av.Packet, picture: av.VideoStream) -> bool:
    return packet.stream_index == picture.index and not (
        packet.is_discard or is_hidden(picture.codec_context.codec.canonical_name, packet)
    )


def _numbered(packets: Iterator[av.Packet], picture: av.VideoStream) -> Iterator[av.Packet]:
    """Each picture's time becomes its place in the file, so that a frame tells which packet it came from."""
    places = count()
    for packet in packets:
        if _is_to_be_shown(packet, picture):
            packet.pts = next(places)
        yield packet


class VideoReader(VideoSource):
    """The part of a video from `start`, for `duration` seconds. Opening it checks that the file is whole."""

    def __init__(self, path: Path, start: float = 0, duration: float | None = None) -> None:
        self.path = path
        with refusing_skipped_damage(path), self.open() as (container, stream):
            self._describe(container, stream)
            stored = self._scan(container, stream)
        self._stamps = self._read_opening(stored)
        self._first_pts = self._stamps[0]
        self.note(*losses_of_frame(self.first_frame))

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
            packets = read_packets(container, picture, self.path)
            others = (packet for packet in packets if packet.stream_index != picture.index)
            for track in container.streams.audio:
                self._surveys[track.index].complete(track)
            yield Tracks(container, picture, lambda: next(others, None), self._surveys)

    def _read_opening(self, stored: list[int]) -> list[int]:
        """The sorted stamps, without those of frames that lean on what was cut away and cannot be decoded."""
        with self.open() as (container, stream):
            frames = decode(stream, _numbered(read_packets(container, stream, self.path), stream), self.path)
            if (first := next(frames, None)) is None or not stored:
                raise self._no_frames()
            self.first_frame = first
            key = next((place for place, stamp in enumerate(stored) if stamp in self._keyframes), 0)
            sure = max(key, first.pts or 0)  # the first place that is sure to give a frame
            opening = stored[: sure + MOST_REORDERED]
            doubtful = {n for n, stamp in enumerate(opening) if n < key or stamp < stored[sure] or not self._is_timed}
            places = (frame.pts or 0 for frame in chain([first], frames if doubtful else ()))
            shown = [n for n in takewhile(lambda n: n < len(opening) + MOST_REORDERED, places) if n in doubtful]
        kept = sorted([stored[n] for n in shown] + [stamp for n, stamp in enumerate(stored) if n not in doubtful])
        # Without times, the lost frames were to be shown first, wherever they are stored.
        return kept if self._is_timed or len(kept) > len(stored) else sorted(stored)[-len(kept) :]

    def _scan(self, container: InputContainer, stream: av.VideoStream) -> list[int]:
        """Every frame's timestamp in stored order, read without decoding."""
        self._check_ending(container, Ends.of(self.path))
        stamps: list[int] = []
        ends: dict[int, int] = {}
        self._keyframes: set[int] = set()
        self._surveys = {track.index: SoundSurvey(track) for track in container.streams.audio}
        for packet in read_packets(container, stream, self.path):
            track, stamp = packet.stream_index, (packet.dts or 0) if packet.pts is None else packet.pts
            ends[track] = max(ends.get(track, 0), stamp + (packet.duration or 0))
            if track in self._surveys:
                self._surveys[track].add(packet)
            if _is_to_be_shown(packet, stream):
                stamps.append(stamp)
                if packet.is_keyframe:
                    self._keyframes.add(stamp)
        seconds = [float(end * container.streams[track].time_base) for track, end in ends.items()]
        self._check_length(container, stream, max(seconds, default=0))
        with captured_log(av.logging.INFO):  # at a lower level the listing is empty
            listing = container.dumps_format()  # PyAV's own list stays as it was on opening
        if len(set(re.findall(r"^ *Stream #\d+:(\d+)", listing, re.MULTILINE))) > len(container.streams):
            self.note("a track that begins midway is dropped")
        return stamps

    def _check_length(self, container: InputContainer, stream: av.VideoStream, end: float) -> None:
        if "mp4" in container.format.name or has_free_clock(container):  # where FFmpeg only estimates the length
            return
        declared = (container.duration or 0) / av.time_base
        if container.format.name == "avi":  # its duration is scaled down to what the file holds
            declared = float(stream.frames * self.time_base)
        frame_time = 1 / float(stream.guessed_rate or 1)
        if end < declared - max(END_TOLERANCE, 1.5 * frame_time):
            raise damaged(self.path, f"it ends at {end:.2f} s of {declared:.2f} s")

    def frames(self) -> Iterator[Frame]:
        for frame in self._from_before_part():
            time = frame.pts * self.time_base
            if self.cut_out is not None and time >= self.cut_out:
                return
            if self.cut_in is None or time >= self.cut_in:
                yield frame

    def _from_before_part(self) -> Iterator[Frame]:
        """From the part's first frame if the frames before it can be passed over, otherwise from the video's."""
        if key := self._keyframe_before_part():
            with self.open() as (container, stream):
                if shortcut := self._from_keyframe(key, container, stream):
                    yield from shortcut
                    return
        with self.open() as (container, stream):
            packets = read_packets(container, stream, self.path)
            yield from self._in_time(decode(stream, packets, self.path), self._stamps)

    def _keyframe_before_part(self) -> int:
        """Its index, or 0. It is early enough for any trouble from starting there to show before the part."""
        stamps = self._stamps
        if not self._is_timed or len(set(stamps)) < len(stamps):
            return 0
        return next((n for n in range(self.span.start - MOST_REORDERED, 0, -1) if stamps[n] in self._keyframes), 0)

    def _from_keyframe(self, key: int, container: InputContainer, stream: av.VideoStream) -> Iterator[Frame] | None:
        """None unless just the listed frames come out. Packets are skipped, since seeking is inexact in MPEG-TS."""
        packets = dropwhile(
            lambda packet: (packet.stream_index, packet.pts) != (stream.index, self._stamps[key]),
            read_packets(container, stream, self.path),
        )
        frames = self._in_time(decode(stream, packets, self.path), self._stamps, key)
        with suppress(av.FFmpegError, WeatherfixError):
            for frame in frames:
                if frame.decoded.is_corrupt or frame.pts != self._stamps[frame.index]:
                    break
                if frame.index == self.span.start:
                    return chain([frame], frames)
        return None
