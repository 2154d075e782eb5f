"""Scoring models and finished results on a data set, beside its unprocessed input."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

import numpy as np

from derain_cli.errors import UsageError
from derain_cli.evaluation.scoring import Protocol, Scorer, Scores
from derain_cli.media.guard import Guard, Output, refuse_existing
from derain_cli.media.images import read_rgb
from derain_cli.media.listing import list_photos
from derain_cli.media.pairs import Pair, detect_pairs, files_of, match_by_name, read_same_size
from derain_cli.media.pixels import shrink_to
from derain_cli.models.registry import weights_file
from derain_cli.options import Kind, Precision, SideBySide
from derain_cli.parallel import map_ahead
from derain_cli.restore.restorer import Restorer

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

    def record(self) -> dict[str, str | float | None]:
        return {"image": self.image, "method": self.method, **self.scores, "seconds": self.seconds}


@dataclass(frozen=True)
class Case:
    row: Row
    gain: float
    before: np.ndarray
    after: np.ndarray


@dataclass
class Evaluation:
    title: str
    protocol: str
    metrics: list[str]
    rows: list[Row] = field(default_factory=list)
    worst: list[Case] = field(default_factory=list)  # least gain first
    csv: Output | None = None  # where `write_reports` puts it
    report: Output | None = None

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


def evaluate(
    data: Path,
    models: Sequence[str] = (),
    restored: Sequence[Path] = (),
    targets: Path | None = None,
    side_by_side: SideBySide | None = None,
    protocol: Protocol | None = None,
    device: str = "auto",
    precision: Precision = "auto",
    progress: Callable[[int, int], None] = lambda done, total: None,
    *,
    kind: Kind | None = None,
    csv: Path | None = None,
    report: Path | None = None,
    overwrite: bool = False,
) -> Evaluation:
    """Every model must be one for `kind`. `csv` and `report` are checked before any work, for `write_reports`."""
    names = [INPUT, *models, *(f"{folder}/" for folder in restored)]
    if len(set(names)) < len(names):
        raise UsageError("each --model and --restored may be given once")
    pairs = detect_pairs(data, targets, side_by_side)
    if side_by_side and not pairs[0].side_by_side:
        raise UsageError(f"{data}: its targets are files of their own; drop --side-by-side")
    inputs = [pair.input for pair in pairs] or list_photos(data)
    scorer = Scorer(protocol or Protocol(), has_targets=bool(pairs))
    finished = {f"{folder}/": match_by_name(inputs, list_photos(folder), "restored file") for folder in restored}
    results = [*restored, *(path for paths in finished.values() for path in paths)]
    guard = Guard([*files_of(data, pairs), *inputs, *results, *scorer.files, *map(weights_file, models)], overwrite)
    rows_file = guard.file(csv, option="--csv") if csv else None
    page_file = guard.file(report, option="--report") if report else None
    refuse_existing(filter(None, (rows_file, page_file)))
    restorers = {model: Restorer(kind, model, device, precision=precision) for model in models}
    counted = f"{len(inputs)} pairs" if pairs else f"{len(inputs)} photos without targets"
    evaluation = Evaluation(f"{data}: {counted}", scorer.description, scorer.metrics, csv=rows_file, report=page_file)

    def read(item: Pair | Path) -> tuple[np.ndarray, np.ndarray | None]:
        return item.read() if isinstance(item, Pair) else (read_rgb(item), None)

    items: Sequence[Pair | Path] = pairs or inputs
    for index, (picture, target) in enumerate(map_ahead(read, items, workers=1)):
        name, megapixels = inputs[index].name, picture.size / 3e6
        unprocessed = scorer(picture, target)
        evaluation.rows.append(Row(name, INPUT, unprocessed, megapixels))
        for method in names[1:]:
            if method in restorers:
                started = time.perf_counter()
                output = restorers[method](picture)
                seconds = time.perf_counter() - started
            else:
                output, seconds = read_same_size(finished[method][index], picture, inputs[index]), None
            row = Row(name, method, scorer(output, target), megapixels, seconds)
            evaluation.rows.append(row)
            shown = (shrink_to(rgb, CASE_SIDE) for rgb in (picture, output))
            cases = [*evaluation.worst, Case(row, scorer.gain(unprocessed, row.scores), *shown)]
            evaluation.worst = sorted(cases, key=lambda case: case.gain)[:WORST_KEPT]
        progress(index + 1, len(inputs))
    return evaluation
