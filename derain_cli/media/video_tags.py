"""A video's tags and chapters in its new container."""

from fractions import Fraction

from av.container import InputContainer, OutputContainer
from av.stream import Stream

# About the file that was, not about what it shows. A cut outdates the length, and Matroska on a pipe would repeat it.
OUTDATED = {
    *("duration", "encoder", "software", "major_brand", "minor_version", "compatible_brands", "alpha_mode"),
    *("bps", "number_of_frames", "number_of_bytes"),
}
ONLY_TAGS = {  # of the containers that do not take any tag
    "avi": {"title", "artist", "album", "comment", "copyright", "date", "genre", "language", "track", "encoded_by"},
    "mpegts": {"title"},
}
WITH_CHAPTERS = ("mp4", "mov", "matroska", "webm")


def _in_utf8(tags: dict[str, str]) -> dict[str, str]:
    """PyAV passes on the bytes of other encodings, which MP4 and Matroska do not allow."""

    def mended(text: str) -> str:
        return text.encode(errors="surrogateescape").decode(errors="replace")

    return {mended(key): mended(value) for key, value in tags.items()}


def lasting(tags: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in _in_utf8(tags).items() if key.lower().partition("-")[0] not in OUTDATED}


def is_rebuilt(track: Stream, picture: Stream, output: OutputContainer) -> bool:
    """Whether it is a data track that only repeats the chapters or the picture's timecode, which go their own way."""
    has_timecode = "timecode" in track.metadata and "timecode" in picture.metadata
    has_chapters = track.type == "data" and track.name == "bin_data" and bool(track.container.chapters())
    return has_chapters or (track.type == "data" and has_timecode and output.format.name not in ONLY_TAGS)


def copy_tags(source: InputContainer, output: OutputContainer) -> list[str]:
    """Returns a note if some do not fit."""
    tags = lasting(source.metadata)
    output.metadata.update(tags)
    lost = [key for key in tags if key.lower() not in ONLY_TAGS.get(output.format.name, {key.lower()})]
    return [f"tags are dropped: {', '.join(map(ascii, lost))}"] if lost else []


def copy_chapters(source: InputContainer, output: OutputContainer, is_part: bool, origin: Fraction) -> list[str]:
    """Returns a note if they are dropped."""
    chapters = source.chapters()
    if chapters and is_part:
        return ["chapters are dropped from a part of a video"]
    if chapters and output.format.name not in WITH_CHAPTERS:
        return ["chapters are dropped; .mkv and .mp4 hold them"]
    for chapter in chapters:
        late = round(origin / (chapter["time_base"] or Fraction(1)))
        chapter["start"], chapter["end"] = max(0, chapter["start"] - late), max(0, chapter["end"] - late)
        chapter["metadata"] = _in_utf8(chapter["metadata"])
    output.set_chapters(chapters)
    return []
