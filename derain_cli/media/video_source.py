"""What a video file and a video on a pipe have in common. Damage that shows is an error, never a shorter clip."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.sidedata.sidedata import Type as SideData
from av.stream import Disposition

from derain_cli.errors import WeatherfixError
from derain_cli.media.endings import Ends, cut_off
from derain_cli.media.orientation import orientation_of_matrix
from derain_cli.media.sound_survey import SoundSurvey
from derain_cli.media.video_clock import beginning, is_timed
from derain_cli.media.video_codecs import is_lossless
from derain_cli.media.video_frames import ACCURATE, SIDEWAYS, Frame
from derain_cli.media.video_losses import losses_of_frame, losses_of_track
from derain_cli.media.video_packets import damaged

SLACK = 1e-6  # seconds, so that a frame at exactly --start is not lost to rounding
USUAL_RATE = 25  # frames a second, for a video that does not say


class Tracks(NamedTuple):
    container: InputContainer
    picture: av.VideoStream
    next_packet: Callable[[], av.Packet | None]  # of the other tracks; None while there is none to be had
    surveys: Mapping[int, SoundSurvey]  # by track; a pipe has none


def picture_track(container: InputContainer, path: Path) -> av.VideoStream:
    tracks = [track for track in container.streams.video if not track.disposition & Disposition.attached_pic]
    if not tracks:
        raise WeatherfixError(f"{path}: has no video track")
    if tracks[0].codec_context is None:
        raise WeatherfixError(f"{path}: its picture is in a codec that FFmpeg cannot decode; export it as H.264")
    return tracks[0]


def _fraction(ratio: av.AVRational) -> Fraction | None:
    """None where FFmpeg does not know it, which it says with a zero above or below the line."""
    return Fraction(ratio.num, ratio.den) if ratio else None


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
    _kept: Collection[str]  # notes that do not apply to the copy being written
    _first_pts: int  # of the whole video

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

    @property
    def origin(self) -> Fraction:
        """The time that becomes 0 in a copy."""
        if self.cut_in is not None:
            return self.cut_in
        return self._beginning if self._has_sound else self._first_pts * self.time_base

    def picture_notes(self, kept: Collection[str] = ()) -> list[str]:
        """What the video holds that `Frame.rgb` does not, but for `kept`. The list grows as frames show more."""
        self._kept = kept
        self._notes[:] = [note for note in self._notes if note not in kept]
        return self._notes

    def note(self, *notes: str) -> None:
        self._notes += [note for note in dict.fromkeys(notes) if note not in self._notes and note not in self._kept]

    def _describe(self, container: InputContainer, track: av.VideoStream) -> None:
        self.time_base, self.rate = _fraction(track.time_base) or Fraction(1), _fraction(track.guessed_rate)
        self.pixel_aspect = _fraction(track.sample_aspect_ratio)
        self.is_lossless = is_lossless(track.codec_context)
        self._beginning, self._is_timed = beginning(container), is_timed(container)
        self._has_sound = bool(container.streams.audio)
        self._notes: list[str] = losses_of_track(track)
        self._kept = ()

    def _in_time(self, frames: Iterable[av.VideoFrame], listed: Sequence[int] = (), start: int = 0) -> Iterator[Frame]:
        """With rising times. One that has no time of its own takes the `listed` one, or follows the frame before."""
        usual_length = max(1, round(1 / ((self.rate or USUAL_RATE) * self.time_base)))
        last = None
        for index, decoded in enumerate(frames, start):
            if self._is_timed and decoded.pts is not None:
                pts = decoded.pts
            elif index < len(listed):
                pts = listed[index]
            else:
                pts = last.pts + last.duration if last else 0
            pts = max(pts, last.pts + 1) if last else pts
            self.note(*losses_of_frame(decoded))
            duration = decoded.duration or usual_length
            yield (last := Frame(index, pts, duration, self._at_first_size(decoded), self.orientation))

    def _at_first_size(self, decoded: av.VideoFrame) -> av.VideoFrame:
        width, height = self.first_frame.width, self.first_frame.height
        if (decoded.width, decoded.height) == (width, height):
            return decoded
        self.note(f"frames of {decoded.width}×{decoded.height} are scaled to the first size, {width}×{height}")
        return decoded.reformat(width, height, interpolation=ACCURATE)

    def _check_ending(self, container: InputContainer, ends: Ends) -> None:
        if any(entry.pos + entry.size > ends.size for track in container.streams for entry in track.index_entries):
            raise damaged(self.path, "its index points past its end")
        if sign := cut_off(ends, container.format.name):
            raise damaged(self.path, sign)

    def _no_frames(self) -> WeatherfixError:
        return WeatherfixError(f"{self.path}: holds no frame that can be decoded")

    def _no_frame_there(self, start: float, last_time: float) -> WeatherfixError:
        if start > last_time:
            return WeatherfixError(f"{self.path}: has no frame there; it ends at {last_time:.2f} s, so lower --start")
        return WeatherfixError(f"{self.path}: has no frame there; give a longer --duration")
