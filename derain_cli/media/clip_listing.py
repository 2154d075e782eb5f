"""Finding the clips that a path stands for."""

from pathlib import Path

from derain_cli.errors import UsageError, WeatherfixError
from derain_cli.media.files import VIDEO_SUFFIXES, media_type
from derain_cli.media.listing import photos_in, walk


def _videos_in(folder: Path) -> list[Path]:
    return [found.path for found in walk(folder, lambda _: False) if found.path.suffix.lower() in VIDEO_SUFFIXES]


def holds_clips(source: Path) -> bool:
    """Whether it is a video, or a folder with videos and no photos."""
    if source.is_dir():
        return bool(_videos_in(source)) and not photos_in(source)
    return media_type(source) == "video"


def videos_left_out(source: Path) -> str:
    """A remark to end a line with, for a folder that is read for its photos but has videos too."""
    mixed = source.is_dir() and _videos_in(source) and photos_in(source)
    return f" (videos in {source} are left out; give them a folder of their own)" if mixed else ""


def _sequences_in(folder: Path) -> list[Path]:
    return sorted({photo.parent for photo in photos_in(folder, lambda inner: inner.parent == folder)})


def clips_in(folder: Path, sequence: bool) -> list[Path]:
    """Its videos and, with `sequence`, its subfolders of photos."""
    return (
        [*(path for path in _sequences_in(folder) if path != folder), *_videos_in(folder)]
        if sequence
        else _videos_in(folder)
    )


def find_clips(source: Path, sequence: bool) -> list[Path]:
    """A video, or those of a folder. With `sequence`, also a folder of photos, or each subfolder that is one."""
    if not source.is_dir():
        return [source]
    sequences = _sequences_in(source)
    if sequence and source in sequences:
        if inner := [folder for folder in sequences if folder != source]:
            raise WeatherfixError(f"{source}: holds frames, and so does {inner[0]}; give each clip its own folder")
        return [source]
    if clips := clips_in(source, sequence):
        return clips
    if sequences:
        raise UsageError(f"{source}: holds photos, not videos; pass --sequence if they are the frames of clips")
    raise WeatherfixError(f"{source}: holds no videos or frames; give the folder that they are in")


def require_a_sequence(clips: list[Path]) -> None:
    """For a run with `--sequence`, which videos alone would ignore."""
    if all(path.is_file() for path in clips):
        raise UsageError(f"{clips[0]}: is a file, not a folder of frames; drop --sequence")
