"""A video container being written, and its picture track."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from typing import Any

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorRange, VideoReformatter

from derain_cli.errors import WeatherfixError
from derain_cli.media.atomic import atomic_file
from derain_cli.media.files import PIPE_CONTAINER, video_container
from derain_cli.media.guard import Output
from derain_cli.media.video_codecs import choose_encoding, encoder_options
from derain_cli.media.video_frames import ACCURATE, holds_rgb
from derain_cli.media.video_pipes import StdoutPipe

COLOUR_TAGS = ("colorspace", "color_range", "color_primaries", "color_trc")
BT709 = 1


@contextmanager
def open_output(target: Output | None) -> Iterator[OutputContainer]:
    """A file, which appears only if the block succeeds, or standard output for None."""
    container = video_container(target.path) if target else PIPE_CONTAINER
    options = {"movflags": "+faststart+use_metadata_tags"} if container in ("mp4", "mov") else {}
    with ExitStack() as cleanup:
        sink: Any = str(cleanup.enter_context(atomic_file(target))) if target else StdoutPipe()
        if not target:
            cleanup.enter_context(sink.raising_its_failure())
        try:
            with av.open(sink, "w", container, container_options=options) as output:
                yield output
        except av.FFmpegError as error:
            name = target.path if target else "standard output"
            raise WeatherfixError(f"{name}: cannot be written as {container}: {error.strerror}") from error


def rgb_frame(rgb: np.ndarray) -> av.VideoFrame:
    return av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(rgb), "rgb24" if rgb.dtype == np.uint8 else "rgb48le")


class Encoder:
    """A picture track with the size, depth and colour tags of `first`."""

    def __init__(
        self,
        output: OutputContainer,
        first: av.VideoFrame,
        rate: Fraction | None,
        time_base: Fraction,
        pixel_aspect: Fraction | None = None,
        quality: int | None = None,
        lossless: bool = False,
    ) -> None:
        self.output, self.time_base, container = output, time_base, output.format.name
        self.codec, pixel_format = choose_encoding(container, first, lossless)
        stream = output.add_stream(
            self.codec, rate, encoder_options(self.codec, container, quality), time_base=time_base
        )
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height, stream.pix_fmt = first.width, first.height, pixel_format
        stream.thread_type = "AUTO"
        self.tags = {name: getattr(first, name) for name in COLOUR_TAGS}
        if holds_rgb(first) and not stream.format.is_rgb:
            self.tags |= {"colorspace": BT709, "color_range": ColorRange.MPEG}
        for name, value in self.tags.items():
            setattr(stream.codec_context, name, value)
        if pixel_aspect:
            stream.codec_context.sample_aspect_ratio = pixel_aspect
        if self.codec == "libx265" and container in ("mp4", "mov"):
            stream.codec_tag = "hvc1"  # Apple's players open no other
        self.stream = stream
        self._reformatter = VideoReformatter()
        self._durations: dict[int, int] = {}

    def converted(self, rgb: np.ndarray) -> av.VideoFrame:
        picture = rgb_frame(rgb)
        picture.colorspace = self.tags["colorspace"]  # the conversion takes its matrix from this tag
        return self._reformatter.reformat(
            picture,
            format=self.stream.pix_fmt,
            interpolation=ACCURATE,
            dst_color_range=self.tags["color_range"],
            threads=1,
        )

    def write(self, picture: av.VideoFrame, pts: int, duration: int) -> None:
        for name, value in self.tags.items():
            setattr(picture, name, value)
        picture.time_base, picture.pts = self.time_base, pts
        self._durations[pts] = duration
        self._mux(self.stream.encode(picture))

    def finish(self) -> None:
        self._mux(self.stream.encode(None))

    def _mux(self, packets: list[av.Packet]) -> None:
        for packet in packets:
            packet.duration = self._durations.pop(packet.pts or 0, 0)  # or the last frame would have no length
            self.output.mux(packet)
