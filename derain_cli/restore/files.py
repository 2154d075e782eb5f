"""Restoring files. Decoding and encoding run on threads while the network works."""

from collections.abc import Generator
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING

from derain_cli.restore.jobs import Job, Plan
from derain_cli.restore.outcome import Outcome, outcome_of
from derain_cli.restore.pace import Advance, Pace
from derain_cli.restore.photos import restore_photos
from derain_cli.restore.restorer import Restorer

if TYPE_CHECKING:
    from derain_cli.restore.reviewing import Review


def run_jobs(
    restorer: Restorer, plan: Plan, advance: Advance = lambda share, rate: None
) -> Generator[Outcome, None, None]:
    """Yield each job's outcome, in order. `advance` follows the frames of a video or a sequence."""
    if not plan.report:
        return _outcomes(restorer, plan, advance, None)
    from derain_cli.restore.reviewing import Review

    review = Review(plan.report)
    return review.listed(_outcomes(restorer, plan, advance, review))


def _outcomes(
    restorer: Restorer, plan: Plan, advance: Advance, review: "Review | None"
) -> Generator[Outcome, None, None]:
    jobs, treatment = plan.jobs, restorer.treatment
    explainer = None
    if any(isinstance(job, Job) and job.explain for job in jobs):
        from derain_cli.restore.explanation import Explainer  # which needs torch

        explainer = Explainer(restorer)
    # What only clips need, PyAV above all, is imported only for them, so that a photo starts sooner.
    for clip, group in groupby(jobs, lambda job: job.route.clip if isinstance(job, Job) else None):
        if clip is None:
            yield from restore_photos(treatment, group, explainer, review)
            continue
        parts = [job for job in group if isinstance(job, Job)]
        if parts[0].route.is_video:
            from derain_cli.restore.videos import restore_video

            outcome = outcome_of(parts[0])
            restore = partial(restore_video, treatment, parts[0], outcome, Pace(advance), review)
            outcome.attempt(restore, parts[0].skip_existing)
            yield outcome
        else:
            from derain_cli.restore.sequences import restore_sequence

            yield from restore_sequence(treatment, parts, Pace(advance), review)
