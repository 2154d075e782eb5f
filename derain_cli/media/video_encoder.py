"""A video container being written, and its picture track."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from typing import Any

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ChromaLocation, ColorRange, VideoReformatter

from derain_cli.errors import WeatherfixError
from derain_cli.media.atomic import atomic_file
from derain_cli.media.files import BLU_RAY_SUFFIXES, PIPE_CONTAINER, video_container
from derain_cli.media.guard import Output
from derain_cli.media.mp4_tags import blank_repeated_tags
from derain_cli.media.video_codecs import encoder_options, hdr10_options, lossy_encoding, tag_for_apple
from derain_cli.media.video_frames import ACCURATE, holds_rgb, rgb_frame
from derain_cli.media.video_pipes import StdoutPipe

COLOUR_TAGS = ("colorspace", "color_range", "color_primaries", "color_trc")
BT709 = 1
AVI_SLIP = 0.05  # seconds by which a track may begin late and be moved to 0, where AVI starts them all
BLU_RAY_MODE = "mpegts_m2ts_mode"


@contextmanager
def open_output(target: Output | None) -> Iterator[OutputContainer]:
    """A file, which appears only if the block succeeds, or standard output for None."""
    container = video_container(target.path) if target else PIPE_CONTAINER
    is_mp4 = container in ("mp4", "mov")
    # FFmpeg counts the boxes for Dolby Vision, 3D and 360° as unofficial.
    options = {"movflags": "+faststart+use_metadata_tags", "strict": "unofficial"} if is_mp4 else {}
    if target and target.path.suffix.lower() in BLU_RAY_SUFFIXES:
        options[BLU_RAY_MODE] = "1"
    with ExitStack() as cleanup:
        sink: Any = cleanup.enter_context(atomic_file(target)) if target else StdoutPipe()
        if not target:
            cleanup.enter_context(sink.raising_its_failure())
        try:
            with av.open(sink, "w", container, container_options=options) as output:
                yield output
        except av.FFmpegError as error:
            name = target.path if target else "standard output"
            raise WeatherfixError(f"{name}: cannot be written as {container}: {error.strerror}") from error
        if is_mp4:
            blank_repeated_tags(sink)


def container_kind(output: OutputContainer) -> str:
    """FFmpeg's name for it, or "m2ts" for the MPEG-TS of discs and camcorders, which holds other codecs."""
    return "m2ts" if BLU_RAY_MODE in output.container_options else output.format.name


class Encoder:
    """A picture track with the size, depth and colour tags of `first`, unless it is to be stored in another `size`."""

    def __init__(
        self,
        output: OutputContainer,
        first: av.VideoFrame,
        rate: Fraction | None,
        time_base: Fraction,
        pixel_aspect: Fraction | None = None,
        quality: int | None = None,
        lossless: tuple[str, str] | None = None,  # an encoder and its pixel format
        size: tuple[int, int] | None = None,
    ) -> None:
        self.output, container = output, output.format.name
        self.codec, pixel_format = lossless or lossy_encoding(container, first)
        hdr10 = hdr10_options(self.codec, first)
        self.keeps_hdr10 = bool(hdr10)
        options = encoder_options(self.codec, container, quality, bool(lossless)) | hdr10
        self.chroma_location = ChromaLocation.UNSPECIFIED if holds_rgb(first) else first.chroma_location
        # AVI has a slot for each tick, and players take the slots for its frame rate.
        self._tick = 1 / rate if container == "avi" and rate else time_base
        stream = output.add_stream(self.codec, rate, options, time_base=self._tick)
        assert isinstance(stream, av.VideoStream)
        context = stream.codec_context
        self.width, self.height = context.width, context.height = size or (first.width, first.height)
        self._pixel_format = context.pix_fmt = pixel_format
        context.chroma_sample_location, context.thread_type = self.chroma_location, "AUTO"
        self.tags = {name: getattr(first, name) for name in COLOUR_TAGS}
        if holds_rgb(first) and not av.VideoFormat(pixel_format).is_rgb:
            self.tags |= {"colorspace": BT709, "color_range": ColorRange.MPEG}
        for name, value in self.tags.items():
            setattr(context, name, value)
        if pixel_aspect:
            context.sample_aspect_ratio = pixel_aspect
        tag_for_apple(stream, container)
        self.stream = stream
        self._reformatter = VideoReformatter()
        self._durations: dict[int, int] = {}
        self._last: int | None = None
        self._lead = Fraction(0)

    def converted(self, rgb: np.ndarray) -> av.VideoFrame:
        picture = rgb_frame(rgb)
        # The conversion takes its matrix and its chroma's place from these tags.
        picture.colorspace, picture.chroma_location = self.tags["colorspace"], self.chroma_location
        return self._reformatter.reformat(
            picture,
            format=self._pixel_format,
            interpolation=ACCURATE,
            dst_color_range=self.tags["color_range"],
            threads=1,
        )

    def write(self, picture: av.VideoFrame, time: Fraction, duration: Fraction) -> None:
        """Both in seconds."""
        for name, value in self.tags.items():
            setattr(picture, name, value)
        self.output.start_encoding()  # which settles the container's unit of time
        if self._last is None and self.output.format.name == "avi" and time < AVI_SLIP:
            self._lead = time
        pts = round((time - self._lead) / self._tick)
        if self._last is not None:  # no two frames may fall on one tick of the container
            pts = max(pts, self._last + math.ceil((self.stream.time_base or self._tick) / self._tick))
        picture.time_base, picture.pts, self._last = self._tick, pts, pts
        self._durations[pts] = max(1, round(duration / self._tick))
        self._mux(self.stream.encode(picture))

    def finish(self) -> None:
        self._mux(self.stream.encode(None))

    def _mux(self, packets: list[av.Packet]) -> None:
        for packet in packets:
            packet.duration = self._durations.pop(packet.pts or 0, 0)  # or the last frame would have no length
            self.output.mux(packet)
