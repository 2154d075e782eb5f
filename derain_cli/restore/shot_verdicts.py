"""Judging a clip shot by shot, as it streams by."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, islice

import cv2
import numpy as np

from derain_cli.media.pixels import to_uint8
from derain_cli.motion.shots import AROUND, THUMBNAIL_SIDE, change_between, is_beyond_following, is_cut
from derain_cli.options import Found
from derain_cli.restore.detection import SURE_ENOUGH, Verdict

SAMPLES = 4  # frames behind one verdict
OPENING = 13  # frames of a shot that wait for its first verdict
INTERVAL = 12  # frames between later samples
SURE_AT_A_GLANCE = 0.9  # a whip pan is many shots of one frame, each a chance to be wrong


def thumbnail_of(rgb: np.ndarray) -> np.ndarray:
    step = max(1, min(rgb.shape[:2]) // (4 * THUMBNAIL_SIDE))
    grey = cv2.cvtColor(to_uint8(rgb[::step, ::step]), cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, (THUMBNAIL_SIDE,) * 2, interpolation=cv2.INTER_AREA)


def _numbered_by_shot[T](frames: Iterable[T], thumbnail: Callable[[T], np.ndarray]) -> Iterator[tuple[int, T]]:
    """It looks only back, at the largest recent change, so that no frame waits and repeated ones make no cuts."""
    recent: deque[float] = deque(maxlen=2 * AROUND)
    shot, before = 0, None
    for frame in frames:
        small = thumbnail(frame)
        if before is not None:
            change = change_between(before, small)
            if is_beyond_following(change, small):
                shot += 1
            else:
                shot += is_cut([max(recent, default=change), change], 1)
                recent.append(change)
        before = small
        yield shot, frame


def judge_shots[T](
    frames: Iterable[T], judge: Callable[[T], Verdict], thumbnail: Callable[[T], np.ndarray]
) -> Iterator[tuple[T, Verdict]]:
    """Each frame with the verdict in force. Within a shot, only `SAMPLES` later samples can overturn one."""
    verdict = None
    for _, numbered in groupby(_numbered_by_shot(frames, thumbnail), lambda pair: pair[0]):
        shot = (frame for _, frame in numbered)
        opening = deque(islice(shot, OPENING))
        first = Verdict.of_all([judge(frame) for frame in islice(opening, 0, None, -(-len(opening) // SAMPLES))])
        if verdict is None or len(opening) >= SAMPLES or _overturns(first, verdict, SURE_AT_A_GLANCE):
            verdict = first
        while opening:
            yield opening.popleft(), verdict
        samples: deque[Verdict] = deque(maxlen=SAMPLES)
        for count, frame in enumerate(shot, 1):
            if count % INTERVAL == 0:
                samples.append(judge(frame))
                fresh = Verdict.of_all(list(samples))
                if len(samples) == SAMPLES and _overturns(fresh, verdict, SURE_ENOUGH):
                    verdict = fresh
                    samples.clear()
            yield frame, verdict


def _overturns(fresh: Verdict, held: Verdict, certainty: float) -> bool:
    """Weather needs certainty both to begin and to end, or a close call would flicker."""
    if fresh.kind == held.kind:
        return False
    begins = held.kind == "none"
    return (1 - fresh.chances[0] if begins else fresh.confidence) >= certainty


class Findings:
    """Of a whole clip: the weather that most frames have, if any has some."""

    def __init__(self) -> None:
        self._frames: Counter[Found] = Counter()
        self._confidences: dict[Found, float] = defaultdict(float)

    def noted[T](self, judged: Iterable[tuple[T, Verdict | None]]) -> Iterator[tuple[T, Verdict | None]]:
        for frame, verdict in judged:
            if verdict:
                self._frames[verdict.kind] += 1
                self._confidences[verdict.kind] += verdict.confidence
            yield frame, verdict

    @property
    def kind(self) -> Found | None:
        return max(self._frames, key=lambda kind: (kind != "none", self._frames[kind]), default=None)

    @property
    def confidence(self) -> float | None:
        return self._confidences[self.kind] / self._frames[self.kind] if self.kind else None
