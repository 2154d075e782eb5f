"""Restoring files. Decoding and encoding run on threads while the network works."""

import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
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
from derain_cli.media.guard import AlreadyExists
from derain_cli.media.images import decode_picture
from derain_cli.media.picture import Picture
from derain_cli.media.pixels import peak_of
from derain_cli.media.streams import writing_stdout
from derain_cli.parallel import chunks, map_ahead
from derain_cli.restore import pictures
from derain_cli.restore.jobs import Job
from derain_cli.restore.lanes import lanes
from derain_cli.restore.naming import STREAM, DeadEnd
from derain_cli.restore.restorer import Restorer


@dataclass
class Outcome:
    input: Path
    output: Path | None
    status: Literal["done", "skipped", "unsupported", "failed"] = "done"
    seconds: float = 0.0  # spent on this file; files overlap, so these add up to more than the run
    changed: float | None = None  # mean absolute change, in levels of 255
    error: str | None = None
    notes: list[str] = field(default_factory=list)  # what could not be kept

    def attempt(self, step: Callable[[], None], skip_existing: bool = False) -> None:
        """Run a step of this file, unless it is already settled. One bad file must not stop the rest."""
        if self.status != "done":
            return
        started = time.perf_counter()
        try:
            step()
        except Exception as error:
            self.changed = None
            if skip_existing and isinstance(error, AlreadyExists):  # another run got there first
                self.status = "skipped"
            else:
                named = isinstance(error, WeatherfixError) or getattr(error, "filename", None)
                self.status, self.error = "failed", describe(error) if named else f"{self.input}: {describe(error)}"
        self.seconds += time.perf_counter() - started


def _outcome(job: Job | DeadEnd) -> Outcome:
    if isinstance(job, DeadEnd):
        return Outcome(job.source, None, job.status, error=job.reason)
    return Outcome(job.route.source, job.route.output, "skipped" if job.skip else "done")


def mean_change(before: np.ndarray, after: np.ndarray) -> float:
    return cv2.norm(before, after, cv2.NORM_L1) / before.size * 255 / peak_of(before.dtype)


class _Photo:
    picture: Picture

    def __init__(self, job: Job) -> None:
        self.job, self.outcome = job, _outcome(job)
        self.outcome.attempt(self._read)

    def _read(self) -> None:
        source = self.job.route.source
        self.data = sys.stdin.buffer.read() if source == STREAM else source.read_bytes()
        self.picture = decode_picture(self.data, "standard input" if source == STREAM else source)
        self.before = self.picture.rgb()

    def restore(self, restorer: Restorer) -> None:
        def run() -> None:
            self.after = restorer(self.before)

        self.outcome.attempt(run)

    def write(self, restorer: Restorer) -> Outcome:
        self.outcome.attempt(self._write, self.job.skip_existing)
        if compare := self.job.compare:
            self.outcome.attempt(lambda: pictures.write_comparison(compare, self.before, self.after))
        if explain := self.job.explain:
            self.outcome.attempt(lambda: pictures.write_explanation(explain, restorer, self.before))
        return self.outcome

    def _write(self) -> None:
        route, quality = self.job.route, self.job.quality
        output, format_name = route.output, route.format or self.picture.format
        self.outcome.changed = mean_change(self.before, self.after)
        data = self.data  # an unchanged photo is copied, not compressed a second time
        if self.outcome.changed or quality or format_name != self.picture.format:
            try:
                data, self.outcome.notes = encode(self.picture.with_rgb(self.after), format_name, quality)
            except Exception as error:
                raise WeatherfixError(f"{output}: cannot be written as {format_name}: {describe(error)}") from error
        if self.job.output:
            write_bytes(self.job.output, data)
        else:
            with writing_stdout() as stdout:
                stdout.buffer.write(data)


def _restore_photos(restorer: Restorer, jobs: list[Job | DeadEnd]) -> Iterator[Outcome]:
    with lanes(restorer.device, sum(isinstance(job, Job) and not job.skip for job in jobs)) as lane_count:
        lane = threading.Semaphore(lane_count)

        def restore(job: Job | DeadEnd) -> Outcome:
            if isinstance(job, DeadEnd):
                return _outcome(job)
            photo = _Photo(job)
            with lane:
                photo.restore(restorer)
            return photo.write(restorer)

        coders = 1 if restorer.device.type == "cpu" else 5  # a GPU outruns a single decoder
        yield from map_ahead(restore, jobs, lane_count + coders)


def _restore_video(restorer: Restorer, job: Job, outcome: Outcome, advance: Callable[[float], None]) -> None:
    # PyAV is imported only for videos, so that a photo starts sooner.
    from derain_cli.media.video_reader import Frame, VideoReader
    from derain_cli.media.video_writer import write_video

    assert job.output, "a video cannot go to stdout"
    reader = VideoReader(outcome.input)
    batch_size = max(1, restorer.runner.batch_pixels // (reader.first_frame.width * reader.first_frame.height))
    with write_video(job.output, reader, job.quality) as writer, lanes(restorer.device, len(reader.span)) as lane_count:

        def restore(frames: list[Frame]) -> list[tuple]:
            before = [frame.rgb(reader.deep) for frame in frames]
            return list(zip(frames, before, restorer.frames(before), strict=True))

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
    restorer: Restorer, jobs: Sequence[Job | DeadEnd], advance: Callable[[float], None] = lambda share: None
) -> Generator[Outcome, None, None]:
    """Yield each job's outcome, in order. `advance` follows a video."""
    if any(isinstance(job, Job) and job.explain for job in jobs):
        pictures.explainable(restorer)
    for video, group in groupby(jobs, lambda job: job if isinstance(job, Job) and job.route.is_video else None):
        if isinstance(video, Job):
            outcome = _outcome(video)
            outcome.attempt(partial(_restore_video, restorer, video, outcome, advance), video.skip_existing)
            yield outcome
        else:
            yield from _restore_photos(restorer, list(group))
