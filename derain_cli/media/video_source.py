"""What a video file and a video on a pipe have in common. Damage that shows is an error, never a shorter clip."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import av
import av.logging
import numpy as np
from av.container import InputContainer
from av.sidedata.sidedata import Type as SideData
from av.stream import Disposition

from derain_cli.errors import WeatherfixError
from derain_cli.media.endings import Ends, cut_off
from derain_cli.media.orientation import orientation_of_matrix
from derain_cli.media.video_codecs import LOSSLESS_CODECS
from derain_cli.media.video_frames import Frame

SLACK = 1e-6  # seconds, so that a frame at exactly --start is not lost to rounding
SIDEWAYS = (5, 6, 7, 8)  # the orientations that swap the axes


class Tracks(NamedTuple):
    container: InputContainer
    picture: av.VideoStream
    next_packet: Callable[[], av.Packet | None]  # of the other tracks; None while there is none to be had


def damaged(path: Path, detail: str) -> WeatherfixError:
    return WeatherfixError(f"{path}: is truncated, corrupt or not a video ({detail}); copy it again")


def picture_track(container: InputContainer, path: Path) -> av.VideoStream:
    tracks = [track for track in container.streams.video if not track.disposition & Disposition.attached_pic]
    if not tracks:
        raise WeatherfixError(f"{path}: has no video track")
    return tracks[0]


def time_of(packet: av.Packet) -> Fraction:
    return ((packet.dts or 0) if packet.pts is None else packet.pts) * packet.time_base


def decode_strictly(track: av.VideoStream) -> None:
    track.codec_context.thread_count = 1  # with more, FFmpeg drops the errors of the last frames
    track.codec_context.options = {"err_detect": "crccheck+explode"}


@contextmanager
def refusing_skipped_damage(path: Path) -> Iterator[None]:
    """Some of FFmpeg's readers skip over damage, and only their log tells."""
    level, skipping = av.logging.get_level(), av.logging.get_skip_repeated()
    av.logging.set_level(av.logging.ERROR)
    av.logging.set_skip_repeated(False)
    try:
        with av.logging.Capture() as errors:
            yield
    finally:
        av.logging.set_level(level)
        av.logging.set_skip_repeated(skipping)
    if any(source == "matroska,webm" for _, source, _ in errors):
        raise damaged(path, "a part cannot be read")


class VideoSource(ABC):
    path: Path  # its name in messages
    time_base: Fraction
    rate: Fraction | None
    pixel_aspect: Fraction | None
    is_lossless: bool
    first_frame: av.VideoFrame
    is_part: bool
    frame_count: int | None = None  # where it is known beforehand
    # In the video's own clock; None where the part runs to that end of the video.
    cut_in: Fraction | None = None
    cut_out: Fraction | None = None

    @abstractmethod
    def frames(self) -> Iterator[Frame]: ...

    @abstractmethod
    def tracks(self) -> AbstractContextManager[Tracks]: ...

    @cached_property
    def display_matrix(self) -> list[int] | None:
        matrix = self.first_frame.side_data.get(SideData.DISPLAYMATRIX)
        return np.frombuffer(bytes(matrix), np.int32).tolist() if matrix else None

    @cached_property
    def orientation(self) -> int:
        return orientation_of_matrix(self.display_matrix) if self.display_matrix else 1

    @property
    def deep(self) -> bool:
        return self.first_frame.format.components[0].bits > 8

    @property
    def upright_pixel_aspect(self) -> Fraction | None:
        return 1 / self.pixel_aspect if self.pixel_aspect and self.orientation in SIDEWAYS else self.pixel_aspect

    def pts_in_part(self, frame: Frame) -> int:
        """A part that begins late is moved to time 0."""
        return frame.pts - round((self.cut_in or 0) / self.time_base)

    def picture_notes(self) -> list[str]:
        """What its frames hold that `Frame.rgb` does not."""
        first = self.first_frame
        side_data = " ".join(kind.name for kind in first.side_data.keys())  # noqa: SIM118
        losses = {
            "the alpha channel is dropped": any(component.is_alpha for component in first.format.components),
            "interlaced frames are written as progressive": first.interlaced_frame,
            "HDR10 mastering metadata is dropped": re.search("MASTERING_DISPLAY|CONTENT_LIGHT", side_data),
            "dynamic HDR metadata (Dolby Vision, HDR10+) is dropped": re.search("DOVI|HDR_PLUS", side_data),
        }
        return [note for note, applies in losses.items() if applies]

    def _describe(self, track: av.VideoStream) -> None:
        self.time_base, self.rate = track.time_base or Fraction(1), track.guessed_rate
        self.pixel_aspect = track.sample_aspect_ratio or None
        self.is_lossless = track.codec_context.name in LOSSLESS_CODECS

    def _check_ending(self, container: InputContainer, ends: Ends) -> None:
        if any(entry.pos + entry.size > ends.size for track in container.streams for entry in track.index_entries):
            raise damaged(self.path, "its index points past its end")
        if sign := cut_off(ends, container.format.name):
            raise damaged(self.path, sign)

    def _check_packet(self, packet: av.Packet) -> None:
        if packet.is_corrupt:
            raise damaged(self.path, "a packet is incomplete")

    def _check_frame(self, index: int, decoded: av.VideoFrame) -> None:
        if decoded.is_corrupt:
            raise damaged(self.path, f"frame {index} cannot be decoded")
        if (decoded.width, decoded.height) != (self.first_frame.width, self.first_frame.height):
            raise WeatherfixError(f"{self.path}: changes size at frame {index}; split it there")

    def _no_frames(self) -> WeatherfixError:
        return WeatherfixError(f"{self.path}: holds no frame that can be decoded")

    def _no_frame_there(self, start: float, last_time: float) -> WeatherfixError:
        if start > last_time:
            return WeatherfixError(f"{self.path}: has no frame there; it ends at {last_time:.2f} s, so lower --start")
        return WeatherfixError(f"{self.path}: has no frame there; give a longer --duration")
