"""Writing new pictures into a copy of a video, keeping its timing, colour tags and other tracks."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer, OutputContainer
from av.video.reformatter import ColorRange, VideoReformatter

from derain_cli.errors import WeatherfixError
from derain_cli.media.atomic import atomic_file
from derain_cli.media.files import VIDEO_CONTAINERS, video_container
from derain_cli.media.guard import Output
from derain_cli.media.orientation import as_stored
from derain_cli.media.video_reader import ACCURATE, Frame, VideoReader, open_video

LOSSLESS_CODECS = {"ffv1", "huffyuv", "ffvhuff", "utvideo", "rawvideo", "png"}
ENCODER_OPTIONS = {
    "libx264": {"crf": "15", "preset": "veryfast"},
    "libx265": {"crf": "15", "preset": "superfast", "x265-params": "log-level=error"},
    "libvpx-vp9": {"crf": "15", "b": "0", "cpu-used": "5", "row-mt": "1"},
    "libsvtav1": {"crf": "14", "preset": "9"},
    "ffv1": {"level": "3"},
}
WORST_CRF = {"libx264": 51, "libx265": 51, "libvpx-vp9": 63, "libsvtav1": 63}
COLOUR_TAGS = ("colorspace", "color_range", "color_primaries", "color_trc")
BT709 = 1


def _is_lossless(container: str, source_codec: str) -> bool:
    return source_codec in LOSSLESS_CODECS and container in ("matroska", "avi")


def stays_lossless(source: Path, output: Path) -> bool:
    with suppress(WeatherfixError), open_video(source) as (_, track):  # whoever reads it reports the damage
        return _is_lossless(video_container(output), track.codec_context.name)
    return False


def _crf(codec: str, quality: int) -> str:
    """Quality 1 is the encoder's worst, and 100 is CRF 1. At 0, H.264 takes a profile that few players open."""
    return str(round(1 + (WORST_CRF[codec] - 1) * (100 - quality) / 99))


def _choose_encoding(container: str, source_codec: str, first: av.VideoFrame, deep: bool) -> tuple[str, str]:
    """The encoder and its pixel format."""
    if _is_lossless(container, source_codec):
        if first.format.is_rgb or first.format.has_palette:
            return "ffv1", "gbrp16le" if deep else "bgr0"
        if first.format.name in {known.name for known in av.Codec("ffv1", "w").video_formats or []}:
            return "ffv1", first.format.name
        return "ffv1", "yuv444p16le" if deep else "yuv444p"
    depth = "10le" if deep else ""
    odd = first.width % 2 or first.height % 2
    # H.264 and H.265 cannot halve an odd size for chroma, and browsers will not play them unhalved.
    if container == "webm" or (odd and not deep and container in ("mp4", "matroska")):
        return "libsvtav1" if deep else "libvpx-vp9", f"yuv420p{depth}"  # PyAV's VP9 has 8 bits only
    chroma = "444" if odd else next((kept for kept in ("422", "444") if deep and kept in first.format.name), "420")
    return "libx265" if deep and container != "avi" else "libx264", f"yuv{chroma}p{depth}"


def _planes(frame: av.VideoFrame) -> list[np.ndarray]:
    """Views of a planar frame's samples."""
    dtype = np.uint8 if frame.format.components[0].bits == 8 else np.uint16
    planes: Any = frame.planes  # they are buffers, which their type stubs do not say
    return [np.frombuffer(plane, dtype).reshape(plane.height, -1)[:, : plane.width] for plane in planes]


