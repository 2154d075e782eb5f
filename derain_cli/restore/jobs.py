"""Planning a `restore`: all that it reads and writes goes through the guard before any work."""

import sys
from dataclasses import dataclass
from pathlib import Path

from derain_cli.errors import UsageError
from derain_cli.media.files import LOSSY_FORMATS, image_format
from derain_cli.media.guard import Guard, Output, Source, refuse_existing
from derain_cli.media.streams import descriptors, standard_stream
from derain_cli.models.registry import weights_file
from derain_cli.restore.naming import STREAM, DeadEnd, Route, find_routes

STAGE_PICTURES = [
    *(f"stage-[0-9][0-9]-{layer}.png" for layer in ("background", "rain")),
    *("final-background.png", "rain-maps.png", "kernels.png"),
]


@dataclass(frozen=True)
class Job:
    route: Route
    output: Output | None  # None is stdout
    quality: int | None = None
    compare: Output | None = None
    explain: Output | None = None
    skip_existing: bool = False

    @property
    def skip(self) -> bool:
        return bool(self.skip_existing and self.output and self.output.existing)


def plan_jobs(
    sources: list[Path],
    destination: str | Path,
    *,
    model: str | Path | None = None,
    recursive: bool = False,
    format: str | None = None,
    quality: int | None = None,
    compare: Path | None = None,
    explain: Path | None = None,
    overwrite: bool = False,
    skip_existing: bool = False,
    share: tuple[int, int] = (0, 1),
) -> list[Job | DeadEnd]:
    """The jobs for `restore SOURCES DESTINATION`. `share` is (this process, of how many)."""
    if overwrite and skip_existing:
        raise UsageError("give --overwrite or --skip-existing, not both")
    if not sources or (quality is not None and not 1 <= quality <= 100):
        raise UsageError("give at least one source, and a quality from 1 to 100 or none")
    found = find_routes(sources, destination, recursive, format)
    routes = [route for route in found if isinstance(route, Route)]
    _refuse_idle_options(routes, format, quality, compare, explain)

    reads = [read for path in [*sources, *(item.source for item in found)] for read in _read(path)]
    guard = Guard([*reads, *([weights_file(model)] if model else [])], overwrite)

    def plan(route: Route) -> Job:
        made_from, output = _read(route.source), None
        if route.output != STREAM:
            output = guard.file(route.output, made_from)
        else:
            for descriptor in descriptors(standard_stream(sys.stdout, "output")):
                guard.stream(descriptor, "standard output")
        comparison = guard.file(compare, made_from, "--compare") if compare else None
        stages = guard.folder(explain, STAGE_PICTURES, made_from, "--explain") if explain else None
        return Job(route, output, quality, comparison, stages, skip_existing)

    planned = [plan(item) if isinstance(item, Route) else item for item in found]
    mine = planned[share[0] :: share[1]]  # the other processes may be writing their outputs already
    to_run = [job for job in mine if isinstance(job, Job) and not job.skip]
    outputs = [job.output for job in to_run if job.output]
    # With `restore *.jpg` and two files, the "output" is a photo that the user meant as an input.
    is_last_argument = any(output.path == Path(destination) for output in outputs)
    hint = " to replace it. If it is an input too, name a folder after it" if is_last_argument else ""
    refuse_existing(outputs, f"pass --skip-existing, or --overwrite{hint}")
    refuse_existing(extra for job in to_run for extra in (job.compare, job.explain) if extra)
    return mine


def _read(source: Path) -> list[Source]:
    return [*descriptors(standard_stream(sys.stdin, "input"))] if source == STREAM else [source]


def _refuse_idle_options(
    routes: list[Route], format: str | None, quality: int | None, compare: Path | None, explain: Path | None
) -> None:
    """An option has to apply to at least one file."""
    if (compare or explain) and (len(routes) != 1 or routes[0].is_video):
        raise UsageError(f"{'--compare' if compare else '--explain'} works on one photo at a time")
    if compare:
        image_format(compare)
    if format and routes and all(route.is_video for route in routes):
        raise UsageError(f"{routes[0].source}: --format is for photos; drop it, and name the video's output instead")
    if quality and routes and not any(map(_is_lossy, sorted(routes, key=lambda route: route.is_video))):
        lossy = "an .mp4 file" if routes[0].is_video else "a JPEG, WebP, AVIF or HEIC file"
        raise UsageError(f"{routes[0].output}: its format has no --quality; drop that, or write {lossy}")


def _is_lossy(route: Route) -> bool:
    if not route.is_video:
        return route.format is None or route.format in LOSSY_FORMATS
    from derain_cli.media.video_writer import stays_lossless  # PyAV is imported only for videos

    return not stays_lossless(route.source, route.output)
