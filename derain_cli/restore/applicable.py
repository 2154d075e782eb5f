"""An option has to apply to at least one file, or it is a usage error."""

import math
from pathlib import Path

from derain_cli.errors import UsageError
from derain_cli.media.files import LOSSY_FORMATS, image_format, video_container
from derain_cli.restore.naming import STREAM, Route


def check_recursive(sources: list[Path], recursive: bool) -> None:
    if recursive and all(source == STREAM or source.is_file() for source in sources):
        raise UsageError(f"{sources[0]}: --recursive is for folders; drop it")


def check_dry_run(dry_run: bool, **extras: Path | None) -> None:
    for name, path in extras.items():
        if dry_run and path:
            raise UsageError(f"--dry-run writes nothing, so there is no --{name}; drop one of them")


def check_part(routes: list[Route], start: float | None, duration: float | None) -> None:
    if start is not None and not 0 <= start < math.inf:
        raise UsageError(f"--start must be 0 or more seconds, not {start}")
    if duration is not None and not duration > 0:
        raise UsageError(f"--duration must be more than 0 seconds, not {duration}")
    if (start, duration) != (None, None) and routes and not any(route.is_video for route in routes):
        option = "--duration" if start is None else "--start"
        raise UsageError(f"{routes[0].source}: {option} is for videos, as photos have no clock; drop it")


def check_extras(routes: list[Route], compare: Path | None, explain: Path | None) -> None:
    if explain and (len(routes) != 1 or routes[0].clip):
        raise UsageError("--explain works on one photo at a time")
    if compare:
        if len({route.clip or route for route in routes}) != 1:
            raise UsageError("--compare works on one photo, video or --sequence at a time")
        (video_container if routes[0].clip else image_format)(compare)


def check_encoding(routes: list[Route], format: str | None, quality: int | None) -> None:
    if format and routes and all(map(_stays_video, routes)):
        raise UsageError(
            f"{routes[0].source}: --format is for photos; drop it, or for frames name just videos and then a folder"
        )
    if quality and routes and not any(map(_is_lossy, sorted(routes, key=_stays_video))):
        lossy = "an .mp4 file" if _stays_video(routes[0]) else "a JPEG, WebP, AVIF, HEIC or JPEG XL file"
        raise UsageError(f"{routes[0].output}: its format has no --quality; drop that, or write {lossy}")


def _stays_video(route: Route) -> bool:
    return route.is_video and not route.frame_suffix


def _is_lossy(route: Route) -> bool:
    if not _stays_video(route):
        return route.format is None or route.format in LOSSY_FORMATS
    if route.is_piped:  # there --quality itself asks for a lossy codec
        return True
    from derain_cli.media.video_reader import stays_lossless  # PyAV is imported only for videos

    return not stays_lossless(route.source, route.output)
