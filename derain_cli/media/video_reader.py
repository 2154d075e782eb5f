"""Reading a video as upright RGB frames. Damage that shows is an error, never a shorter clip."""

import bisect
import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import av.logging
import numpy as np
from av.container import InputContainer
from av.sidedata.sidedata import Type as SideData
from av.stream import Disposition
from av.video.reformatter import Interpolation

from derain_cli.errors import WeatherfixError
from derain_cli.media.endings import cut_off
from derain_cli.media.orientation import orientation_of_matrix, upright

# The scaler's default shortcuts darken a picture by a level or two.
ACCURATE = (
    Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT | Interpolation.FULL_CHR_H_INP
)
END_TOLERANCE = 0.25  # seconds by which a sound file may end before its declared length


@dataclass(frozen=True)
class Frame:
    index: int
    pts: int
    decoded: av.VideoFrame
    orientation: int

    def rgb(self, deep: bool = False) -> np.ndarray:
        """Upright pixels: 16-bit if `deep`, otherwise 8-bit."""
        pixels = self.decoded.to_ndarray(format="rgb48le" if deep else "rgb24", interpolation=ACCURATE, threads=1)
        return np.ascontiguousarray(upright(pixels, self.orientation))

    def thumbnail(self, side: int) -> np.ndarray:
        return self.decoded.to_ndarray(format="gray", width=side, height=side, interpolation="AREA", threads=1)


@contextmanager
def _logged_errors() -> Iterator[list[tuple[int, str, str]]]:
    level, skipping = av.logging.get_level(), av.logging.get_skip_repeated()
    av.logging.set_level(av.logging.ERROR)
    av.logging.set_skip_repeated(False)
    try:
        with av.logging.Capture() as errors:
            yield errors
    finally:
        av.logging.set_level(level)
        av.logging.set_skip_repeated(skipping)


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """The container and its main picture track."""
    if path.exists() and not path.is_file():  # a video is read more than once
        raise WeatherfixError(f"{path}: is a folder, pipe or device; give a video file")
    try:
        # A relative name with a colon would be read as a protocol.
        with av.open(str(path.absolute()), metadata_errors="replace") as container:
            tracks = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
            if not tracks:
                raise WeatherfixError(f"{path}: has no video track")
            yield container, tracks[0]
    except (FileNotFoundError, PermissionError) as error:
        raise WeatherfixError(f"{path}: {error.strerror}") from error
    except av.FFmpegError as error:
        raise _damaged(path, error.strerror or "") from error


def _damaged(path: Path, detail: str) -> WeatherfixError:
    return WeatherfixError(f"{path}: is truncated, corrupt or not a video ({detail}); copy it again")


class VideoReader:
    """The part of a video from `start`, for `duration` seconds. Opening it checks that the file is whole."""

    def __init__(self, path: Path, start: float = 0, duration: float | None = None) -> None:
        self.path = path
        with _logged_errors() as complaints, self.open() as (container, stream):
            self.time_base = stream.time_base or Fraction(1)
            self._stamps = self._scan(container, stream)
        # This reader skips over damage, and only its log tells.
        if any(source == "matroska,webm" for _, source, _ in complaints):
            raise _damaged(self.path, "a part cannot be read")
        with self.open() as (container, stream):
            first = next(container.decode(stream), None)
            if first is None or not self._stamps:
                raise WeatherfixError(f"{path}: holds no frame that can be decoded")
            self.first_frame = first
        matrix = first.side_data.get(SideData.DISPLAYMATRIX)
        self.display_matrix = np.frombuffer(bytes(matrix), np.int32).tolist() if matrix else None
        self.orientation = orientation_of_matrix(self.display_matrix) if self.display_matrix else 1
        self.deep = first.format.components[0].bits > 8

        times = [float((stamp - self._stamps[0]) * self.time_base) + 1e-6 for stamp in self._stamps]
        self.span = range(bisect.bisect_left(times, start), bisect.bisect_left(times, start + (duration or math.inf)))
        if not self.span:
            raise WeatherfixError(f"{path}: has no frame there; it ends at {times[-1]:.2f} s")
        # In the file's own clock; None where the part runs to that end of the video.
        self.cut_in = self._stamps[self.span.start] * self.time_base if self.span.start else None
        self.cut_out = self._stamps[self.span.stop] * self.time_base if self.span.stop < len(times) else None

    def open(self) -> AbstractContextManager[tuple[InputContainer, av.VideoStream]]:
        return open_video(self.path)

    def _scan(self, container: InputContainer, stream: av.VideoStream) -> list[int]:
        """Every frame's timestamp, in order, read without decoding."""
        size = self.path.stat().st_size
        if any(entry.pos + entry.size > size for track in container.streams for entry in track.index_entries):
            raise _damaged(self.path, "its index points past its end")
        if sign := cut_off(self.path, container.format.name):
            raise _damaged(self.path, sign)
        stamps, end = [], 0.0
        for packet in container.demux():
            if packet.is_corrupt:
                raise _damaged(self.path, "a packet is incomplete")
            stamp = packet.dts if packet.pts is None else packet.pts
            if stamp is not None:
                end = max(end, float((stamp + (packet.duration or 0)) * packet.time_base))
                if packet.stream.index == stream.index and not packet.is_discard:
                    stamps.append(stamp)
        declared = (container.duration or 0) / av.time_base
        if container.format.name == "avi":  # its duration is scaled down to what the file holds
            declared = float(stream.frames * self.time_base)
        frame_time = 1 / float(stream.guessed_rate or 1)
        if "mp4" not in container.format.name and end < declared - max(END_TOLERANCE, 1.5 * frame_time):
            raise _damaged(self.path, f"it ends at {end:.2f} s of {declared:.2f} s")
        return sorted(stamps)

    def frames(self) -> Iterator[Frame]:
        with self.open() as (container, stream):
            stream.thread_type = "AUTO"
            stream.codec_context.options = {"err_detect": "crccheck+explode"}
            last_pts = None
            for index, decoded in enumerate(container.decode(stream)):
                if self.cut_out is not None and index >= self.span.stop:
                    return
                if decoded.is_corrupt:
                    raise _damaged(self.path, f"frame {index} cannot be decoded")
                if (decoded.width, decoded.height) != (self.first_frame.width, self.first_frame.height):
                    raise WeatherfixError(f"{self.path}: changes size at frame {index}; split it there")
                # AVI stores no presentation times, so there the sorted stamps are all that can be trusted.
                listed = self._stamps[min(index, len(self._stamps) - 1)]
                pts = listed if decoded.pts is None or container.format.name == "avi" else decoded.pts
                last_pts = pts if last_pts is None else max(pts, last_pts + 1)
                if index >= self.span.start:
                    yield Frame(index, last_pts, decoded, self.orientation)
