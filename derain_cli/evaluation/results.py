"""What an evaluation found: a row for each photo or clip and method, and the results most worth a look."""

from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from derain_cli.evaluation.scoring import Scores
from derain_cli.media.guard import Output
from derain_cli.review.views import Comparison, compare, embed

INPUT = "input"
CASES_SHOWN = 30


@dataclass(frozen=True)
class Row:
    image: str
    method: str
    scores: Scores
    megapixels: float
    seconds: float | None = None
    frames: int | None = None  # of a clip

    def record(self) -> dict[str, str | float | None]:
        length = {} if self.frames is None else {"frames": self.frames}
        return {"image": self.image, "method": self.method, **length, **self.scores, "seconds": self.seconds}


@dataclass(frozen=True)
class Case:
    row: Row
    concern: float  # see `Scorer.concern`
    views: Comparison
    frame: int | None = None  # of a clip


@dataclass
class Evaluation:
    title: str
    protocol: str
    metrics: list[str]
    has_targets: bool
    rows: list[Row] = field(default_factory=list)
    cases: list[Case] = field(default_factory=list)  # for the report, of most concern first
    csv: Output | None = None  # where `write_reports` puts it
    report: Output | None = None

    def add_case(
        self, row: Row, concern: float, before: np.ndarray, after: np.ndarray, frame: int | None = None
    ) -> None:
        if self.report and (len(self.cases) < CASES_SHOWN or concern > self.cases[-1].concern):
            case = Case(row, concern, compare(before, after, embed), frame)
            self.cases = sorted([*self.cases, case], key=lambda case: -case.concern)[:CASES_SHOWN]

    def table(self) -> list[list[str]]:
        """A header, then a line for each method."""
        lines = [["method", *self.metrics, "s/MP"]]
        for method in dict.fromkeys(row.method for row in self.rows):
            rows = [row for row in self.rows if row.method == method]
            seconds = sum(row.seconds or 0 for row in rows) / sum(row.megapixels for row in rows)
            means = [mean_of(name, [row.scores[name] for row in rows]) for name in self.metrics]
            lines.append([method, *means, f"{seconds:.3f}" if seconds else "-"])
        return lines


def mean_of(metric: str, scores: list[float | None]) -> str:
    digits = 4 if metric == "ssim" else 2
    known = [score for score in scores if score is not None]
    if not known:
        return "-"
    return f"{fmean(known):.{digits}f}" + (f" (of {len(known)})" if len(known) < len(scores) else "")
