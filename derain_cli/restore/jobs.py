"""Deciding which file becomes which, and refusing before any work if that would lose something."""

import os
import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path

from derain_cli.errors import UsageError, WeatherfixError
from derain_cli.media.files import (
    IMAGE_FORMATS,
    MEDIA_SUFFIXES,
    VIDEO_CONTAINERS,
    list_files,
    media_type,
    video_container,
)

STREAM = Path("-")


@dataclass(frozen=True)
class Job:
    source: Path
    output: Path
    format: str | None = None  # of a photo; None keeps the source's
    is_video: bool = False
    skip: bool = False


def plan_jobs(
    sources: list[Path],
    destination: str | Path,
    recursive: bool = False,
    format: str | None = None,
    overwrite: bool = False,
    skip_existing: bool = False,
    share: tuple[int, int] = (0, 1),
) -> list[Job]:
    """The jobs for `restore SOURCES DESTINATION`. `share` is (this process, of how many)."""
    if overwrite and skip_existing:
        raise UsageError("give --overwrite or --skip-existing, not both")
    suffix = None if format is None else f".{format.lower().lstrip('.')}"
    if suffix is not None and suffix not in IMAGE_FORMATS:
        raise UsageError(f"unknown --format {format!r}; choose jpg, png, tif, webp, avif, heic, bmp or gif")
    target = Path(destination)
    names_folder = target != STREAM and (target.is_dir() or str(destination).endswith(("/", os.sep)))
    if len(sources) == 1 and not names_folder and (sources[0] == STREAM or not sources[0].is_dir()):
        jobs = [_single_job(sources[0], target, suffix)]
    else:
        if not names_folder and (target == STREAM or target.exists() or target.suffix.lower() in MEDIA_SUFFIXES):
            raise UsageError(f"{target}: several inputs need a folder as the last argument, such as clean/")
        jobs = _folder_jobs(sources, target, recursive, suffix)
    _refuse_clashes(jobs)

    jobs = jobs[share[0] :: share[1]]  # before looking for outputs, which the other processes may be writing already
    existing = {job.output for job in jobs if job.output != STREAM and job.output.exists()}
    if existing and not (overwrite or skip_existing):
        others = f" (and {len(existing) - 1} more)" if len(existing) > 1 else ""
        # With `restore *.jpg` and two files, the "output" is a photo that the user meant as an input.
        hint = " to replace it. If it is an input too, name a folder after it" if target in existing else ""
        raise WeatherfixError(f"{min(existing)}{others}: already exists; pass --skip-existing, or --overwrite{hint}")
    return [replace(job, skip=skip_existing and job.output in existing) for job in jobs]


def _single_job(source: Path, output: Path, suffix: str | None) -> Job:
    if source != STREAM and media_type(source) == "video":
        video_container(output)
        return Job(source, output, is_video=True)
    asked = IMAGE_FORMATS[suffix] if suffix else None
    if output == STREAM:
        return Job(source, output, asked)
    named = IMAGE_FORMATS.get(output.suffix.lower())
    if named is None and (asked is None or output.suffix.lower() in VIDEO_CONTAINERS):
        raise UsageError(f"{output}: end the name in a photo format such as .jpg or .png, or in / for a folder")
    if named and asked and named != asked:
        raise UsageError(f"{output}: its name does not agree with --format; drop one of them")
    return Job(source, output, named or asked)


def _folder_jobs(sources: list[Path], folder: Path, recursive: bool, suffix: str | None) -> list[Job]:
    if STREAM in sources:
        raise UsageError("standard input (-) takes one image, and needs a file name or - as the output")
    found: list[tuple[Path, Path]] = []
    for source in sources:
        if source.is_dir():
            files = list_files(source, MEDIA_SUFFIXES, recursive, avoid=folder)
            found += [(path, path.relative_to(source)) for path in files]
        elif len(sources) == 1 or not source.exists() or _looks_like_media(source):  # a shell's * brings the rest too
            found.append((source, Path(source.name)))
    if not found:
        raise WeatherfixError(f"{sources[0]}: no photos or videos found" + ("" if recursive else "; try --recursive"))
    jobs = []
    for source, name in found:
        if media_type(source) == "video":
            known = name.suffix.lower() in VIDEO_CONTAINERS
            jobs.append(Job(source, folder / (name if known else name.with_suffix(".mkv")), is_video=True))
        else:
            output = folder / (name.with_suffix(suffix) if suffix else name)
            jobs.append(Job(source, output, IMAGE_FORMATS.get(output.suffix.lower())))
    return list(dict.fromkeys(jobs))


def _looks_like_media(path: Path) -> bool:
    return media_type(path) is not None and not path.name.startswith(".")


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every name of one file: links, and other letter cases on a disk that ignores them."""
    if path == STREAM or not path.exists():
        return None
    status = path.stat()
    return status.st_dev, status.st_ino


def _refuse_clashes(jobs: list[Job]) -> None:
    inputs = {_identity(job.source) for job in jobs} - {None}
    claimed: dict[str, Job] = {}
    for job in jobs:
        if _identity(job.output) in inputs:
            raise UsageError(f"{job.output}: is an input, which is never replaced; choose another destination")
        rival = claimed.setdefault(unicodedata.normalize("NFC", str(job.output)).casefold(), job)
        if rival is not job:
            raise UsageError(f"{rival.source} and {job.source} would both become {job.output}; restore them separately")


def check_extra_output(path: Path, jobs: list[Job], option: str) -> None:
    """Refuse an option that writes more about a single photo, unless it has one, and a name of its own."""
    if len(jobs) != 1 or jobs[0].is_video:
        raise UsageError(f"{option} works on one photo at a time")
    for taken in (jobs[0].source, jobs[0].output):
        if path.resolve() == taken.resolve() or _identity(path) in {_identity(taken)} - {None}:
            raise UsageError(f"{path}: is already the input or the output; give {option} another name")
