"""Planning a `restore`: all that it reads and writes goes through the guard before any work."""

import sys
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from derain_cli.errors import UsageError
from derain_cli.media.access import Access
from derain_cli.media.guard import Guard, Output, Source, real_location, refuse_existing
from derain_cli.media.streams import descriptors, standard_stream
from derain_cli.restore.applicable import check_dry_run, check_encoding, check_extras, check_part, check_recursive
from derain_cli.restore.choice import model_files
from derain_cli.restore.naming import STREAM, DeadEnd, Route, find_routes, frame_patterns, in_sequences

if TYPE_CHECKING:
    from derain_cli.review.report import Report

STAGE_PICTURES = [
    *(f"stage-[0-9][0-9]-{layer}.png" for layer in ("background", "rain")),
    *("final-background.png", "rain-maps.png", "kernels.png"),
]


@dataclass(frozen=True)
class Job:
    route: Route
    output: Output | None  # None is stdout
    quality: int | None = None
    compare: Output | None = None  # the photos of a sequence share one
    explain: Output | None = None
    skip_existing: bool = False
    start: float = 0
    duration: float | None = None
    names_format: bool = False  # --format was given
    dry_run: bool = False
    copy: Output | None = None  # for `route.copy`

    @property
    def taken(self) -> list[Output]:
        """Those of its possible outputs that exist."""
        return [output for output in (self.output, self.copy) if output and output.existing]

    @property
    def skip(self) -> bool:
        return bool(self.skip_existing and self.taken)


@dataclass(frozen=True)
class Plan:
    jobs: list[Job | DeadEnd]
    report: "Report | None" = None


def plan_jobs(
    sources: list[Path],
    destination: str | Path,
    *,
    model: str | Path | None = None,
    mask: Path | None = None,
    recursive: bool = False,
    sequence: bool = False,
    start: float | None = None,
    duration: float | None = None,
    format: str | None = None,
    quality: int | None = None,
    compare: Path | None = None,
    explain: Path | None = None,
    report: Path | None = None,
    dry_run: bool = False,
    overwrite: bool = False,
    skip_existing: bool = False,
    share: tuple[int, int] = (0, 1),
) -> Plan:
    """The jobs for `restore SOURCES DESTINATION`. `share` is (this process, of how many)."""
    if overwrite and skip_existing:
        raise UsageError("give --overwrite or --skip-existing, not both")
    if not sources or (quality is not None and not 1 <= quality <= 100):
        raise UsageError("give at least one source, and a quality from 1 to 100 or none")
    if STREAM in sources and share[1] > 1:
        raise UsageError("standard input (-) cannot be shared among processes; run one, without torchrun")
    if report and share[1] > 1:
        raise UsageError("--report cannot be shared among processes; run one, without torchrun")
    check_recursive(sources, recursive)
    check_dry_run(dry_run, compare=compare, explain=explain, report=report)
    found = find_routes(sources, destination, recursive, format)
    found = _without_mask(found, mask) if mask else found
    found = in_sequences(found, sources) if sequence else found
    routes = [route for route in found if isinstance(route, Route)]
    check_part(routes, start, duration)
    check_extras(routes, compare, explain)
    check_encoding(routes, format, quality)

    reads = [read for path in [*sources, *(item.source for item in found)] for read in _read(path)]
    guard = Guard([*reads, *filter(None, [mask]), *model_files(model)], overwrite)

    def plan(together: list[Route]) -> list[Job]:
        made_from = [read for route in together for read in _read(route.source)]
        outputs = [_output(guard, route) for route in together]
        if together[0].in_sequence:
            outputs = _as_private_as_all(outputs)
        comparison = guard.file(compare, made_from, "--compare") if compare else None
        stages = guard.folder(explain, STAGE_PICTURES, made_from, "--explain") if explain else None
        copy = guard.file(together[0].copy, made_from) if together[0].copy else None
        options = quality, comparison, stages, skip_existing, start or 0, duration, bool(format), dry_run, copy
        return [Job(route, output, *options) for route, output in zip(together, outputs, strict=True)]

    # A clip is planned, and given to a process, as a whole.
    units = groupby(found, lambda item: (item.clip or item) if isinstance(item, Route) else item)
    planned = [
        [key] if isinstance(key, DeadEnd) else plan([route for route in unit if isinstance(route, Route)])
        for key, unit in units
    ]
    # The other processes may be writing their outputs already.
    mine: list[Job | DeadEnd] = [job for unit in planned[share[0] :: share[1]] for job in unit]
    page = _report(guard, report) if report else None
    _refuse_existing([job for job in mine if isinstance(job, Job) and not job.skip], Path(destination))
    return Plan(mine, page)


def _report(guard: Guard, path: Path) -> "Report":
    from derain_cli.review.report import Report  # which a photo without one should not wait for

    return Report(guard, path)


def _read(source: Path) -> list[Source]:
    return [*descriptors(standard_stream(sys.stdin, "input"))] if source == STREAM else [source]


def _without_mask(found: list[Route | DeadEnd], mask: Path) -> list[Route | DeadEnd]:
    """A mask is often saved beside its photos."""
    location = real_location(mask)
    rest = [item for item in found if real_location(item.source) != location]
    if len(rest) < len(found) and not any(isinstance(item, Route) for item in rest):
        raise UsageError(f"{mask}: is the mask, and there is nothing else to restore; name a photo or a video")
    return rest


def _output(guard: Guard, route: Route) -> Output | None:
    if route.frame_suffix:
        patterns = frame_patterns(route.frame_suffix)
        return guard.folder(route.output, patterns, _read(route.source), f"the frames of {route.source}")
    if route.output != STREAM:
        return guard.file(route.output, _read(route.source))
    stdout = standard_stream(sys.stdout, "output")
    if route.is_video and stdout.isatty():
        raise UsageError("standard output: is a terminal, which cannot show a video; add `| ffplay -`, or name a file")
    for descriptor in descriptors(stdout):
        guard.stream(descriptor, "standard output")
    return None


def _as_private_as_all(outputs: list[Output | None]) -> list[Output | None]:
    """A photo of a sequence shows parts of its neighbours."""
    access = Access(frozenset(limit for output in outputs if output for limit in output.access.limits))
    return [output and replace(output, access=access) for output in outputs]


def _refuse_existing(jobs: list[Job], destination: Path) -> None:
    outputs = [output for job in jobs for output in job.taken]
    # With `restore *.jpg` and two files, the "output" is a photo that the user meant as an input.
    is_last_argument = any(output.path == destination and output.location.is_file() for output in outputs)
    hint = " to replace it. If it is an input too, name a folder after it" if is_last_argument else ""
    refuse_existing(outputs, f"pass --skip-existing, or --overwrite{hint}")
    refuse_existing(dict.fromkeys(extra for job in jobs for extra in (job.compare, job.explain) if extra))
