"""Passing on a video that needs no change: byte for byte, or else its picture data in another container."""

import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from derain_cli.media.atomic import atomic_file
from derain_cli.media.files import BLU_RAY_SUFFIXES, PIPE_CONTAINER, VIDEO_CONTAINERS
from derain_cli.media.guard import Guard, Output
from derain_cli.media.video_pipes import ReaderGone, StdoutPipe
from derain_cli.media.video_reader import VideoReader
from derain_cli.media.video_remux import remux
from derain_cli.media.video_source import VideoSource
from derain_cli.restore.jobs import Job


class DoesNotFit(Exception):
    """The output's container would not play the video's picture data as the source's does."""


def obstacle_to_copying(job: Job, video: VideoSource) -> str | None:
    """Why a copy would not be what the job asks for, if it would not."""
    if job.route.stdin:
        return "it comes through a pipe"
    if job.route.frame_suffix:
        return "its frames are wanted"
    if video.is_part:
        return "only a part is wanted"
    return "--quality asks for that" if job.quality else None


def copy_video(job: Job, video: VideoReader) -> list[str]:
    """Returns notes on what the copy lacks."""
    container = _container(job.route.output) if job.output else PIPE_CONTAINER
    if job.copy or container == _container(video.path):
        _copy_bytes(video.path, job.copy or job.output)
        return []
    if job.output:
        with atomic_file(job.output) as draft:
            return _remuxed(video, replace(job.output, location=draft, may_replace=True))
    with TemporaryDirectory() as folder:  # what goes to stdout cannot be checked, or taken back
        notes = _remuxed(video, whole := Guard([]).file(Path(folder, "whole.mkv")))
        _copy_bytes(whole.location, None)
        return notes


def _container(path: Path) -> str | None:
    return "m2ts" if path.suffix.lower() in BLU_RAY_SUFFIXES else VIDEO_CONTAINERS.get(path.suffix.lower())


def _remuxed(video: VideoReader, draft: Output) -> list[str]:
    if (notes := remux(video, draft)) is None:
        raise DoesNotFit
    return notes


def _copy_bytes(source: Path, output: Output | None) -> None:
    if output:
        with atomic_file(output) as draft:
            shutil.copyfile(source, draft)
        return
    stdout = StdoutPipe()
    with suppress(ReaderGone), stdout.raising_its_failure(), source.open("rb") as file:
        while chunk := file.read(2**20):
            stdout.write(chunk)
