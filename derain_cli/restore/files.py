"""Restoring files. Decoding and encoding run on threads while the network works."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from derain_cli.errors import WeatherfixError, describe
from derain_cli.media.atomic import write_bytes
from derain_cli.media.encoding import encode
from derain_cli.media.images import decode_picture
from derain_cli.media.picture import Picture
from derain_cli.media.pixels import peak_of
from derain_cli.parallel import chunks, map_ahead
from derain_cli.restore.jobs import STREAM, Job
from derain_cli.restore.lanes import lanes
from derain_cli.restore.restorer import Restorer

Inspector = Callable[[np.ndarray, np.ndarray], None]


@dataclass
class Outcome:
    input: Path
    output: Path
    status: Literal["done", "skipped", "failed"] = "done"
    seconds: float = 0.0  # spent on this file; files overlap, so these add up to more than the run
    changed: float | None = None  # mean absolute change, in levels of 255
    error: str | None = None
    notes: list[str] = field(default_factory=list)  # what could not be kept

    def attempt(self, step: Callable[[], None]) -> None:
        """Run a step of this file, unless it is already settled. One bad file must not stop the rest."""
        if self.status != "done":
            return
        started = time.perf_counter()
        try:
            step()
        except Exception as error:
            named = isinstance(error, WeatherfixError) or getattr(error, "filename", None)
            self.status, self.changed = "failed", None
            self.error = describe(error) if named else f"{self.input}: {describe(error)}"
        self.seconds += time.perf_counter() - started


def _outcome(job: Job) -> Outcome:
    return Outcome(job.source, job.output, "skipped" if job.skip else "done")


def mean_change(before: np.ndarray, after: np.ndarray) -> float:
    return cv2.norm(before, after, cv2.NORM_L1) / before.size * 255 / peak_of(before.dtype)


class _Photo:
    picture: Picture

    def __init__(self, job: Job) -> None:
        self.job, self.outcome = job, _outcome(job)
        self.outcome.attempt(self._read)

    def _read(self) -> None:
        source = self.job.source
        self.data = sys.stdin.buffer.read() if source == STREAM else source.read_bytes()
        self.picture = decode_picture(self.data, "standard input" if source == STREAM else source)
        self.before = self.picture.rgb()

    def restore(self, restorer: Restorer) -> None:
        def run() -> None:
            self.after = restorer(self.before)

        self.outcome.attempt(run)

    def write(self, quality: int | None, inspect: Inspector | None) -> Outcome:
        self.outcome.attempt(lambda: self._write(quality))
        if inspect:
            self.outcome.attempt(lambda: inspect(self.before, self.after))
        return self.outcome

    def _write(self, quality: int | None) -> None:
        output, format_name = self.job.output, self.job.format or self.picture.format
        self.outcome.changed = mean_change(self.before, self.after)
        data = self.data  # an unchanged photo is copied, not compressed a second time
        if self.outcome.changed or quality or format_name != self.picture.format:
            try:
                data, self.outcome.notes = encode(self.picture.with_rgb(self.after), format_name, quality)
            except Exception as error:
                raise WeatherfixError(f"{output}: cannot be written as {format_name}: {describe(error)}") from error
        if output == STREAM:
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
        else:
            write_bytes(output, data)


def _restore_photos(
    restorer: Restorer, jobs: list[Job], quality: int | None, inspect: Inspector | None
) -> Iterator[Outcome]:
    with lanes(restorer.device, sum(not job.skip for job in jobs)) as lane_count:
        lane = threading.Semaphore(lane_count)

        def restore(job: Job) -> Outcome:
            photo = _Photo(job)
            with lane:
                photo.restore(restorer)
            return photo.write(quality, inspect)

        coders = 1 if restorer.device.type == "cpu" else 5  # a GPU outruns a single decoder
        yield from map_ahead(restore, jobs, lane_count + coders)


def _restore_video(restorer: Restorer, outcome: Outcome, advance: Callable[[float], None]) -> None:
    # PyAV is imported only for videos, so that a photo starts sooner.
    from derain_cli.media.video_reader import Frame, VideoReader
    from derain_cli.media.video_writer import write_video

    reader = VideoReader(outcome.input)
    batch_size = max(1, restorer.runner.batch_pixels // (reader.first_frame.width * reader.first_frame.height))
    with write_video(outcome.output, reader) as writer, lanes(restorer.device, len(reader.span)) as lane_count:

        def restore(frames: list[Frame]) -> list[tuple]:
            pictures = [frame.rgb(reader.deep) for frame in frames]
            return list(zip(frames, pictures, restorer.frames(pictures), strict=True))

        def write(item: tuple) -> float:
            frame, before, after = item
            writer.write(frame, before, after)
            return mean_change(before, after)

        restored = chain.from_iterable(map_ahead(restore, chunks(reader.frames(), batch_size), lane_count))
        total, count = 0.0, 0
        for count, change in enumerate(map_ahead(write, restored, workers=1), 1):
            total += change
            advance(count / len(reader.span))
    outcome.changed, outcome.notes = total / max(count, 1), writer.notes


def restore_files(
    restorer: Restorer,
    jobs: list[Job],
    quality: int | None = None,
    inspect: Inspector | None = None,
    advance: Callable[[float], None] = lambda share: None,
) -> Iterator[Outcome]:
    """Yield each job's outcome, in order. `inspect` sees each photo before and after; `advance` follows a video."""
    for are_videos, group in groupby(jobs, lambda job: job.is_video):
        if are_videos:
            for outcome in map(_outcome, group):
                outcome.attempt(partial(_restore_video, restorer, outcome, advance))
                yield outcome
        else:
            yield from _restore_photos(restorer, list(group), quality, inspect)
