"""A video of each frame before and after, side by side."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction

import numpy as np
from av.container import OutputContainer

from derain_cli.errors import WeatherfixError
from derain_cli.media.guard import Output
from derain_cli.media.pixels import resize
from derain_cli.media.video_encoder import Encoder, open_output
from derain_cli.media.video_frames import Frame, rgb_frame
from derain_cli.media.video_source import VideoSource
from derain_cli.restore.photos import side_by_side

SEQUENCE_RATE = Fraction(25)  # photos do not say how fast they were taken


def _fitted(sheet: np.ndarray, height: int, width: int) -> np.ndarray:
    """On black, for a sequence whose photos differ in size."""
    scale = min(height / sheet.shape[0], width / sheet.shape[1])
    if scale < 1:
        sheet = resize(sheet, max(1, int(sheet.shape[0] * scale)), max(1, int(sheet.shape[1] * scale)))
    return np.pad(sheet, ((0, height - sheet.shape[0]), (0, width - sheet.shape[1]), (0, 0)))


class Comparison:
    def __init__(self, output: OutputContainer, video: VideoSource | None) -> None:
        self.output, self.video, self.count = output, video, 0
        self.encoder: Encoder | None = None

    def write(self, before: np.ndarray, after: np.ndarray, frame: Frame | None = None) -> None:
        """`frame` gives the time of a video's picture."""
        sheet = side_by_side(before, after)
        encoder = self.encoder = self.encoder or self._encoder_for(sheet)
        picture = encoder.converted(_fitted(sheet, encoder.height, encoder.width))
        if self.video and frame:
            tick = self.video.time_base
            encoder.write(picture, frame.pts * tick - self.video.origin, frame.duration * tick)
        else:
            encoder.write(picture, self.count / SEQUENCE_RATE, 1 / SEQUENCE_RATE)
        self.count += 1

    def _encoder_for(self, sheet: np.ndarray) -> Encoder:
        height, width = (side + side % 2 for side in sheet.shape[:2])  # so that it is H.264 that any player opens
        first, video = rgb_frame(_fitted(sheet, height, width)), self.video
        if video is None:
            return Encoder(self.output, first, SEQUENCE_RATE, 1 / SEQUENCE_RATE)
        first.color_primaries, first.color_trc = video.first_frame.color_primaries, video.first_frame.color_trc
        return Encoder(self.output, first, video.rate, video.time_base, video.upright_pixel_aspect)


@contextmanager
def write_comparison(target: Output, video: VideoSource | None = None) -> Iterator[Comparison]:
    """Without `video`, the frames are a sequence's photos."""
    with open_output(target) as output:
        comparison = Comparison(output, video)
        yield comparison
        if comparison.encoder is None:
            raise WeatherfixError(f"{target.path}: has nothing to show, as no photo was restored")
        comparison.encoder.finish()
