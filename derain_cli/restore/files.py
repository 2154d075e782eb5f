"""Restoring files. Decoding and encoding run on threads while the network works."""

from collections.abc import Generator, Sequence
from functools import partial
from itertools import groupby

from derain_cli.restore.jobs import Job
from derain_cli.restore.naming import DeadEnd
from derain_cli.restore.outcome import Outcome, outcome_of
from derain_cli.restore.pace import Advance, Pace
from derain_cli.restore.photos import restore_photos
from derain_cli.restore.restorer import Restorer


def run_jobs(
    restorer: Restorer, jobs: Sequence[Job | DeadEnd], advance: Advance = lambda share, rate: None
) -> Generator[Outcome, None, None]:
    """Yield each job's outcome, in order. `advance` follows the frames of a video or a sequence."""
    explainer = None
    if any(isinstance(job, Job) and job.explain for job in jobs):
        from derain_cli.restore.explanation import Explainer  # which needs torch

        explainer = Explainer(restorer)
    # What only clips need, PyAV above all, is imported only for them, so that a photo starts sooner.
    for clip, group in groupby(jobs, lambda job: job.route.clip if isinstance(job, Job) else None):
        if clip is None:
            yield from restore_photos(restorer, group, explainer)
            continue
        parts = [job for job in group if isinstance(job, Job)]
        if parts[0].route.is_video:
            from derain_cli.restore.videos import restore_video

            outcome = outcome_of(parts[0])
            outcome.attempt(partial(restore_video, restorer, parts[0], outcome, Pace(advance)), parts[0].skip_existing)
            yield outcome
        else:
            from derain_cli.restore.sequences import restore_sequence

            yield from restore_sequence(restorer, parts, Pace(advance))
