"""Telling one photo from several in a row, as `ffmpeg -f image2pipe` writes them. Decoders stop after the first."""

import re

PNG_AFTER_PNG = b"IEND\xaeB`\x82\x89PNG"
JPEG_START, JPEG_END, START_OF_SCAN = b"\xff\xd8", b"\xff\xd9", 0xDA
JPEG_WITH_COMPANIONS = re.compile(rb"MPF\0|Container:Directory|hdrgm:")  # previews, depth and gain maps


def holds_several_photos(data: bytes) -> bool:
    if data.startswith(JPEG_START):
        position = len(JPEG_START)
        while position + 4 <= len(data) and data[position + 1] != START_OF_SCAN:  # past any thumbnail
            position += 2 + int.from_bytes(data[position + 2 : position + 4])
        follows = data[position:].partition(JPEG_END)[2].startswith(JPEG_START)
        return follows and not JPEG_WITH_COMPANIONS.search(data, 0, position)
    if data.startswith(b"BM"):
        return data.startswith(b"BM", int.from_bytes(data[2:6], "little") or len(data))
    if data.startswith(b"RIFF"):
        return data.startswith(b"RIFF", 8 + int.from_bytes(data[4:8], "little"))
    if data.startswith(b"II*\0"):  # FFmpeg ends each with its directory
        directory = int.from_bytes(data[4:8], "little")
        return data.startswith(b"II*\0", directory + 6 + 12 * int.from_bytes(data[directory : directory + 2], "little"))
    return data.startswith(b"\x89PNG") and PNG_AFTER_PNG in data
