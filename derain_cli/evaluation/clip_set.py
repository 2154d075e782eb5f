"""A data set of clips, scored as they stream by."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from statistics import fmean

import numpy as np

from derain_cli.errors import UsageError, WeatherfixError
from derain_cli.evaluation.metrics import Flicker
from derain_cli.evaluation.results import INPUT, Evaluation, Row
from derain_cli.evaluation.scoring import Scorer, Scores
from derain_cli.media.clip_listing import clips_in, find_clips, require_a_sequence
from derain_cli.media.clips import Clip, Tally, name_of, open_clip, require_same_size, with_results
from derain_cli.media.name_matching import match_by_name
from derain_cli.media.pairs import files_of, find_sides, loose_targets, scene_pairs
from derain_cli.restore.restorer import Restorer

Results = Iterator[tuple[np.ndarray, np.ndarray]]  # each frame before and after


@dataclass(frozen=True)
class _Item:
    input: Clip
    target: Clip | None
    finished: dict[str, Clip]


class ClipSet:
    """`finished` says where other tools' results are, by method."""

    def __init__(self, data: Path, targets: Path | None, finished: dict[str, Path], sequence: bool) -> None:
        inputs_at, targets_at = find_sides(data, targets)
        if sequence and not targets_at and scene_pairs(data):
            raise UsageError(f"{data}: holds its targets among its frames, so it is scored as photos; drop --sequence")
        inputs = find_clips(inputs_at, sequence)

        def partners(source: Path, role: str) -> list[Path]:
            loose = source == data != inputs_at
            found = loose_targets(clips_in(source, sequence)) if loose else find_clips(source, sequence)
            named_directly = inputs == [inputs_at] or found == [source]
            return found if named_directly and len(inputs) == len(found) else match_by_name(inputs, found, role)

        wanted = partners(targets_at, "target") if targets_at else []
        results = {method: partners(source, "restored clip") for method, source in finished.items()}
        paths = [*inputs, *wanted, *(path for paths in results.values() for path in paths)]
        if sequence:
            require_a_sequence(paths)
        clips = {path: open_clip(path) for path in paths}
        self.items = []
        for index, path in enumerate(inputs):
            target = clips[wanted[index]] if wanted else None
            others = {method: clips[paths[index]] for method, paths in results.items()}
            _require_alike(clips[path], [*filter(None, [target]), *others.values()])
            self.items.append(_Item(clips[path], target, others))
        self.has_targets = bool(wanted)
        self.frames = sum(len(item.input.span) for item in self.items)
        folders = filter(None, (inputs_at, targets_at))
        self.files = [*files_of(data, []), *folders, *paths, *(file for clip in clips.values() for file in clip.files)]
        counted = f"{len(inputs)} pairs of clips" if wanted else f"{len(inputs)} clips without targets"
        self.description = f"{counted}, {self.frames} frames"

    def score(
        self, into: Evaluation, scorer: Scorer, restorers: dict[str, Restorer], progress: Callable[[int, int], None]
    ) -> None:
        """Each method reads the clip anew, so that memory does not grow with their number."""
        tally = Tally(progress, self.frames * (1 + len(restorers) + len(self.items[0].finished)))
        for item in self.items:
            name = item.input.path.name if item.input.video else name_of(item.input.path)
            unprocessed: list[Scores] = []
            for method in [INPUT, *restorers, *item.finished]:
                started, pixels = time.perf_counter(), 0
                frames = unprocessed if method == INPUT else []
                shown: tuple[float, np.ndarray, np.ndarray, int] | None = None
                for index, (before, after, scores) in enumerate(
                    tally.counted(_scored(item, method, restorers, scorer))
                ):
                    frames.append(scores)
                    pixels += before.size // 3
                    concern = scorer.concern(unprocessed[index], scores, before, after)
                    if shown is None or concern > shown[0]:
                        shown = concern, before, after, index
                seconds = time.perf_counter() - started if method in restorers else None
                means = {metric: _mean(frames, metric) for metric in scorer.metrics}
                into.rows.append(Row(name, method, means, pixels / 1e6, seconds, len(frames)))
                if shown and method != INPUT:
                    into.add_case(into.rows[-1], *shown)


def _require_alike(clip: Clip, others: list[Clip]) -> None:
    """Before any work, which for a long clip takes a long time."""
    for other in others:
        if len(other.span) != len(clip.span):
            counts = f"has {len(other.span)} frames, but {clip.path} has {len(clip.span)}"
            raise WeatherfixError(f"{other.path}: {counts}; cut them to the same frames")
        require_same_size(other.path, other.size, clip.path, clip.size)


def _results(item: _Item, method: str, restorers: dict[str, Restorer]) -> Results:
    pictures = item.input.pictures()
    if method in restorers:
        return with_results(restorers[method].stream, pictures)
    if method in item.finished:
        return zip(pictures, item.finished[method].pictures(), strict=True)
    return ((picture, picture) for picture in pictures)


def _scored(
    item: _Item, method: str, restorers: dict[str, Restorer], scorer: Scorer
) -> Iterator[tuple[np.ndarray, np.ndarray, Scores]]:
    flicker = Flicker(scorer.protocol.channel)
    targets = item.target.pictures() if item.target else repeat(None)
    for (before, after), target in zip(_results(item, method, restorers), targets, strict=bool(item.target)):
        yield before, after, scorer(after, target) | ({} if target is None else {"flicker": flicker(after, target)})


def _mean(frames: list[Scores], metric: str) -> float | None:
    known = [score for scores in frames if (score := scores[metric]) is not None]
    return fmean(known) if known else None
