"""Copying a video that needs no change, byte for byte."""

import shutil
from contextlib import suppress
from pathlib import Path

from derain_cli.media.atomic import atomic_file
from derain_cli.media.files import BLU_RAY_SUFFIXES, PIPE_CONTAINER, VIDEO_CONTAINERS
from derain_cli.media.video_pipes import ReaderGone, StdoutPipe
from derain_cli.media.video_source import VideoSource
from derain_cli.restore.jobs import Job


def _container(path: Path) -> str | None:
    return "m2ts" if path.suffix.lower() in BLU_RAY_SUFFIXES else VIDEO_CONTAINERS.get(path.suffix.lower())


def obstacle_to_copying(job: Job, video: VideoSource) -> str | None:
    """Why a copy would not be what the job asks for, if it would not."""
    container = _container(job.route.output) if job.output else PIPE_CONTAINER
    if job.route.stdin:
        return "it comes through a pipe"
    if job.route.frame_suffix or container != _container(job.route.source):
        return "its container changes"
    if video.is_part:
        return "only a part is wanted"
    return "--quality asks for that" if job.quality else None


def copy_video(job: Job) -> None:
    if job.output:
        with atomic_file(job.output) as draft:
            shutil.copyfile(job.route.source, draft)
        return
    stdout = StdoutPipe()
    with suppress(ReaderGone), stdout.raising_its_failure(), job.route.source.open("rb") as source:
        while chunk := source.read(2**20):
            stdout.write(chunk)
