"""Restoring frames from the frames around them, in constant memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby, islice

import cv2
import numpy as np

from derain_cli.motion.candidates import FRAMES_AFTER, FRAMES_BEFORE, GROUP, Group, View
from derain_cli.motion.planes import changed_like, from_blocks
from derain_cli.motion.shots import AROUND, THUMBNAIL_SIDE, change_between, is_beyond_following, is_cut, is_repeat
from derain_cli.parallel import map_ahead
from derain_cli.restore.detection import Verdict
from derain_cli.restore.tiling import Tiler

Judged = tuple[np.ndarray, Verdict | None]
PhotoModel = Callable[[list[np.ndarray], Verdict | None], list[np.ndarray]]  # for a frame and its repeats
Wanted = Callable[[np.ndarray], np.ndarray | None]  # a picture's map, zero where it needs no work

CUT_LOOKAHEAD = 2
MOST_REPEATS = 8  # a picture that stands for longer ends its shot, since what waits for the next must stay in memory


@dataclass
class _Moment:
    """A frame and its repeats."""

    frames: list[np.ndarray]
    verdict: Verdict | None
    view: View
    change: float  # from the moment before
    follows_on: bool  # as far as can be told without looking for a cut
    shot: int = 0


def _moments(frames: Iterable[Judged]) -> Iterator[_Moment]:
    last: _Moment | None = None
    before: np.ndarray = np.empty(0)
    for rgb, verdict in frames:
        view = View.of(rgb)
        follows_on = last is not None and last.frames[0].shape == rgb.shape and len(last.frames) <= MOST_REPEATS
        if last and follows_on and is_repeat(last.view.planes, view.planes):
            last.frames.append(rgb)
            continue
        if last:
            yield last
        thumbnail = cv2.resize(view.guide, (THUMBNAIL_SIDE,) * 2, interpolation=cv2.INTER_AREA)
        change = change_between(before, thumbnail) if follows_on else 0
        last = _Moment([rgb], verdict, view, change, follows_on and not is_beyond_following(change, thumbnail))
        before = thumbnail
    if last:
        yield last


def _in_shots(moments: Iterator[_Moment]) -> Iterator[_Moment]:
    """The same moments, each with the number of its shot."""
    past: deque[float] = deque(maxlen=AROUND)
    coming, shot = deque(islice(moments, CUT_LOOKAHEAD)), 0
    while True:
        coming.extend(islice(moments, 1))
        if not coming:
            return
        moment = coming.popleft()
        changes = [*past, moment.change, *(later.change for later in coming if later.follows_on)]
        if moment.follows_on and not is_cut(changes, len(past)):
            past.append(moment.change)
        else:
            shot += 1
        moment.shot = shot
        yield moment


def _in_groups(shot: Iterator[_Moment]) -> Iterator[tuple[_Moment, Group, int]]:
    """Each moment, with the group that knows its surroundings and its number there."""
    waiting: deque[_Moment] = deque()
    views: dict[int, View] = {}
    first = 0
    while True:
        for moment in islice(shot, GROUP + FRAMES_AFTER - len(waiting)):
            views[first + len(waiting)] = moment.view
            waiting.append(moment)
        if not waiting:
            return
        members = range(first, first + min(GROUP, len(waiting)))
        group = Group(views.__getitem__, range(min(views), first + len(waiting)), members)
        for index in members:
            yield waiting.popleft(), group, index
        first = members.stop
        views = {index: view for index, view in views.items() if index >= first - FRAMES_BEFORE}


def _by_blocks(wanted: np.ndarray | None) -> np.ndarray | None:
    return None if wanted is None else cv2.dilate(wanted, np.ones((2, 2), np.uint8), anchor=(0, 0))[::2, ::2]


def restore_in_time(
    frames: Iterable[Judged], network: Tiler, photo_model: PhotoModel | None, wanted: Wanted, workers: int
) -> Iterator[np.ndarray]:
    """Yield each frame restored. A frame that has no neighbours goes to `photo_model`, if there is one."""

    def restore(job: tuple[_Moment, Group, int]) -> list[np.ndarray]:
        moment, group, index = job
        if photo_model and len(group.shot) == 1:
            return photo_model(moment.frames, moment.verdict)
        (blocks,) = network([group.blocks(index)], wanted=_by_blocks(wanted(moment.frames[0])))
        planes = from_blocks(blocks)
        return [changed_like(rgb, moment.view.planes, planes) for rgb in moment.frames]

    shots = groupby(_in_shots(_moments(frames)), lambda moment: moment.shot)
    jobs = chain.from_iterable(_in_groups(shot) for _, shot in shots)
    for restored in map_ahead(restore, jobs, workers):
        yield from restored
