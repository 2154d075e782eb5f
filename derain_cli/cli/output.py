"""Printing. Messages and progress go to stderr, results to stdout."""

import json
import logging
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

from derain_cli.media.streams import writing_stdout

# Control characters could drive the terminal, and surrogates stand for a name's undecodable bytes.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def plain(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def print_message(text: str) -> None:
    with suppress(OSError):  # with the terminal gone, the work and its exit status still count
        sys.stderr.write(plain(text) + "\n")


def print_error(text: str) -> None:
    print_message(f"error: {text}")


def print_json(record: dict[str, Any]) -> None:
    with writing_stdout() as stdout:
        stdout.write(json.dumps(record, default=str) + "\n")  # one write, so that processes do not interleave


def print_result(text: str) -> None:
    with writing_stdout() as stdout:
        stdout.write(plain(text) + "\n")


def print_table(lines: list[list[str]], to_stderr: bool = False) -> None:
    cells = [[plain(cell) for cell in line] for line in lines]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    with nullcontext(sys.stderr) if to_stderr else writing_stdout() as stream:
        for line in cells:
            print("  ".join(map(str.ljust, line, widths)).rstrip(), file=stream)


def silence_libraries() -> None:
    """Decoders remark on harmless oddities. Whatever matters reaches the user as an error or a note."""
    warnings.filterwarnings("ignore", module=r"PIL\.")
    os.environ.setdefault("SVT_LOG", "1")  # the AV1 encoder: errors only
    for name in ("tifffile", "imagecodecs", "PIL"):
        logging.getLogger(name).setLevel(logging.CRITICAL)


@contextmanager
def progress_bar(label: str, quiet: bool = False) -> Iterator[Callable[..., None]]:
    """Yield `update(done, total, detail="")`, which draws only on a terminal."""
    if quiet or not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns: list[Any] = [
        label,
        BarColumn(20),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.description}", markup=False),
    ]
    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total, detail="": bar.update(task, completed=done, total=total, description=plain(detail))
