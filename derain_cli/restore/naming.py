"""Deciding which file becomes which."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from derain_cli.errors import UsageError, WeatherfixError
from derain_cli.media.files import (
    IMAGE_FORMATS,
    MEDIA_SUFFIXES,
    RAW_SUFFIXES,
    VIDEO_CONTAINERS,
    media_type,
    piped_media_type,
    video_container,
    why_unsupported,
)
from derain_cli.media.guard import real_location
from derain_cli.media.listing import Found, examine, natural_order, walk
from derain_cli.media.photo_runs import holds_several_photos
from derain_cli.media.streams import StandardInput

STREAM = Path("-")


@dataclass(frozen=True)
class Route:
    source: Path
    output: Path
    format: str | None = None  # of a photo; None keeps the source's
    is_video: bool = False
    frame_suffix: str | None = None  # of a video whose output is a folder of its frames
    in_sequence: bool = False
    stdin: StandardInput | None = None
    copy: Path | None = None  # in place of `output`, for a video in a format that is only read, if it is left alone

    @property
    def is_piped(self) -> bool:
        return STREAM in (self.source, self.output)

    @property
    def clip(self) -> tuple[Path, Path] | None:
        """What the routes of one video or sequence share. None for a photo on its own."""
        if self.in_sequence:
            return self.source.parent, self.output.parent
        return (self.source, self.output) if self.is_video else None


@dataclass(frozen=True)
class DeadEnd:
    """Something among the sources that gets no output, and must not go unmentioned."""

    source: Path
    status: Literal["unsupported", "failed"]
    reason: str


def frame_name(index: int, suffix: str) -> str:
    return f"frame-{index:06d}{suffix}"


def frame_patterns(suffix: str) -> list[str]:
    return [f"frame-{'[0-9]' * digits}{suffix}" for digits in (6, 7, 8)]


def find_routes(
    sources: list[Path], destination: str | Path, recursive: bool, format: str | None
) -> list[Route | DeadEnd]:
    suffix = None if format is None else f".{format.lower().lstrip('.')}"
    if suffix is not None and suffix not in IMAGE_FORMATS:
        raise UsageError(f"unknown --format {format!r}; choose jpg, png, tif, webp, avif, heic, jxl, bmp or gif")
    target = Path(destination)
    location = real_location(target)
    names_folder = target != STREAM and (location.is_dir() or str(destination).endswith(("/", os.sep)))
    may_be_folder = names_folder or not (
        target == STREAM or location.exists() or target.suffix.lower() in MEDIA_SUFFIXES
    )
    stdin = StandardInput() if sources == [STREAM] else None
    if suffix and may_be_folder and all(_is_video(source, stdin) for source in sources):
        videos = dict.fromkeys(sources)
        folders = {video: target / video.stem if len(videos) > 1 else target for video in videos}
        return [Route(*pair, IMAGE_FORMATS[suffix], True, suffix, stdin=stdin) for pair in folders.items()]
    if len(sources) == 1 and not names_folder and (stdin or not sources[0].is_dir()):
        return [replace(_single_route(sources[0], target, suffix, stdin), stdin=stdin)]
    if not may_be_folder:
        raise UsageError(f"{target}: several inputs need a folder as the last argument, such as clean/")
    return _folder_routes(sources, target, recursive, suffix)


def in_sequences(found: list[Route | DeadEnd], sources: list[Path]) -> list[Route | DeadEnd]:
    """The same routes, with each folder's photos together as one clip, in their order."""
    clips: dict[object, list[Route]] = {}
    rest: list[Route | DeadEnd] = []
    named = set(sources)
    for item in found:
        if isinstance(item, DeadEnd) or item.is_video:
            rest.append(item)
        elif item.source in named:
            raise UsageError(f"{item.source}: --sequence takes a folder of photos; name its folder instead")
        else:
            photo = replace(item, in_sequence=True)
            clips.setdefault(photo.clip, []).append(photo)
    if not clips and any(isinstance(item, Route) for item in rest):
        raise UsageError(f"{sources[0]}: --sequence is for folders of photos, and a video is a clip already; drop it")
    return [*(photo for photos in clips.values() for photo in _in_order(photos)), *rest]


