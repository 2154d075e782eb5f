"""Turning clips of falling snow or rain into a pair folder."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from itertools import pairwise, product
from pathlib import Path

import cv2
import numpy as np

from derain_cli.errors import UsageError, WeatherfixError
from derain_cli.ground_truth.band_pass import BandPass
from derain_cli.ground_truth.choice import Listed, Spread
from derain_cli.ground_truth.targets import Targets
from derain_cli.ground_truth.windows import FEWEST_FRAMES, Window, windows
from derain_cli.media.guard import Guard, refuse_existing
from derain_cli.media.images import write_rgb
from derain_cli.media.pairs import CONTACT_SHEET, PairWriter, declare_pairs, unique_stems, write_pairs
from derain_cli.media.pixels import grid, shrink_to
from derain_cli.media.video_reader import VideoReader
from derain_cli.media.video_writer import VideoWriter, write_video
from derain_cli.motion.alignment import Unusable
from derain_cli.parallel import map_ahead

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
    videos: list[Path],
    out: Path | None = None,
    settings: Settings | None = None,
    video_out: Path | None = None,
    overwrite: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Result:
    """Write pairs from `videos` into `out`, and the whole cleaned clip to `video_out`."""
    settings = settings or Settings()
    result = Result(out or videos[0].with_name(f"{videos[0].stem}_gt"))
    if video_out and len(videos) > 1:
        raise UsageError("--video takes one input video")
    guard = Guard(videos, overwrite)
    cleaned = guard.file(video_out, option="--video") if video_out else None
    folder = declare_pairs(guard, result.folder)
    refuse_existing([cleaned] if cleaned else [])
    readers = [_open(video, settings) for video in videos]
    done, total = 0, sum(len(reader.span) for reader in readers)
    with ExitStack() as outputs:
        pairs = outputs.enter_context(write_pairs(folder, **asdict(settings)))
        clip = outputs.enter_context(write_video(cleaned, readers[0])) if cleaned else None
        sheet: list[np.ndarray] = []
        for reader, stem in zip(readers, unique_stems(videos), strict=True):
            builder = _ClipBuilder(reader, stem, settings, pairs, sheet, clip)
            for window in windows(reader):
                builder.take(window)
                done += len(window.own)
                progress(done, total)
            result.notes += builder.finish()
        write_rgb(pairs.folder / CONTACT_SHEET, grid(sheet, 4))
        result.pairs = len(pairs.records)
        result.notes += [f"{video_out}: {note}" for note in clip.notes] if clip else []
    return result


def _open(video: Path, settings: Settings) -> VideoReader:
    reader = VideoReader(video, settings.start, settings.duration)
    span = reader.span
    if len(span) < FEWEST_FRAMES:
        found = "is a still image" if span == range(1) else f"gives {len(span)} frames"
        raise WeatherfixError(f"{video}: {found}; build-gt needs a video of {FEWEST_FRAMES} frames or more")
    if outside := [index for index in settings.frames or [] if index not in span]:
        raise UsageError(f"{video}: has no frame {outside[0]}; choose from {span.start} to {span.stop - 1}")
    return reader


def _regions(height: int, width: int, split: int) -> Iterator[tuple[int, int, int, int]]:
    """(left, top, width, height) of each part, row by row."""
    side = math.isqrt(split)
    rows, columns = (pairwise([length * step // side for step in range(side + 1)]) for length in (height, width))
    for (top, bottom), (left, right) in product(rows, columns):
        yield left, top, right - left, bottom - top


@dataclass
class _ClipBuilder:
    reader: VideoReader
    stem: str
    settings: Settings
    pairs: PairWriter
    sheet: list[np.ndarray]
    clip: VideoWriter | None

    def __post_init__(self) -> None:
        named = self.settings.frames
        self.choice = Listed(named) if named else Spread(self.reader.span, self.settings.count)
        self.taken = 0
        self.refusals: list[str] = []

    def take(self, window: Window) -> None:
        first = window.frames[0].index
        own = range(window.own[0].index, window.own[-1].index + 1)
        if not (self.clip or self.choice.wants(own)):
            return
        try:
            targets = Targets(window.frames, self.settings.band)
        except Unusable as reason:
            self.refusals.append(f"{self.reader.path}: frames {own.start} to {own.stop - 1} give no target: {reason}")
            if self.settings.frames and self.choice.wants(own):
                raise WeatherfixError(f"{self.refusals[-1]}; choose other --frames") from reason
            if self.clip:
                self.refusals[-1] += "; the video has them unchanged"
                for frame in window.own:
                    rgb = frame.rgb()
                    self.clip.write(frame, rgb, rgb)
            return
        chosen = self.choice.choose(own, lambda index: targets.score(index - first))
        needed = own if self.clip else chosen
        for index, pair in zip(needed, map_ahead(lambda index: targets.pair(index - first), needed), strict=True):
            if self.clip:
                self.clip.write(window.frames[index - first], *pair)
            if index in chosen:
                self._add(index, *pair)

    def _add(self, index: int, frame: np.ndarray, target: np.ndarray) -> None:
        name, split = f"{self.stem}-{index:05d}", self.settings.split
        for part, region in enumerate(_regions(frame.shape[0], frame.shape[1], split)):
            left, top, width, height = region
            box = np.s_[top : top + height, left : left + width]
            origin = {"source": str(self.reader.path), "frame": index, "region": region}
            self.pairs.add(f"{name}-{part:02d}" if split > 1 else name, frame[box], target[box], **origin)
        self.taken += 1
        if len(self.sheet) < 2 * SHEET_PAIRS:
            self.sheet += [_captioned(frame, f"{index} input"), _captioned(target, f"{index} target")]

    def finish(self) -> list[str]:
        if not self.taken:
            raise WeatherfixError(f"{self.refusals[0]}. Film from a tripod, or pick a still part with --start")
        if not self.settings.frames and self.taken < self.settings.count:
            return [*self.refusals, f"{self.reader.path}: gave {self.taken} of {self.settings.count} frames"]
        return self.refusals


def _captioned(picture: np.ndarray, caption: str) -> np.ndarray:
    small = shrink_to(picture, SHEET_SIDE).copy()
    cv2.rectangle(small, (0, 0), (12 * len(caption), 24), (0, 0, 0), cv2.FILLED)
    cv2.putText(small, caption, (4, 18), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (255, 255, 255), 1, cv2.LINE_AA)
    return small
