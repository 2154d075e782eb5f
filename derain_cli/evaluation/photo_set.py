"""A data set of photos, scored one by one."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from derain_cli.errors import UsageError
from derain_cli.evaluation.results import INPUT, Evaluation, Row
from derain_cli.evaluation.scoring import Scorer
from derain_cli.media.clip_listing import videos_left_out
from derain_cli.media.images import read_rgb
from derain_cli.media.listing import list_photos
from derain_cli.media.pairs import Pair, detect_pairs, files_of, find_results, find_sides, read_same_size
from derain_cli.options import SideBySide
from derain_cli.parallel import map_ahead
from derain_cli.restore.restorer import Restorer


class PhotoSet:
    """`finished` says where other tools' results are, by method."""

    def __init__(
        self, data: Path, targets: Path | None, finished: dict[str, Path], side_by_side: SideBySide | None
    ) -> None:
        self.pairs = pairs = detect_pairs(data, targets, side_by_side)
        if side_by_side and not pairs[0].side_by_side:
            raise UsageError(f"{data}: its targets are files of their own; drop --side-by-side")
        self.inputs = inputs = [pair.input for pair in pairs] or list_photos(data)
        self.finished = {method: find_results(inputs, source) for method, source in finished.items()}
        inputs_at = find_sides(data, targets)[0]
        self.names = [path.name if path == inputs_at else path.relative_to(inputs_at).as_posix() for path in inputs]
        self.has_targets = bool(pairs)
        self.files = [*files_of(data, pairs), *inputs, *(path for paths in self.finished.values() for path in paths)]
        counted = f"{len(inputs)} pairs" if pairs else f"{len(inputs)} photos without targets"
        self.description = counted + videos_left_out(inputs_at)

    def score(
        self, into: Evaluation, scorer: Scorer, restorers: dict[str, Restorer], progress: Callable[[int, int], None]
    ) -> None:
        items: Sequence[Pair | Path] = self.pairs or self.inputs
        for index, (picture, target) in enumerate(map_ahead(_read, items, workers=1)):
            path, name, megapixels = self.inputs[index], self.names[index], picture.size / 3e6
            unprocessed = scorer(picture, target)
            into.rows.append(Row(name, INPUT, unprocessed, megapixels))
            for method in [*restorers, *self.finished]:
                if method in restorers:
                    started = time.perf_counter()
                    output = restorers[method](picture)
                    seconds = time.perf_counter() - started
                else:
                    output, seconds = read_same_size(self.finished[method][index], picture, path), None
                row = Row(name, method, scorer(output, target), megapixels, seconds)
                into.rows.append(row)
                into.add_case(row, scorer.concern(unprocessed, row.scores, picture, output), picture, output)
            progress(index + 1, len(items))


def _read(item: Pair | Path) -> tuple[np.ndarray, np.ndarray | None]:
    return item.read() if isinstance(item, Pair) else (read_rgb(item), None)