def _in_order(photos: list[Route]) -> list[Route]:
    return sorted(photos, key=lambda photo: natural_order(photo.source))


def _is_video(source: Path, stdin: StandardInput | None) -> bool:
    if stdin:
        return piped_media_type(stdin.head) == "video"
    return not source.is_dir() and media_type(source) == "video"


def _single_route(source: Path, output: Path, suffix: str | None, stdin: StandardInput | None) -> Route:
    if _is_video(source, stdin):
        if output != STREAM:
            video_container(output)
        return Route(source, output, is_video=True)
    if stdin and not piped_media_type(stdin.head) and output.suffix.lower() in VIDEO_CONTAINERS:
        cause = "is not Matroska, MPEG-TS, MP4 or another streamed video" if stdin.head else "is empty"
        raise WeatherfixError(f"standard input: {cause}; pipe in `ffmpeg -i FILE -c copy -f matroska -`")
    if stdin and piped_media_type(stdin.head) and holds_several_photos(stdin.read_all()):
        raise WeatherfixError(
            "standard input: holds several pictures; give each a file, or pipe them through "
            "`ffmpeg -i - -c:v ffv1 -f matroska -` and write that video to an .mkv file or, with --format, a folder"
        )
    asked = IMAGE_FORMATS[suffix] if suffix else None
    if output == STREAM:
        return Route(source, output, asked)
    named = IMAGE_FORMATS.get(output.suffix.lower())
    if named is None and (asked is None or output.suffix.lower() in VIDEO_CONTAINERS):
        raise UsageError(f"{output}: end the name in a photo format such as .jpg or .png, or in / for a folder")
    if named and asked and named != asked:
        raise UsageError(f"{output}: its name does not agree with --format; drop one of them")
    return Route(source, output, named or asked)


def _folder_routes(sources: list[Path], folder: Path, recursive: bool, suffix: str | None) -> list[Route | DeadEnd]:
    if STREAM in sources:
        raise UsageError("standard input (-) takes one photo or video, and needs a file name or - as the output")
    location = real_location(folder)

    def enter(subfolder: Path) -> bool:
        return recursive and not (location.exists() and location.samefile(subfolder))

    routes: list[Route | DeadEnd | None] = []
    for named in map(examine, sources):
        source = named.path
        if named.is_folder:
            for found in walk(source, enter):
                if found.path.suffix.lower() in MEDIA_SUFFIXES and not found.problem:
                    routes.append(_route(found.path, folder / found.path.relative_to(source), suffix))
                else:
                    routes.append(_dead_end(found))
        elif len(sources) == 1 or (not named.problem and _looks_like_media(source)):
            routes.append(_route(source, folder / source.name, suffix))
        elif named.problem or not source.name.startswith("."):  # a shell's * brings the rest too
            routes.append(_dead_end(named))
    if not any(routes):
        raise WeatherfixError(f"{sources[0]}: no photos or videos found" + ("" if recursive else "; try --recursive"))
    kept = list(dict.fromkeys(filter(None, routes)))
    if any(isinstance(route, Route) for route in kept):
        return kept
    return [replace(end, status="failed") for end in kept if isinstance(end, DeadEnd)]  # doing nothing is not done


def _route(source: Path, mirrored: Path, suffix: str | None) -> Route:
    if media_type(source) == "video":
        if mirrored.suffix.lower() in VIDEO_CONTAINERS:
            return Route(source, mirrored, is_video=True)
        is_itself = real_location(mirrored) == real_location(source)
        return Route(source, mirrored.with_suffix(".mkv"), is_video=True, copy=None if is_itself else mirrored)
    output = mirrored.with_suffix(suffix) if suffix else mirrored
    return Route(source, output, IMAGE_FORMATS.get(output.suffix.lower()))


def _dead_end(found: Found) -> DeadEnd | None:
    if found.problem:
        return DeadEnd(found.path, "failed", found.problem)
    reason = why_unsupported(found.path)
    return DeadEnd(found.path, "unsupported", f"{found.path}: {reason}") if reason else None


def _looks_like_media(path: Path) -> bool:
    return media_type(path) is not None and not path.name.startswith(".") and path.suffix.lower() not in RAW_SUFFIXES
