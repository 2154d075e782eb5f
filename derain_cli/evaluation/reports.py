"""An evaluation as a CSV file or a self-contained web page."""

import csv
import io

from derain_cli.evaluation.results import Case, Evaluation, Row, mean_of
from derain_cli.media.atomic import write_bytes
from derain_cli.media.guard import Output
from derain_cli.review import page

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_reports(evaluation: Evaluation) -> None:
    """Those that `evaluate` was asked for."""
    if evaluation.csv:
        _write_csv(evaluation.csv, evaluation)
    if evaluation.report:
        _write_html(evaluation.report, evaluation)


def _write_csv(output: Output, evaluation: Evaluation) -> None:
    records = [row.record() for row in evaluation.rows]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(records[0])
    for record in records:  # the apostrophe stops a spreadsheet from running a file name as a formula
        writer.writerow(f"'{v}" if isinstance(v, str) and v.startswith(FORMULA_STARTS) else v for v in record.values())
    write_bytes(output, text.getvalue().encode(errors="replace"))


def _write_html(output: Output, evaluation: Evaluation) -> None:
    parts = [page.paragraph(evaluation.protocol), page.table(evaluation.table())]
    if evaluation.cases:
        heading = "Worst cases first" if evaluation.has_targets else "Most changed first"
        cards = [page.card(_caption(case, evaluation), _scores(case.row), (), case.views) for case in evaluation.cases]
        parts += [page.paragraph(page.LEGEND), page.sections({heading: cards})]
    write_bytes(output, page.document(evaluation.title, parts))


def _caption(case: Case, evaluation: Evaluation) -> str:
    shown = case.row.image if case.frame is None else f"{case.row.image}, frame {case.frame}"
    if evaluation.has_targets:
        return (
            f"{shown}, {case.row.method}: psnr {'worse' if case.concern > 0 else 'better'} by {abs(case.concern):.2f}"
        )
    return f"{shown}, {case.row.method}: mean change {case.concern:.2f} levels of 255"


def _scores(row: Row) -> str:
    scores = " · ".join(f"{metric} {mean_of(metric, [score])}" for metric, score in row.scores.items())
    return scores if row.frames is None else f"Whole clip: {scores}"
