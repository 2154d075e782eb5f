"""The page of a `restore`, with its pictures in a folder beside it.

report = Report(guard, Path("review.html"))  # before any work: checks review.html and review_files/
with report.writing():  # both appear if the block succeeds, and neither if it raises
    report.add(Entry("a.jpg", "snow", 0.98, changed=3.1), before, after)  # from any thread
    report.add(Entry("b.mp4", "rain", 0.91, changed=1.2, frame=57), before, after)  # its most changed frame
    report.add(Entry("c.jpg", "none", 0.99), before)  # left alone, so only a thumbnail
    report.add(Entry("d.jpg", status="failed", error="d.jpg: is empty; copy it again"))

To make the pictures where the arrays are, and add the entry once its outcome is known:

    views = report.keep(before, after)
    report.enter(entry, views)
"""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from threading import Lock
from urllib.parse import quote

import numpy as np

from derain_cli.errors import UsageError, WeatherfixError
from derain_cli.media.atomic import atomic_file, atomic_folder, write_errors
from derain_cli.media.guard import Guard, Output, refuse_existing
from derain_cli.media.listing import REPORT_PICTURES
from derain_cli.review import page
from derain_cli.review.views import Comparison, View, compare, thumbnail

Views = Comparison | View | None


@dataclass(frozen=True)
class Entry:
    name: str
    verdict: str | None = None  # snow, rain or none
    confidence: float | None = None  # in 0..1
    status: str = "done"  # any other word is shown as it is
    changed: float | None = None  # mean absolute change, in levels of 255
    notes: Sequence[str] = ()
    error: str | None = None
    frame: int | None = None  # the one shown, of a video


class Report:
    def __init__(self, guard: Guard, path: Path, title: str = "What weatherfix changed") -> None:
        if path.suffix.lower() not in (".html", ".htm"):
            raise UsageError(f"{path}: is not the name of a web page; end --report in .html")
        self._page = guard.file(path, option="--report")
        self._folder = guard.folder(path.with_name(f"{path.stem}_files"), [REPORT_PICTURES], option="--report")
        if self._page.existing and not page.is_ours(self._page.location):
            raise WeatherfixError(f"{path}: is not a report, so it is never replaced; give --report another name")
        refuse_existing([self._page, self._folder], "give --report another name, or pass --overwrite")
        self._title = title
        self._listed: list[tuple[Entry, Views]] = []
        self._numbers, self._lock = count(1), Lock()
        self._draft: Output | None = None

    @contextmanager
    def writing(self) -> Iterator[None]:
        with ExitStack() as last, atomic_folder(self._folder) as self._draft:
            yield
            # Written before the pictures take their places, so that a full disk leaves an earlier report whole.
            last.enter_context(atomic_file(self._page)).write_bytes(_html(self._title, self._listed))

    def add(self, entry: Entry, before: np.ndarray | None = None, after: np.ndarray | None = None) -> None:
        self.enter(entry, None if before is None else self.keep(before, after))

    def keep(self, before: np.ndarray, after: np.ndarray | None = None) -> Views:
        """Save small pictures of upright RGB arrays of one shape and any depth. The arrays are not held."""
        if after is None or after is before:
            return thumbnail(before, self._save)
        return compare(before, after, self._save)

    def enter(self, entry: Entry, views: Views = None) -> None:
        with self._lock:
            self._listed.append((entry, views))

    def _save(self, jpeg: bytes) -> str:
        assert self._draft, "pictures are kept inside `writing`"
        with self._lock:
            name = REPORT_PICTURES.replace("*", f"{next(self._numbers):05d}")
        output = self._draft / name
        with write_errors(output):
            output.access.create_file(output.location)
            output.location.write_bytes(jpeg)
        return f"{quote(os.fsencode(self._folder.path.name))}/{name}"


def _html(title: str, listed: list[tuple[Entry, Views]]) -> bytes:
    sections: dict[str, list[str]] = {"Changed": [], "Left alone": [], "Not restored": []}
    for entry, views in sorted(listed, key=lambda item: (-(item[0].changed or 0), item[0].name)):
        heading = "Not restored" if entry.status != "done" else "Changed" if entry.changed else "Left alone"
        remarks = [*filter(None, [entry.error]), *entry.notes]
        sections[heading].append(page.card(entry.name, _facts(entry), remarks, views))
    tally = Counter(_verdict(entry) or entry.status for entry, _ in listed)
    summary = ", ".join(f"{number} {word}" for word, number in tally.most_common())
    files = "1 file" if len(listed) == 1 else f"{len(listed)} files"
    hint = f"Most changed first. {page.LEGEND}" if sections["Changed"] else ""
    return page.document(title, [page.paragraph(f"{files}: {summary}. {hint}"), page.sections(sections)])


def _verdict(entry: Entry) -> str | None:
    if entry.status != "done":
        return entry.status
    return "no weather" if entry.verdict == "none" else entry.verdict


def _facts(entry: Entry) -> str:
    facts = [
        _verdict(entry),
        entry.status == "done" and entry.confidence is not None and f"confidence {entry.confidence:.0%}",
        entry.changed and f"mean change {entry.changed:.2f} levels of 255",
        entry.frame is not None and f"frame {entry.frame}",
    ]
    return " · ".join(fact for fact in facts if isinstance(fact, str))
