"""An evaluation as a CSV file or a self-contained web page."""

import base64
import csv
import io
from html import escape

import numpy as np

from derain_cli.evaluation.results import Case, Evaluation
from derain_cli.media.atomic import write_bytes
from derain_cli.media.encoding import encode
from derain_cli.media.guard import Output
from derain_cli.media.picture import Picture

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 66rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.4rem } h1, figcaption, td { overflow-wrap: anywhere }
table { border-collapse: collapse } th, td { padding: .3rem .9rem; border-bottom: 1px solid #ccc; text-align: right }
th:first-child, td:first-child { text-align: left }
figure { margin: 2rem 0 } .pair { position: relative; width: fit-content; --at: 50% }
.pair img { display: block; max-width: 100% }
.pair .after { position: absolute; inset: 0; clip-path: inset(0 0 0 var(--at)) }
.pair input { position: absolute; inset: 0; width: 100%; height: 100%; margin: 0; opacity: 0; cursor: ew-resize }
.pair::after { content: ""; position: absolute; inset: 0 auto 0 var(--at); border-left: 2px solid #fd0;
  pointer-events: none }
.pair:focus-within { outline: 2px solid #06c }
"""
SCRIPT = """addEventListener("input", e => e.target.parentNode.style.setProperty("--at", e.target.value + "%"))"""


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


def _embedded(rgb: np.ndarray) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(encode(Picture(rgb), "JPEG", 90)[0]).decode()


def _figure(case: Case, metric: str) -> str:
    shown = case.row.image if case.frame is None else f"{case.row.image}, frame {case.frame}"
    caption = f"{shown}, {case.row.method}: {metric} {'better' if case.gain >= 0 else 'worse'}"
    return f"""<figure><figcaption>{escape(caption)} by {abs(case.gain):.2f}</figcaption><div class="pair">
<img src="{_embedded(case.before)}" alt="Before"><img class="after" src="{_embedded(case.after)}" alt="After">
<input type="range" step="any" autocomplete="off" aria-label="Divider between before and after"></div></figure>"""


def _write_html(output: Output, evaluation: Evaluation) -> None:
    header, *lines = evaluation.table()
    rows = [[f"<th>{escape(cell)}</th>" for cell in header]]
    rows += [[f"<td>{escape(cell)}</td>" for cell in line] for line in lines]
    figures = "".join(_figure(case, evaluation.metrics[0]) for case in evaluation.worst)
    hint = "<h2>Worst cases first</h2><p>The input is on the left and the result on the right. Drag to compare.</p>"
    page = f"""<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(evaluation.title)}</title><style>{STYLE}</style><script>{SCRIPT}</script>
<h1>{escape(evaluation.title)}</h1><p>{escape(evaluation.protocol)}</p>
<table>{"".join(f"<tr>{''.join(row)}</tr>" for row in rows)}</table>
{hint if figures else ""}{figures}</html>"""
    write_bytes(output, page.encode(errors="replace"))
