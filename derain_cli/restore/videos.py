"""Restoring a video, to another video or to a folder of its frames."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import cast

import numpy as np

from derain_cli.media.atomic import atomic_folder, write_bytes
from derain_cli.media.clips import with_results
from derain_cli.media.files import IMAGE_FORMATS
from derain_cli.media.guard import Output
from derain_cli.media.metadata import unusual_cicp
from derain_cli.media.picture import Picture
from derain_cli.media.video_frames import Frame
from derain_cli.media.video_pipes import ReaderGone, read_pipe
from derain_cli.media.video_reader import VideoReader
from derain_cli.media.video_source import VideoSource
from derain_cli.media.video_writer import VideoWriter, write_video
from derain_cli.parallel import map_ahead
from derain_cli.restore.comparison import write_comparison
from derain_cli.restore.jobs import Job
from derain_cli.restore.naming import frame_name
from derain_cli.restore.outcome import Outcome, mean_change
from derain_cli.restore.pace import Pace
from derain_cli.restore.photos import encode_as
from derain_cli.restore.restorer import Restorer

LEAST_DEEP_BITS = 10  # that AVIF and HEIC hold


class FrameFolder:
    """Writes each frame as an upright photo."""

    def __init__(self, folder: Output, video: VideoSource, suffix: str, quality: int | None) -> None:
        self.folder, self.video, self.suffix, self.quality = folder, video, suffix, quality
        self.notes = video.picture_notes()
        if video.pixel_aspect not in (None, 1):
            self.notes.append("its pixels are not square, so the frames look stretched")

    def write(self, frame: Frame, before: np.ndarray, after: np.ndarray) -> None:
        source, output = frame.decoded, self.folder / frame_name(frame.index, self.suffix)
        picture = Picture(
            after,
            cicp=unusual_cicp(source.color_primaries, source.color_trc),
            lossless=self.video.is_lossless,
            bits=max(source.format.components[0].bits, LEAST_DEEP_BITS),
        )
        data, notes = encode_as(output.path, picture, IMAGE_FORMATS[self.suffix], self.quality)
        write_bytes(output, data)
        self.notes += [note for note in notes if note not in self.notes]


@contextmanager
def _open(job: Job) -> Iterator[VideoSource]:
    if job.route.stdin:
        with read_pipe(job.route.stdin, job.start, job.duration) as video:
            yield video
    else:
        yield VideoReader(job.route.source, job.start, job.duration)


@contextmanager
def _writer(job: Job, video: VideoSource) -> Iterator[VideoWriter | FrameFolder]:
    if job.output and job.route.frame_suffix:
        with atomic_folder(job.output) as draft:
            yield FrameFolder(draft, video, job.route.frame_suffix, job.quality)
    else:
        with write_video(job.output, video, job.quality, not (job.quality and job.route.is_piped)) as writer:
            yield writer


def restore_video(restorer: Restorer, job: Job, outcome: Outcome, pace: Pace) -> None:
    total = 0.0
    with _open(job) as video, ExitStack() as cleanup:
        comparison = cleanup.enter_context(write_comparison(job.compare, video)) if job.compare else None
        with suppress(ReaderGone), _writer(job, video) as writer:

            def write(item: tuple[tuple[Frame, np.ndarray], np.ndarray]) -> float:
                (frame, before), after = item
                if comparison:
                    comparison.write(before, after, frame)
                writer.write(frame, before, after)
                return mean_change(before, after)

            outcome.notes = writer.notes
            decoded = ((frame, frame.rgb(video.deep)) for frame in video.frames())
            restored = with_results(lambda pairs: restorer.stream(rgb for _, rgb in pairs), decoded)
            written = map_ahead(write, restored, workers=1)
            with closing(
                cast(Generator[float, None, None], written)
            ):  # so that no frame is being written when its file closes
                for count, change in enumerate(written, 1):
                    total += change
                    pace.count_frame(count / video.frame_count if video.frame_count else None)
    outcome.changed = total / max(pace.frames, 1)
