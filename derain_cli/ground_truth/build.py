"""Turning clips of falling snow or rain into a pair folder."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from itertools import pairwise, product
from pathlib import Path

import cv2
import numpy as np

from derain_cli.errors import UsageError, WeatherfixError
from derain_cli.ground_truth.band_pass import BandPass
from derain_cli.ground_truth.cleaning import Cleaned, Cleaner
from derain_cli.ground_truth.windows import FEWEST_FRAMES
from derain_cli.media.clip_listing import require_a_sequence
from derain_cli.media.clips import Clip, Tally, name_of, open_clip
from derain_cli.media.guard import Guard, refuse_existing
from derain_cli.media.images import write_rgb
from derain_cli.media.pair_writer import PairWriter, declare_pairs, unique_stems, write_pairs
from derain_cli.media.pairs import CONTACT_SHEET
from derain_cli.media.pixels import grid, shrink_to
from derain_cli.media.video_writer import write_video
from derain_cli.models.registry import DEFAULT_VIDEO_MODEL

SPLITS = (1, 4, 9, 16)
SHEET_SIDE = 480
SHEET_PAIRS = 200


@dataclass(frozen=True)
class Settings:
    split: int = 1
    count: int = 5
    frames: list[int] | None = None  # instead of choosing `count`
    start: float = 0
    duration: float | None = None
    band: BandPass | None = None  # the paper's method, instead of the robust one
    sequence: bool = False  # whether folders of photos are taken as clips

    def __post_init__(self) -> None:
        if self.split not in SPLITS:
            raise UsageError(f"--split must be 1, 4, 9 or 16, not {self.split}")
        if self.count < 1 or not self.start >= 0 or (self.duration is not None and not self.duration > 0):
            raise UsageError("--count and --duration must be above 0, and --start must not be below it")


@dataclass
class Result:
    folder: Path
    pairs: int = 0
    notes: list[str] = field(default_factory=list)


def build_ground_truth(
    sources: list[Path],
    out: Path | None = None,
    settings: Settings | None = None,
    video_out: Path | None = None,
    overwrite: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Result:
    """Write pairs from the clips in `sources` into `out`, and the whole cleaned clip to `video_out`."""
    settings = settings or Settings()
    _check_options(sources, settings, video_out)
    result = Result(out or _beside(sources[0]))
    photos = [photo for source in sources if source.is_dir() for photo in open_clip(source).files]
    guard = Guard([*sources, *photos], overwrite)
    cleaned = guard.file(video_out, option="--video") if video_out else None
    folder = declare_pairs(guard, result.folder)
    refuse_existing([cleaned] if cleaned else [])
    clips = [_open(source, settings) for source in sources]
    tally = Tally(progress, sum(len(clip.span) for clip in clips))
    with ExitStack() as outputs:
        pairs = outputs.enter_context(write_pairs(folder, **asdict(settings)))
        video = outputs.enter_context(write_video(cleaned, clips[0].video)) if cleaned and clips[0].video else None
        sheet: list[np.ndarray] = []
        for clip, stem in zip(clips, unique_stems(sources), strict=True):
            cleaner = Cleaner(clip, settings.band, video, tally)
            for pair in cleaner.named(settings.frames) if settings.frames else cleaner.spread(settings.count):
                _add(pairs, f"{stem}-{pair.index:05d}", clip.path, pair, settings.split)
                sheet += _captioned(pair) if len(sheet) < 2 * SHEET_PAIRS else []
            result.notes += cleaner.notes
        write_rgb(pairs.folder / CONTACT_SHEET, grid(sheet, 4))
        result.pairs = len(pairs.records)
        result.notes += [f"{video_out}: {note}" for note in video.notes] if video else []
    return result


def _check_options(sources: list[Path], settings: Settings, video_out: Path | None) -> None:
    if video_out and len(sources) > 1:
        raise UsageError("--video takes one input video")
    if settings.sequence:
        require_a_sequence(sources)
    for folder in filter(Path.is_dir, sources):
        if not settings.sequence:
            raise UsageError(f"{folder}: is a folder; name its videos, or pass --sequence if it holds a clip's frames")
        if settings.start or settings.duration:
            raise UsageError(f"{folder}: photos have no times; drop --start and --duration, or choose with --frames")
        if video_out:
            raise UsageError(
                f"{folder}: photos have no frame rate; drop --video, and clean them with restore --sequence"
            )


def _beside(source: Path) -> Path:
    named = Path(os.path.abspath(source)) if source.name in ("", "..") else source  # noqa: PTH100
    return named.with_name(f"{name_of(source)}_gt")


def _open(source: Path, settings: Settings) -> Clip:
    clip = open_clip(source, settings.start, settings.duration)
    span = clip.span
    if len(span) < FEWEST_FRAMES:
        found = "is a still image" if clip.video and span == range(1) else f"gives {len(span)} frames"
        raise WeatherfixError(f"{source}: {found}; build-gt needs a clip of {FEWEST_FRAMES} frames or more")
    if outside := [index for index in settings.frames or [] if index not in span]:
        raise UsageError(f"{source}: has no frame {outside[0]}; choose from {span.start} to {span.stop - 1}")
    return clip


def _regions(height: int, width: int, split: int) -> Iterator[tuple[int, int, int, int]]:
    """(left, top, width, height) of each part, row by row."""
    side = math.isqrt(split)
    rows, columns = (pairwise([length * step // side for step in range(side + 1)]) for length in (height, width))
    for (top, bottom), (left, right) in product(rows, columns):
        yield left, top, right - left, bottom - top


def _add(pairs: PairWriter, name: str, source: Path, pair: Cleaned, split: int) -> None:
    for part, region in enumerate(_regions(pair.frame.shape[0], pair.frame.shape[1], split)):
        left, top, width, height = region
        box = np.s_[top : top + height, left : left + width]
        origin = {"source": str(source), "frame": pair.index, "region": region, "method": pair.method}
        pairs.add(f"{name}-{part:02d}" if split > 1 else name, pair.frame[box], pair.target[box], **origin)


def _captioned(pair: Cleaned) -> list[np.ndarray]:
    tiles = [shrink_to(picture, SHEET_SIDE).copy() for picture in (pair.frame, pair.target)]
    target = (pair.method, (200, 0, 0)) if pair.method == DEFAULT_VIDEO_MODEL else ("target", (0, 0, 0))
    for tile, (role, colour) in zip(tiles, [("input", (0, 0, 0)), target], strict=True):
        caption = f"{pair.index} {role}"
        cv2.rectangle(tile, (0, 0), (12 * len(caption), 24), colour, cv2.FILLED)
        cv2.putText(tile, caption, (4, 18), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (255, 255, 255), 1, cv2.LINE_AA)
    return tiles
