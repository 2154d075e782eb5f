"""Restoring files. Decoding and encoding run on threads while the network works."""

import sys
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby, tee
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import cv2
import numpy as np

from derain_cli.errors import WeatherfixError, describe
from derain_cli.media.atomic import write_bytes
from derain_cli.media.encoding import encode
from derain_cli.media.guard import AlreadyExists
from derain_cli.media.images import decode_picture, write_rgb
from derain_cli.media.picture import Picture
from derain_cli.media.pixels import grid, peak_of, shrink_to, to_uint8
from derain_cli.media.streams import writing_stdout
from derain_cli.parallel import map_ahead
from derain_cli.restore.jobs import Job
from derain_cli.restore.naming import STREAM, DeadEnd
from derain_cli.restore.pipeline import pictures_at_once
from derain_cli.restore.restorer import Restorer

if TYPE_CHECKING:
    from derain_cli.restore.explanation import Explainer

COMPARE_SIDE = 2048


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


def side_by_side(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    return grid([to_uint8(shrink_to(rgb, COMPARE_SIDE)) for rgb in (before, after)], 2)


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

    def restore(self, restorer: Restorer, explainer: "Explainer | None") -> Outcome:
        def run() -> None:
            self.after = restorer(self.before)

        self.outcome.attempt(run)
        self.outcome.attempt(self._write, self.job.skip_existing)
        if compare := self.job.compare:
            self.outcome.attempt(lambda: write_rgb(compare, side_by_side(self.before, self.after)))
        if explainer and (folder := self.job.explain):
            self.outcome.attempt(lambda: explainer.write(folder, self.before, self.after))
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


def _restore_photos(restorer: Restorer, jobs: list[Job | DeadEnd], explainer: "Explainer | None") -> Iterator[Outcome]:
    def restore(job: Job | DeadEnd) -> Outcome:
        return _outcome(job) if isinstance(job, DeadEnd) else _Photo(job).restore(restorer, explainer)

    return map_ahead(restore, jobs, pictures_at_once())


def _restore_video(restorer: Restorer, job: Job, outcome: Outcome, advance: Callable[[float], None]) -> None:
    # PyAV is imported only for videos, so that a photo starts sooner.
    from derain_cli.media.video_reader import VideoReader
    from derain_cli.media.video_writer import write_video

    assert job.output, "a video cannot go to stdout"
    reader = VideoReader(outcome.input)
    with write_video(job.output, reader, job.quality) as writer:
        decoded, waiting = tee((frame, frame.rgb(reader.deep)) for frame in reader.frames())

        def write(item: tuple) -> float:
            (frame, before), after = item
            writer.write(frame, before, after)
            return mean_change(before, after)

        restored = zip(waiting, restorer.stream(rgb for _, rgb in decoded), strict=True)
        total, count = 0.0, 0
        for count, change in enumerate(map_ahead(write, restored, workers=1), 1):
            total += change
            advance(count / len(reader.span))
    outcome.changed, outcome.notes = total / max(count, 1), writer.notes


def run_jobs(
    restorer: Restorer, jobs: Sequence[Job | DeadEnd], advance: Callable[[float], None] = lambda share: None
) -> Generator[Outcome, None, None]:
    """Yield each job's outcome, in order. `advance` follows a video."""
    explainer = None
    if any(isinstance(job, Job) and job.explain for job in jobs):
        from derain_cli.restore.explanation import Explainer  # which needs torch

        explainer = Explainer(restorer)
    for video, group in groupby(jobs, lambda job: job if isinstance(job, Job) and job.route.is_video else None):
        if isinstance(video, Job):
            outcome = _outcome(video)
            outcome.attempt(partial(_restore_video, restorer, video, outcome, advance), video.skip_existing)
            yield outcome
        else:
            yield from _restore_photos(restorer, list(group), explainer)
