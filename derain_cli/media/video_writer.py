"""Writing new pictures into a copy of a video, keeping its timing, colour tags and other tracks."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction

import av
import cv2
import numpy as np
from av.container import OutputContainer
from av.stream import Disposition, Stream
from av.video.reformatter import ChromaLocation

from derain_cli.media.guard import Output
from derain_cli.media.orientation import as_stored
from derain_cli.media.video_clock import end_of, time_of
from derain_cli.media.video_codecs import lossless_encoding
from derain_cli.media.video_encoder import Encoder, open_output
from derain_cli.media.video_frames import ACCURATE, SIDEWAYS, Frame, holds_rgb, planes_of, turned
from derain_cli.media.video_losses import HDR10, STEREO
from derain_cli.media.video_source import Tracks, VideoSource
from derain_cli.media.video_tags import copy_chapters, copy_tags, is_rebuilt, lasting
from derain_cli.media.video_tracks import Carrier, SoundConversion, Window, carrier_for

WITHOUT_ROTATION = ("avi", "mpegts")
CENTRED = (ChromaLocation.CENTER, ChromaLocation.UNSPECIFIED)


def _add_change(original: av.VideoFrame, before: av.VideoFrame, after: av.VideoFrame) -> None:
    """Turn `after` into `original` + `after` - `before`."""
    bits = after.format.components[0].bits
    signed, unsigned = (cv2.CV_16S, cv2.CV_8U) if bits == 8 else (cv2.CV_32S, cv2.CV_16U)
    for kept, old, new in zip(*map(planes_of, (original, before, after)), strict=True):
        changed = cv2.add(kept, cv2.subtract(new, old, dtype=signed), dtype=unsigned)
        new[:] = changed if bits == 8 else np.minimum(changed, 2**bits - 1)


def _copy_labels(track: Stream, copy: Stream) -> None:
    copy.metadata.clear()
    copy.metadata.update(lasting(track.metadata))
    copy.disposition = track.disposition & ~Disposition.multilayer


class Writer(ABC):
    """Carries over all of a video but its picture."""

    def __init__(self, reader: VideoSource, tracks: Tracks, output: OutputContainer) -> None:
        self.reader, self.tracks, self.output = reader, tracks, output
        source, container = tracks.container, output.format.name
        # Subtitle files and indexes refer to the clock of MPEG-TS, and there it is no delay.
        keeps_clock = container == source.format.name == "mpegts" and reader.cut_in is None and reader.origin > 0
        self.origin = Fraction(0) if keeps_clock else reader.origin
        self.carriers: dict[int, Carrier] = {}
        for track in source.streams:
            if track.index == tracks.picture.index:
                _copy_labels(track, self._add_picture(tracks.picture))
            elif not is_rebuilt(track, tracks.picture, output):
                self._add_other(track)
        reader.note(*copy_tags(source, output), *copy_chapters(source, output, reader.is_part, self.origin))
        self.early: av.Packet | None = None  # of another track, waiting for the picture to catch up

    @abstractmethod
    def _add_picture(self, track: av.VideoStream) -> av.VideoStream: ...

    def _add_other(self, track: Stream) -> None:
        survey = self.tracks.surveys.get(track.index)
        if carrier := carrier_for(track, self.output, self.reader.note, survey, self.origin):
            _copy_labels(track, carrier.stream)
            self.carriers[track.index] = carrier

    def _carry_others(self, until: Fraction | None) -> None:
        window = Window(self.origin, self.reader.cut_in, self.reader.cut_out)
        while (packet := self.tracks.next_packet() if self.early is None else self.early) is not None:
            self.early = None
            if (carrier := self.carriers.get(packet.stream_index)) is None:
                continue
            # A pipe does not know where its part ends until it gets there.
            if until is not None and (end_of(packet) if carrier.track.type == "audio" else time_of(packet)) > until:
                self.early = packet
                return
            carrier.carry(packet, window)

    def finish(self) -> None:
        self._carry_others(until=None)
        for carrier in self.carriers.values():
            if isinstance(carrier, SoundConversion):
                carrier.finish()


class VideoWriter(Writer):
    def __init__(
        self, reader: VideoSource, tracks: Tracks, output: OutputContainer, quality: int | None, lossless: bool
    ) -> None:
        container, self._quality, self._lossless = output.format.name, quality, lossless
        self.turns = container in WITHOUT_ROTATION and reader.orientation != 1
        super().__init__(reader, tracks, output)
        kept = {
            HDR10: self.encoder.keeps_hdr10,
            STEREO: "stereo_mode" in tracks.picture.metadata and container in ("matroska", "webm"),
        }
        self.notes = reader.picture_notes([note for note, applies in kept.items() if applies])  # what is not kept

    def _add_picture(self, track: av.VideoStream) -> av.VideoStream:
        like, container, quality = self.reader, self.output.format.name, self._quality
        first, aspect, size = like.first_frame, like.pixel_aspect, None
        if self.turns and like.orientation in SIDEWAYS:
            aspect, size = like.upright_pixel_aspect, (first.height, first.width)
            if first.format.chroma_width(4) != first.format.chroma_height(4):
                first = first.reformat(format="yuv444p10le" if like.deep else "yuv444p")
        from_h26x = track.codec_context.name in ("h264", "hevc") and not quality
        exact = lossless_encoding(container, first, from_h26x) if self._lossless else None
        if exact and quality:
            like.note("--quality does not apply to lossless video")
        if like.is_lossless and not (exact or quality):
            like.note("lossless video is compressed with loss; .mkv keeps it lossless")
        self.encoder = encoder = Encoder(self.output, first, like.rate, like.time_base, aspect, quality, exact, size)
        is_off_centre = first.format.chroma_width(4) < 4 and encoder.chroma_location not in CENTRED
        if is_off_centre and (container, encoder.codec) == ("avi", "ffv1"):
            like.note("the chroma location is dropped, so players shift its colour by half a pixel; .mkv keeps it")
        encoder.stream.set_display_matrix(None if self.turns else like.display_matrix)
        return encoder.stream

    def write(self, frame: Frame, before: np.ndarray, after: np.ndarray) -> None:
        """Write `frame`, whose `rgb()` was edited from `before` to `after`."""
        picture, source, first = self._converted(after), frame.decoded, self.reader.first_frame
        is_alike = (source.colorspace, source.color_range) == (first.colorspace, first.color_range)
        if is_alike and not (holds_rgb(source) or picture.format.is_rgb):
            # A trip through RGB blurs chroma and clips it. Adding only the change spares all that was not edited.
            original = source.reformat(format=picture.format.name, interpolation=ACCURATE)
            original = turned(original, frame.orientation) if self.turns else original
            _add_change(original, self._converted(before), picture)
        time = frame.pts * self.reader.time_base
        self.encoder.write(picture, time - self.origin, frame.duration * self.reader.time_base)
        self._carry_others(until=time)

    def _converted(self, rgb: np.ndarray) -> av.VideoFrame:
        return self.encoder.converted(rgb if self.turns else as_stored(rgb, self.reader.orientation))

    def finish(self) -> None:
        self.encoder.finish()
        super().finish()


@contextmanager
def write_video(
    target: Output | None, like: VideoSource, quality: int | None = None, keep_lossless: bool = True
) -> Iterator[VideoWriter]:
    """Write a video, which appears only if the block succeeds. None is standard output."""
    with like.tracks() as tracks, open_output(target) as output:
        writer = VideoWriter(like, tracks, output, quality, keep_lossless and like.is_lossless)
        yield writer
        writer.finish()
