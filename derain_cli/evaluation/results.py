"""What an evaluation found: a row for each photo or clip and method, and the results that gained least."""

from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from derain_cli.evaluation.scoring import Scores
from derain_cli.media.guard import Output
from derain_cli.media.pixels import shrink_to

INPUT = "input"
WORST_KEPT = 30
CASE_SIDE = 1024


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
    gain: float
    before: np.ndarray
    after: np.ndarray
    frame: int | None = None  # of a clip


@dataclass
class Evaluation:
    title: str
    protocol: str
    metrics: list[str]
    rows: list[Row] = field(default_factory=list)
    worst: list[Case] = field(default_factory=list)  # least gain first
    csv: Output | None = None  # where `write_reports` puts it
    report: Output | None = None

    def add_case(self, row: Row, gain: float, before: np.ndarray, after: np.ndarray, frame: int | None = None) -> None:
        case = Case(row, gain, shrink_to(before, CASE_SIDE), shrink_to(after, CASE_SIDE), frame)
        self.worst = sorted([*self.worst, case], key=lambda case: case.gain)[:WORST_KEPT]

    def table(self) -> list[list[str]]:
        """A header, then a line for each method."""
        lines = [["method", *self.metrics, "s/MP"]]
        for method in dict.fromkeys(row.method for row in self.rows):
            rows = [row for row in self.rows if row.method == method]
            seconds = sum(row.seconds or 0 for row in rows) / sum(row.megapixels for row in rows)
            means = [_mean([row.scores[name] for row in rows], 4 if name == "ssim" else 2) for name in self.metrics]
            lines.append([method, *means, f"{seconds:.3f}" if seconds else "-"])
        return lines


def _mean(scores: list[float | None], digits: int) -> str:
    known = [score for score in scores if score is not None]
    if not known:
        return "-"
    return f"{fmean(known):.{digits}f}" + (f" (of {len(known)})" if len(known) < len(scores) else "")
