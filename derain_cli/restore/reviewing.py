"""Putting the outcomes of a run on its `--report` page."""

from collections.abc import Generator
from contextlib import closing

import numpy as np

from derain_cli.restore.outcome import Outcome
from derain_cli.review.report import Entry, Report, Views


class Review:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._shown: dict[int, tuple[Views, int | None]] = {}  # by the identity of an outcome that is under way

    def show(self, outcome: Outcome, before: np.ndarray, after: np.ndarray, frame: int | None = None) -> None:
        """Keep small pictures of a file. Any thread may call."""
        self._shown[id(outcome)] = self._report.keep(before, after if outcome.changed else None), frame

    def listed(self, outcomes: Generator[Outcome, None, None]) -> Generator[Outcome, None, None]:
        """The same outcomes. The page appears after the last."""
        with self._report.writing(), closing(outcomes):
            for outcome in outcomes:
                views, frame = self._shown.pop(id(outcome), (None, None))
                facts = outcome.kind, outcome.confidence, outcome.status, outcome.changed, outcome.notes, outcome.error
                self._report.enter(Entry(str(outcome.input), *facts, frame), views)
                yield outcome
