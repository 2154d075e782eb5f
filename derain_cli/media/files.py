"""Telling media files from the rest of a folder."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Literal

from derain_cli.errors import UsageError

IMAGE_FORMATS = {
    **dict.fromkeys([".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"], "JPEG"),
    **dict.fromkeys([".tif", ".tiff"], "TIFF"),
    **dict.fromkeys([".heic", ".heif", ".hif"], "HEIF"),
    ".png": "PNG",
    ".webp": "WEBP",
    ".avif": "AVIF",
    ".jxl": "JPEG XL",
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
PIPE_CONTAINER = "matroska"  # of a video on standard output
BLU_RAY_SUFFIXES = {".mts", ".m2ts"}  # MPEG-TS in packets of 192 bytes
VIDEO_SUFFIXES = VIDEO_CONTAINERS.keys() | {  # and those that are only read
    *(".3gp", ".flv", ".mpeg", ".mpg", ".mxf", ".ogv", ".wmv"),
    *(".264", ".265", ".dav", ".h264", ".h265", ".hevc"),
}
MEDIA_SUFFIXES = IMAGE_FORMATS.keys() | VIDEO_SUFFIXES
LOSSY_FORMATS = {"JPEG", "WEBP", "AVIF", "HEIF", "JPEG XL"}  # those that have a quality
RAW_SUFFIXES = {
    *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".fff", ".gpr", ".iiq", ".kdc", ".mef", ".mos"),
    *(".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".raw", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f"),
}
FOREIGN_SUFFIXES = {
    *(".dds", ".dpx", ".exr", ".hdr", ".j2k", ".jp2", ".jxr", ".pbm", ".pcx", ".pgm", ".pnm", ".ppm", ".psb"),
    *(".psd", ".qoi", ".tga", ".xcf", ".3g2", ".asf", ".braw", ".crm", ".divx", ".dv", ".f4v"),
    *(".insv", ".m2t", ".m2v", ".mjpeg", ".mjpg", ".r3d", ".rm", ".rmvb", ".vob", ".y4m"),
}
HEIF_SIGNATURE = re.compile(rb".{4}ftyp(he[iv][cxms]|mif1|msf1)", re.DOTALL)
IMAGE_SIGNATURE = re.compile(
    rb"\xff\x0a|\0\0\0\x0cJXL |"
    rb"\xff\xd8|\x89PNG|GIF8|BM.{4}\0{4}|II[*+]\0|MM\0[*+]|RIFF.{4}WEBP|.{4}ftypavi[fs]|" + HEIF_SIGNATURE.pattern,
    re.DOTALL,
)
VIDEO_SIGNATURE = re.compile(rb".{4}ftyp(?!M4[ABP] )|\x1aE\xdf\xa3|RIFF.{4}AVI ", re.DOTALL)
# MP4, Matroska, NUT, FLV, YUV4MPEG, Dahua, raw H.264 or H.265, and MPEG-TS, whose capture may begin within a packet.
PIPED_VIDEO_SIGNATURE = re.compile(
    rb".{4}ftyp|\x1aE\xdf\xa3|nut/multimedia|FLV\x01|YUV4MPEG2|DHAV|\0{2,3}\x01[\x06\x09\x27\x40\x46\x47\x67]"
    rb"|.{0,191}(?:(?:G.{187}){4}|(?:G.{191}){4})G",
    re.DOTALL,
)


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
    with suppress(OSError):
        if path.is_file():  # reading a pipe would use it up
            with path.open("rb") as file:
                head = file.read(12)
    if IMAGE_SIGNATURE.match(head):
        return "photo"
    if VIDEO_SIGNATURE.match(head) or path.suffix.lower() in VIDEO_SUFFIXES:
        return "video"
    return "photo" if path.suffix.lower() in IMAGE_FORMATS else None


def piped_media_type(head: bytes) -> Literal["photo", "video"] | None:
    return "photo" if IMAGE_SIGNATURE.match(head) else "video" if PIPED_VIDEO_SIGNATURE.match(head) else None


def why_unsupported(path: Path) -> str | None:
    """For a file without one of `MEDIA_SUFFIXES`: the cause and a remedy, if it is a photo or video all the same."""
    if path.suffix.lower() in RAW_SUFFIXES:
        return "is a camera raw file; export a TIFF or JPEG from it"
    if path.suffix.lower() in FOREIGN_SUFFIXES:
        return "is in a format that weatherfix does not read; convert it to PNG or MP4"
    if kind := media_type(path):
        return f"is a {kind} under an unknown extension; rename it to end in {'.jpg' if kind == 'photo' else '.mp4'}"
    return None
