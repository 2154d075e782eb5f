"""Restoring photos, each on its own."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from derain_cli.errors import WeatherfixError, describe
from derain_cli.media.atomic import write_bytes
from derain_cli.media.encoding import encode
from derain_cli.media.files import IMAGE_FORMATS
from derain_cli.media.images import decode_picture, write_rgb
from derain_cli.media.picture import Picture
from derain_cli.media.pixels import grid, shrink_to, to_uint8
from derain_cli.media.streams import writing_stdout
from derain_cli.parallel import map_ahead
from derain_cli.restore.detection import Verdict
from derain_cli.restore.jobs import Job
from derain_cli.restore.naming import DeadEnd
from derain_cli.restore.outcome import Outcome, mean_change, outcome_of
from derain_cli.restore.pipeline import pictures_at_once
from derain_cli.restore.treatment import Treatment

if TYPE_CHECKING:
    from derain_cli.restore.explanation import Explainer
    from derain_cli.restore.reviewing import Review

COMPARE_SIDE = 2048


def side_by_side(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    return grid([to_uint8(shrink_to(rgb, COMPARE_SIDE)) for rgb in (before, after)], 2)


def encode_as(name: object, picture: Picture, format_name: str, quality: int | None) -> tuple[bytes, list[str]]:
    try:
        return encode(picture, format_name, quality)
    except Exception as error:
        raise WeatherfixError(f"{name}: cannot be written as {format_name}: {describe(error)}") from error


class Photo:
    before: np.ndarray
    after: np.ndarray

    def __init__(self, job: Job, treatment: Treatment, review: "Review | None") -> None:
        self.job, self.treatment, self.review, self.outcome = job, treatment, review, outcome_of(job)
        self.verdict: Verdict | None = None

    def read(self) -> None:
        source, stdin = self.job.route.source, self.job.route.stdin
        self.data = stdin.read_all() if stdin else source.read_bytes()
        self.picture = decode_picture(self.data, "standard input" if stdin else source)
        rgb = self.picture.rgb()
        self.treatment.wanted(rgb)  # a mask that does not fit fails this photo alone
        self.before = rgb

    def take(self, verdict: Verdict | None) -> None:
        self.verdict = verdict
        if self.outcome.status == "done":
            self.outcome.record(verdict, self.treatment.lineup.kind)

    def restore(self, explainer: "Explainer | None") -> Outcome:
        def run() -> None:
            (self.after,) = self.treatment.pictures([(self.before, self.verdict)])

        self.outcome.attempt(self.read)
        self.outcome.attempt(lambda: self.take(self.treatment.verdict_on(self.before)))
        if self.job.dry_run:
            return self.outcome
        self.outcome.attempt(run)
        self.outcome.attempt(self.write, self.job.skip_existing)
        if compare := self.job.compare:
            self.outcome.attempt(lambda: write_rgb(compare, side_by_side(self.before, self.after)))
        if explainer and (folder := self.job.explain):
            self.outcome.attempt(lambda: explainer.write(folder, self.before, self.after))
        return self.outcome

    def write(self) -> None:
        route, quality = self.job.route, self.job.quality
        format_name = self._output_format()
        self.outcome.changed = mean_change(self.before, self.after)
        data = self.data  # an unchanged photo is copied, not compressed a second time
        if self.outcome.changed or quality or format_name != self.picture.format:
            data, self.outcome.notes = encode_as(route.output, self.picture.with_rgb(self.after), format_name, quality)
        if self.job.output:
            write_bytes(self.job.output, data)
        else:
            with writing_stdout() as stdout:
                stdout.buffer.write(data)
        if self.review:
            self.review.show(self.outcome, self.before, self.after)

    def _output_format(self) -> str:
        route = self.job.route
        is_asked_for = self.job.names_format or route.format != IMAGE_FORMATS.get(route.source.suffix.lower())
        if self.treatment.leaves_alone(self.verdict) and not (is_asked_for or self.job.quality):
            return self.picture.format  # even if its extension is wrong
        return route.format or self.picture.format


def restore_photos(
    treatment: Treatment, jobs: Iterable[Job | DeadEnd], explainer: "Explainer | None", review: "Review | None"
) -> Iterator[Outcome]:
    def restore(job: Job | DeadEnd) -> Outcome:
        return outcome_of(job) if isinstance(job, DeadEnd) else Photo(job, treatment, review).restore(explainer)

    listed = list(jobs)
    to_run = sum(isinstance(job, Job) and not job.skip for job in listed)  # one new photo among old ones has every core
    return map_ahead(restore, listed, max(1, min(to_run, pictures_at_once())))
