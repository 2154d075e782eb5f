"""Writing RGB frames as a video that gives them back exactly."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import av
import numpy as np

from derain_cli.media.guard import Output
from derain_cli.media.video_encoder import open_output
from derain_cli.media.video_reader import VideoReader


@contextmanager
def write_lossless(target: Output, like: VideoReader) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that adds an 8-bit frame. The video is FFV1 in Matroska, at the frame rate of `like`."""
    with open_output(target) as output:
        stream = output.add_stream("ffv1", like.rate)
        assert isinstance(stream, av.VideoStream)
        context = stream.codec_context
        context.pix_fmt, context.thread_type = "bgr0", "AUTO"

        def add(rgb: np.ndarray) -> None:
            if not context.is_open:
                context.height, context.width = rgb.shape[:2]
            output.mux(stream.encode(av.VideoFrame.from_ndarray(rgb, "rgb24")))

        yield add
        output.mux(stream.encode(None))
