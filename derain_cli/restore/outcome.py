"""What became of one file."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from derain_cli.errors import WeatherfixError, describe
from derain_cli.media.guard import AlreadyExists
from derain_cli.media.pixels import peak_of
from derain_cli.options import Found
from derain_cli.restore.detection import Verdict
from derain_cli.restore.jobs import Job
from derain_cli.restore.naming import DeadEnd
from derain_cli.restore.shot_verdicts import Findings


@dataclass
class Outcome:
    input: Path
    output: Path | None
    status: Literal["done", "skipped", "unsupported", "failed"] = "done"
    seconds: float = 0.0  # spent on this file; files overlap, so these add up to more than the run
    changed: float | None = None  # mean absolute change, in levels of 255
    error: str | None = None
    notes: list[str] = field(default_factory=list)  # what could not be kept
    kind: Found | None = None  # the weather that was found, or named
    confidence: float | None = None  # in 0..1, where it was found

    def attempt(self, step: Callable[[], None], skip_existing: bool = False) -> None:
        """Run a step of this file, unless it is already settled. One bad file must not stop the rest."""
        if self.status != "done":
            return
        started = time.perf_counter()
        try:
            step()
        except Exception as error:
            self.fail(error, skip_existing)
        self.seconds += time.perf_counter() - started

    def record(self, found: Verdict | Findings | None, named: Found | None) -> None:
        self.kind = named or (found.kind if found else None)
        self.confidence = round(found.confidence, 4) if found and found.confidence is not None else None

    def fail(self, error: Exception, skip_existing: bool = False) -> None:
        self.changed = None
        if skip_existing and isinstance(error, AlreadyExists):  # another run got there first
            self.status = "skipped"
        else:
            named = isinstance(error, WeatherfixError) or getattr(error, "filename", None)
            self.status, self.error = "failed", describe(error) if named else f"{self.input}: {describe(error)}"


def outcome_of(job: Job | DeadEnd) -> Outcome:
    if isinstance(job, DeadEnd):
        return Outcome(job.source, None, job.status, error=job.reason)
    if job.skip:
        return Outcome(job.route.source, job.taken[0].path, "skipped")
    return Outcome(job.route.source, job.route.output)


def mean_change(before: np.ndarray, after: np.ndarray) -> float:
    if after is before:
        return 0.0
    return cv2.norm(before, after, cv2.NORM_L1) / before.size * 255 / peak_of(before.dtype)
