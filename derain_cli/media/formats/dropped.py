"""Recognising and naming what a photo holds that cannot go with new pixels."""

import re

GAIN_MAP_MARKS = (b"hdrgm:", b"HDRGainMap", b"hdrgainmap", b"urn:iso:std:iso:ts:21496")
TRAILER = "the data after the picture"


def note(what: str) -> str:
    return f"its {what} is dropped"


GAIN_MAP, CLIP, DEPTH_MAP = note("HDR gain map"), note("motion clip"), note("depth map")
CREDENTIALS = "its Content Credentials are dropped, as they vouch for the old pixels"
EXTRA_PICTURES = "its embedded extra pictures are dropped"
EXTRA_CHANNELS = "its extra channels are dropped"


def label(code: bytes) -> str:
    """A name that came from a file, made safe to print."""
    return re.sub(rb"[^\w:/+.-]", b"?", code.strip()[:60]).decode()


def is_blank(data: bytes) -> bool:
    return not data.strip(b"\0\xff \r\n")


def has_clip(data: bytes) -> bool:
    return bool(re.search(rb"ftyp(?:iso|mp4|qt  |3g|avc1|M4V)", data))


def has_picture(data: bytes) -> bool:
    return bool(re.search(rb"\xff\xd8\xff[\xc0\xc4\xdb\xe0-\xef\xfe]", data))


def has_gain_map(data: bytes) -> bool:
    return any(mark in data for mark in GAIN_MAP_MARKS)


def trailer_notes(trailer: bytes) -> list[str]:
    return [] if is_blank(trailer) else [CLIP if has_clip(trailer) else f"{TRAILER} is dropped"]
