"""Writing new pictures into a copy of a video, keeping its timing, colour tags and other tracks."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import Any

import av
import cv2
import numpy as np
from av.container import OutputContainer

from derain_cli.errors import WeatherfixError
from derain_cli.media.files import VIDEO_CONTAINERS
from derain_cli.media.guard import Output
from derain_cli.media.orientation import as_stored
from derain_cli.media.video_codecs import aac_header
from derain_cli.media.video_encoder import Encoder, open_output
from derain_cli.media.video_frames import ACCURATE, Frame, holds_rgb, planes_of
from derain_cli.media.video_source import Tracks, VideoSource, time_of


def _add_change(original: av.VideoFrame, before: av.VideoFrame, after: av.VideoFrame) -> None:
    """Turn `after` into `original` + `after` - `before`."""
    bits = after.format.components[0].bits
    signed, unsigned = (cv2.CV_16S, cv2.CV_8U) if bits == 8 else (cv2.CV_32S, cv2.CV_16U)
    for kept, old, new in zip(*map(planes_of, (original, before, after)), strict=True):
        changed = cv2.add(kept, cv2.subtract(new, old, dtype=signed), dtype=unsigned)
        new[:] = changed if bits == 8 else np.minimum(changed, 2**bits - 1)


def _lasting(metadata: dict[str, str]) -> dict[str, str]:
    """Without the length, which a cut outdates and which Matroska on a pipe would repeat."""
    return {key: value for key, value in metadata.items() if key.upper().partition("-")[0] != "DURATION"}


class VideoWriter:
    def __init__(
        self, reader: VideoSource, tracks: Tracks, output: OutputContainer, quality: int | None, lossless: bool
    ) -> None:
        self.reader, self.tracks, self.output = reader, tracks, output
        self.notes = reader.picture_notes()  # what could not be kept
        output.metadata.update(_lasting(tracks.container.metadata))
        if not reader.is_part:
            output.set_chapters(tracks.container.chapters())
        elif tracks.container.chapters():
            self.notes.append("chapters are dropped from a part of a video")
        self.copies: dict[int, Any] = {}
        for stream in tracks.container.streams:
            if stream.index == tracks.picture.index:
                self.encoder = self._add_video(tracks.picture, quality, lossless)
            else:
                self._add_copy(stream)
        self.early: av.Packet | None = None  # of another track, waiting for the picture to catch up

    def _add_video(self, track: av.VideoStream, quality: int | None, lossless: bool) -> Encoder:
        like = self.reader
        encoder = Encoder(
            self.output, like.first_frame, like.rate, like.time_base, like.pixel_aspect, quality, lossless
        )
        if quality and encoder.codec == "ffv1":
            self.notes.append("--quality does not apply to lossless video")
        stream = encoder.stream
        stream.set_display_matrix(self.reader.display_matrix)
        stream.metadata.update({key: tag for key, tag in _lasting(track.metadata).items() if key.lower() != "encoder"})
        stream.disposition = track.disposition
        return encoder

    def _add_copy(self, stream: Any) -> None:
        container = self.output.format.name
        if not (stream.type in ("audio", "subtitle") or (stream.type, container) == ("attachment", "matroska")):
            self.notes.append(f"track {stream.index} ({stream.type}) is dropped")
            return
        try:
            copy = self.output.add_stream_from_template(stream, opaque=True)
        except ValueError as error:
            suffix = self.reader.path.suffix
            remedy = f"write a {suffix} file" if suffix.lower() in VIDEO_CONTAINERS else "convert that track first"
            raise WeatherfixError(
                f"{self.reader.path}: its {stream.type} track does not fit {container}; {remedy}"
            ) from error
        codec = stream.codec_context
        if container == "matroska" and codec and codec.name == "aac" and not codec.extradata:
            copy.codec_context.extradata = aac_header(codec)
        copy.metadata.clear()
        copy.metadata.update(_lasting(stream.metadata))
        copy.disposition = stream.disposition
        self.copies[stream.index] = copy

    def write(self, frame: Frame, before: np.ndarray, after: np.ndarray) -> None:
        """Write `frame`, whose `rgb()` was edited from `before` to `after`."""
        picture = self._converted(after)
        if not (holds_rgb(frame.decoded) or picture.format.is_rgb):
            # A trip through RGB blurs chroma and clips it. Adding only the change spares all that was not edited.
            original = frame.decoded.reformat(format=picture.format.name, interpolation=ACCURATE)
            _add_change(original, self._converted(before), picture)
        self.encoder.write(picture, self.reader.pts_in_part(frame), frame.decoded.duration)
        self._copy_others(until=frame.pts * self.reader.time_base)

    def _converted(self, rgb: np.ndarray) -> av.VideoFrame:
        return self.encoder.converted(as_stored(rgb, self.reader.orientation))

    def _copy_others(self, until: Fraction | None) -> None:
        cut_in, cut_out = self.reader.cut_in, self.reader.cut_out
        while (packet := self.tracks.next_packet() if self.early is None else self.early) is not None:
            time, self.early = time_of(packet), None
            if packet.stream.index not in self.copies or (cut_in is not None and time < cut_in):
                continue
            if until is not None and time > until:
                self.early = packet
                return
            if cut_out is None or time < cut_out:
                shift = round((cut_in or 0) / packet.time_base)
                packet.pts, packet.dts = (None if t is None else t - shift for t in (packet.pts, packet.dts))
                packet.stream = self.copies[packet.stream.index]
                self.output.mux(packet)

    def finish(self) -> None:
        self.encoder.finish()
        self._copy_others(until=None)


@contextmanager
def write_video(
    target: Output | None, like: VideoSource, quality: int | None = None, keep_lossless: bool = True
) -> Iterator[VideoWriter]:
    """Write a video, which appears only if the block succeeds. None is standard output."""
    with like.tracks() as tracks, open_output(target) as output:
        writer = VideoWriter(like, tracks, output, quality, keep_lossless and like.is_lossless)
        yield writer
        writer.finish()
