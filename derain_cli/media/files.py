"""Telling media files from the rest of a folder."""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Literal

from derain_cli.errors import UsageError, WeatherfixError

IMAGE_FORMATS = {
    **dict.fromkeys([".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"], "JPEG"),
    **dict.fromkeys([".tif", ".tiff"], "TIFF"),
    **dict.fromkeys([".heic", ".heif", ".hif"], "HEIF"),
    ".png": "PNG",
    ".webp": "WEBP",
    ".avif": "AVIF",
    ".bmp": "BMP",
    ".gif": "GIF",
}
VIDEO_CONTAINERS = {
    **dict.fromkeys([".mp4", ".m4v"], "mp4"),
    **dict.fromkeys([".ts", ".mts", ".m2ts"], "mpegts"),
    ".mov": "mov",
    ".mkv": "matroska",
    ".webm": "webm",
    ".avi": "avi",
}
VIDEO_SUFFIXES = VIDEO_CONTAINERS.keys() | {".3gp", ".flv", ".mpeg", ".mpg", ".mxf", ".ogv", ".wmv"}  # read only
MEDIA_SUFFIXES = IMAGE_FORMATS.keys() | VIDEO_SUFFIXES
HEIF_SIGNATURE = re.compile(rb".{4}ftyp(he[iv][cxms]|mif1|msf1)", re.DOTALL)
IMAGE_SIGNATURE = re.compile(
    rb"\xff\xd8|\x89PNG|GIF8|BM.{4}\0{4}|II[*+]\0|MM\0[*+]|RIFF.{4}WEBP|.{4}ftypavi[fs]|" + HEIF_SIGNATURE.pattern,
    re.DOTALL,
)
VIDEO_SIGNATURE = re.compile(rb".{4}ftyp|\x1aE\xdf\xa3|RIFF.{4}AVI ", re.DOTALL)


def image_format(path: Path) -> str:
    if path.suffix.lower() not in IMAGE_FORMATS:
        raise UsageError(f"{path}: end the name in a photo format such as .jpg or .png")
    return IMAGE_FORMATS[path.suffix.lower()]


def video_container(path: Path) -> str:
    if path.suffix.lower() not in VIDEO_CONTAINERS:
        raise UsageError(f"{path}: a video's name must end in one of {' '.join(VIDEO_CONTAINERS)}")
    return VIDEO_CONTAINERS[path.suffix.lower()]


def media_type(path: Path) -> Literal["photo", "video"] | None:
    """By the first bytes where they tell, since extensions are often wrong; otherwise by the name."""
    head = b""
    if path.is_file():  # reading a pipe would use it up
        with suppress(OSError), path.open("rb") as file:
            head = file.read(12)
    if IMAGE_SIGNATURE.match(head):
        return "photo"
    if VIDEO_SIGNATURE.match(head) or path.suffix.lower() in VIDEO_SUFFIXES:
        return "video"
    return "photo" if path.suffix.lower() in IMAGE_FORMATS else None


def list_files(
    folder: Path, suffixes: Collection[str] = IMAGE_FORMATS, recursive: bool = False, avoid: Path | None = None
) -> list[Path]:
    """The folder's files with these suffixes, sorted. Hidden files and folders, and `avoid`, are passed over."""
    found = []
    with os.scandir(folder) as entries:
        for entry in entries:
            path = folder / entry.name
            if entry.name.startswith("."):
                continue
            if not entry.is_dir():
                found += [path] if path.suffix.lower() in suffixes else []
            elif recursive and not entry.is_symlink() and not (avoid and avoid.exists() and avoid.samefile(path)):
                found += list_files(path, suffixes, recursive, avoid)
    return sorted(found)


def list_photos(source: Path, recursive: bool = False) -> list[Path]:
    """One photo, or those of a folder, which must hold some."""
    photos = [source] if source.is_file() else list_files(source, recursive=recursive)
    if not photos:
        raise WeatherfixError(f"{source}: holds no photos")
    return photos
