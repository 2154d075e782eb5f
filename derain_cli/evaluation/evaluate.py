"""Scoring models and finished results on a data set, beside its unprocessed input."""

from collections.abc import Callable, Sequence
from pathlib import Path

from derain_cli.errors import UsageError
from derain_cli.evaluation.clip_set import ClipSet
from derain_cli.evaluation.photo_set import PhotoSet
from derain_cli.evaluation.results import INPUT, Evaluation
from derain_cli.evaluation.scoring import Protocol, Scorer
from derain_cli.media.clip_listing import holds_clips
from derain_cli.media.guard import Guard, refuse_existing
from derain_cli.media.pairs import find_sides
from derain_cli.models.registry import DEFAULT_MODELS, DEFAULT_VIDEO_MODEL
from derain_cli.options import Kind, Precision, SideBySide
from derain_cli.restore.choice import model_files
from derain_cli.restore.restorer import Restorer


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
    sequence: bool = False,
    csv: Path | None = None,
    report: Path | None = None,
    overwrite: bool = False,
) -> Evaluation:
    """Every model must be one for `kind`, which alone selects what `restore` would use.

    `csv` and `report` are checked before any work, for `write_reports`.
    """
    finished = {str(path) if path.is_file() else f"{path}/": path for path in restored}
    if len({INPUT, *models, *finished}) < 1 + len(models) + len(restored):
        raise UsageError("each --model and --restored may be given once")
    for option, value in (("--device", device), ("--precision", precision)):
        if value != "auto" and not (models or kind):
            raise UsageError(f"{option} is for running a model; drop it, or give --model or --kind")
    of_clips = sequence or holds_clips(find_sides(data, targets)[0])
    if of_clips and side_by_side:
        raise UsageError(f"{data}: a clip's target must be a clip of its own; drop --side-by-side")
    items = ClipSet(data, targets, finished, sequence) if of_clips else PhotoSet(data, targets, finished, side_by_side)
    scorer = Scorer(protocol or Protocol(), items.has_targets, of_clips)
    named: dict[str, str | None] = {model: model for model in models}
    if kind and not models:
        named = {DEFAULT_VIDEO_MODEL if of_clips else DEFAULT_MODELS[kind]: None}
    guard = Guard([*items.files, *restored, *scorer.files, *model_files(*named)], overwrite)
    rows_file = guard.file(csv, option="--csv") if csv else None
    page_file = guard.file(report, option="--report") if report else None
    refuse_existing(filter(None, (rows_file, page_file)))
    restorers = {method: Restorer(kind, model, device, precision=precision) for method, model in named.items()}
    for restorer in restorers.values():
        restorer.treatment.lineup.load_now(of_clips)
    described = [scorer.description]
    if of_clips and restorers:
        described.append("s/MP includes reading and scoring")
    if of_clips and kind and DEFAULT_VIDEO_MODEL in restorers:
        described.append(f"{DEFAULT_VIDEO_MODEL} leaves frames without neighbours to {DEFAULT_MODELS[kind]}")
    title = f"{data}: {items.description}"
    evaluation = Evaluation(
        title, "; ".join(described), scorer.metrics, items.has_targets, csv=rows_file, report=page_file
    )
    items.score(evaluation, scorer, restorers, progress)
    return evaluation
