"""Restoring a folder's photos as the frames of one clip."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import TYPE_CHECKING

from derain_cli.media.guard import Output
from derain_cli.parallel import map_ahead
from derain_cli.restore.in_time import Judged
from derain_cli.restore.jobs import Job
from derain_cli.restore.outcome import Outcome, outcome_of
from derain_cli.restore.pace import Pace
from derain_cli.restore.photos import Photo
from derain_cli.restore.treatment import Treatment

if TYPE_CHECKING:
    from derain_cli.restore.reviewing import Review


def _read(photo: Photo) -> Photo:
    if photo.job.skip:  # it is only a neighbour, which the others can do without
        with suppress(Exception):
            photo.read()
    photo.outcome.attempt(photo.read)
    return photo


def _restored(treatment: Treatment, jobs: list[Job], review: "Review | None") -> Iterator[Photo]:
    """Every photo in order, with an `after` where it could be restored."""
    photos, waiting = map_ahead(_read, (Photo(job, treatment, review) for job in jobs)), deque[Photo]()

    def readable() -> Iterator[Photo]:
        for photo in photos:
            waiting.append(photo)
            if hasattr(photo, "before"):
                yield photo

    def frames() -> Iterator[Judged]:
        for photo, verdict in treatment.judged(readable(), lambda photo: photo.before):
            photo.take(verdict)
            yield photo.before, verdict

    try:
        started = time.perf_counter()
        for after in (rgb for rgb, _ in frames()) if jobs[0].dry_run else treatment.clip(frames()):
            while not hasattr(waiting[0], "before"):
                yield waiting.popleft()
            photo = waiting.popleft()
            photo.after = after
            photo.outcome.seconds += time.perf_counter() - started
            yield photo
            started = time.perf_counter()
        yield from waiting
    except Exception as error:  # such as running out of memory, which ends this clip but not the run
        for photo in chain(waiting, photos):
            if photo.outcome.status == "done":
                photo.outcome.fail(error)
            yield photo


def _write(photo: Photo) -> Photo:
    if not photo.job.dry_run:
        photo.outcome.attempt(photo.write, photo.job.skip_existing)
    return photo


def _written(photos: Iterator[Photo], pace: Pace) -> Iterator[Photo]:
    for photo in map_ahead(_write, photos):
        pace.count_frame(0)  # each photo is a file of its own
        yield photo


def _compared(photos: Iterator[Photo], target: Output) -> Iterator[Outcome]:
    """The photos' outcomes. If the comparison fails, they go on, and it gets an outcome of its own."""
    from derain_cli.restore.comparison import write_comparison  # which needs PyAV

    try:
        with write_comparison(target) as comparison:
            for photo in photos:
                yield photo.outcome
                if hasattr(photo, "after"):
                    comparison.write(photo.before, photo.after)
    except Exception as error:
        yield from (photo.outcome for photo in photos)
        failure = Outcome(target.path, None)
        failure.fail(error)
        yield failure


def restore_sequence(treatment: Treatment, jobs: list[Job], pace: Pace, review: "Review | None") -> Iterator[Outcome]:
    """Skipped photos go through the model too, so that the others come out as they would have in one run."""
    needed = max((count for count, job in enumerate(jobs, 1) if not job.skip), default=0)
    photos = _restored(treatment, jobs, review)
    if needed and jobs[0].compare:
        yield from _compared(_written(photos, pace), jobs[0].compare)
    else:
        yield from (photo.outcome for photo in _written(islice(photos, needed), pace))
        yield from map(outcome_of, jobs[needed:])