class VideoWriter:
    def __init__(
        self,
        reader: VideoReader,
        source: InputContainer,
        track: av.VideoStream,
        output: OutputContainer,
        quality: int | None,
    ) -> None:
        self.reader, self.output, self.quality = reader, output, quality
        self.notes: list[str] = []  # what could not be kept
        self.offset = reader.cut_in or Fraction(0)
        self.reformatter = VideoReformatter()
        self.durations: dict[int, int] = {}
        output.metadata.update(source.metadata)
        if reader.cut_in is None and reader.cut_out is None:
            output.set_chapters(source.chapters())
        self.copies: dict[int, Any] = {}
        for stream in source.streams:
            if stream.index == track.index:
                self.stream = self._add_video(track)
            else:
                self._add_copy(stream)
        self.others = (packet for packet in source.demux() if packet.stream.index in self.copies and packet.size)

    def _add_video(self, track: av.VideoStream) -> av.VideoStream:
        first, container = self.reader.first_frame, self.output.format.name
        codec, pixel_format = _choose_encoding(container, track.codec_context.name, first, self.reader.deep)
        options = ENCODER_OPTIONS[codec] | ({"bf": "0"} if container == "avi" and codec != "ffv1" else {})
        if self.quality and codec in WORST_CRF:
            options["crf"] = _crf(codec, self.quality)
        elif self.quality:
            self.notes.append("--quality does not apply to lossless video")
        stream = self.output.add_stream(codec, track.guessed_rate, options, time_base=self.reader.time_base)
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height, stream.pix_fmt = first.width, first.height, pixel_format
        stream.thread_type = "AUTO"
        self.tags = {name: getattr(first, name) for name in COLOUR_TAGS}
        if (first.format.is_rgb or first.format.has_palette) and not stream.format.is_rgb:
            self.tags |= {"colorspace": BT709, "color_range": ColorRange.MPEG}
        for name, value in self.tags.items():
            setattr(stream.codec_context, name, value)
        if track.sample_aspect_ratio:
            stream.codec_context.sample_aspect_ratio = track.sample_aspect_ratio
        if codec == "libx265" and container in ("mp4", "mov"):
            stream.codec_tag = "hvc1"  # Apple's players open no other
        stream.set_display_matrix(self.reader.display_matrix)
        stream.metadata.update({key: value for key, value in track.metadata.items() if key.lower() != "encoder"})
        stream.disposition = track.disposition

        if any(component.is_alpha for component in first.format.components):
            self.notes.append("the alpha channel is dropped")
        if first.interlaced_frame:
            self.notes.append("interlaced frames are written as progressive")
        side_data = " ".join(kind.name for kind in first.side_data.keys())  # noqa: SIM118
        if re.search("MASTERING_DISPLAY|CONTENT_LIGHT", side_data):
            self.notes.append("HDR10 mastering metadata is dropped")
        if re.search("DOVI|HDR_PLUS", side_data):
            self.notes.append("dynamic HDR metadata (Dolby Vision, HDR10+) is dropped")
        return stream

    def _add_copy(self, stream: Any) -> None:
        kept = stream.type in ("audio", "subtitle") or (stream.type, self.output.format.name) == (
            "attachment",
            "matroska",
        )
        if not kept:
            self.notes.append(f"track {stream.index} ({stream.type}) is dropped")
            return
        try:
            copy = self.output.add_stream_from_template(stream, opaque=True)
        except ValueError as error:
            suffix = self.reader.path.suffix
            remedy = f"write a {suffix} file" if suffix.lower() in VIDEO_CONTAINERS else "convert that track first"
            raise WeatherfixError(
                f"{self.reader.path}: its {stream.type} track does not fit {self.output.format.name}; {remedy}"
            ) from error
        copy.metadata.update(stream.metadata)
        copy.disposition = stream.disposition
        self.copies[stream.index] = copy

    def write(self, frame: Frame, before: np.ndarray, after: np.ndarray) -> None:
        """Write `frame`, whose `rgb()` was edited from `before` to `after`."""
        picture = self._converted(after)
        source = frame.decoded
        if not (source.format.is_rgb or source.format.has_palette or picture.format.is_rgb):
            # A trip through RGB blurs chroma and clips it. Adding only the change spares all that was not edited.
            source = source.reformat(format=picture.format.name, interpolation=ACCURATE)
            for new, old, original in zip(*map(_planes, (picture, self._converted(before), source)), strict=True):
                change = np.subtract(new, old, dtype=np.int16 if new.dtype == np.uint8 else np.int32)
                new[:] = np.add(change, original, out=change).clip(0, 2 ** picture.format.components[0].bits - 1)
        for name, value in self.tags.items():
            setattr(picture, name, value)
        picture.time_base = self.reader.time_base
        picture.pts = frame.pts - round(self.offset / self.reader.time_base)
        self.durations[picture.pts] = frame.decoded.duration
        self._mux(self.stream.encode(picture))
        self._copy_others(until=frame.pts * self.reader.time_base)

    def _converted(self, rgb: np.ndarray) -> av.VideoFrame:
        stored = np.ascontiguousarray(as_stored(rgb, self.reader.orientation))
        picture = av.VideoFrame.from_numpy_buffer(stored, "rgb24" if rgb.dtype == np.uint8 else "rgb48le")
        picture.colorspace = self.tags["colorspace"]  # the conversion takes its matrix from this tag
        return self.reformatter.reformat(
            picture,
            format=self.stream.pix_fmt,
            interpolation=ACCURATE,
            dst_color_range=self.tags["color_range"],
            threads=1,
        )

    def _mux(self, packets: list[av.Packet]) -> None:
        for packet in packets:
            packet.duration = self.durations.pop(packet.pts or 0, 0)  # or the last frame would have no length
            self.output.mux(packet)

    def _copy_others(self, until: Fraction | None) -> None:
        cut_in, cut_out = self.reader.cut_in, self.reader.cut_out
        for packet in self.others:
            time = (packet.pts or packet.dts or 0) * packet.time_base
            if cut_out is not None and time >= cut_out:
                return
            if cut_in is None or time >= cut_in:
                shift = round(self.offset / packet.time_base)
                packet.pts, packet.dts = (None if t is None else t - shift for t in (packet.pts, packet.dts))
                packet.stream = self.copies[packet.stream.index]
                self.output.mux(packet)
            if until is not None and time >= until:
                return

    def finish(self) -> None:
        self._mux(self.stream.encode(None))
        self._copy_others(until=None)


@contextmanager
def write_video(target: Output, like: VideoReader, quality: int | None = None) -> Iterator[VideoWriter]:
    """Write a video, which appears only if the block succeeds."""
    container = video_container(target.path)
    options = {"movflags": "+faststart+use_metadata_tags"} if container in ("mp4", "mov") else {}
    with atomic_file(target) as draft, like.open() as (source, track):
        try:
            with av.open(str(draft), "w", container, container_options=options) as output:
                writer = VideoWriter(like, source, track, output, quality)
                yield writer
                writer.finish()
        except av.FFmpegError as error:
            raise WeatherfixError(f"{target.path}: cannot be written as {container}: {error.strerror}") from error
