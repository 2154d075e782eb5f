"""The Python entry point."""

import sys
from collections.abc import Iterable, Iterator
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from derain_cli.errors import UsageError
from derain_cli.media.clips import with_results
from derain_cli.options import Precision
from derain_cli.restore.choice import KindChoice
from derain_cli.restore.detection import Verdict
from derain_cli.restore.inputs import Wrap, is_tensor, unwrap
from derain_cli.restore.lineup import Lineup
from derain_cli.restore.mask import Mask
from derain_cli.restore.treatment import Treatment


class Restorer:
    """Removes weather from pictures: NumPy arrays, PIL images or torch tensors, each returned in kind.

    >>> clean = Restorer()(rgb)

    By default each picture is judged, and one without weather comes back as it is. `kind` names the weather instead,
    and `model` is a registry name, a weights file or an export. `strength` scales the change, from 0 to 1. `mask` is a
    file or a picture, black where nothing may change. `tile` overrides the tile size. A model takes a moment to load
    when it is first needed, so keep one `Restorer` for many pictures.
    """

    def __init__(
        self,
        kind: KindChoice | None = None,
        model: str | Path | None = None,
        device: str = "auto",
        strength: float = 1.0,
        precision: Precision = "auto",
        tile: int | None = None,
        mask: Any = None,
    ) -> None:
        if not 0 <= strength <= 1:
            raise UsageError(f"strength must be from 0 to 1, not {strength}")
        if precision not in ("auto", "float32"):
            raise UsageError(f"precision must be auto or float32, not {precision!r}")
        lineup = Lineup(kind, model, device, precision, tile)
        self.treatment = Treatment(lineup, strength, None if mask is None else Mask.of(mask))
        self.model, self.spec, self.device, self.notes = lineup.model, lineup.spec, lineup.device, lineup.notes
        if self.treatment.mask and self.treatment.mask.is_black:
            self.notes.append(f"{self.treatment.mask.name} is all black, so nothing is restored")

    def detect(self, picture: Any) -> Verdict:
        """What is falling in one picture: its `kind` is snow, rain or none, with a `confidence`."""
        return self.treatment.lineup.detect(unwrap(picture)[0])

    def __call__[T](self, picture: T) -> T:
        """Restore one picture, or a tensor's batch of them.

        An array is (H, W, 3) RGB and a tensor (3, H, W): uint8, uint16, or float in 0..1.
        """
        batch: Any = picture
        if is_tensor(batch) and batch.ndim == 4:
            return sys.modules["torch"].stack(self.frames(batch)) if len(batch) else batch.clone()
        return self.frames([picture])[0]

    def frames[T](self, frames: Iterable[T]) -> list[T]:
        """Restore pictures of one size, each as a call would. On CUDA they go through the network in batches."""
        unwrapped = [unwrap(frame) for frame in frames]
        originals = [rgb for rgb, _ in unwrapped]
        if len({rgb.shape for rgb in originals}) > 1:
            raise ValueError("expected frames of one size; restore pictures of different sizes one by one")
        results = self.treatment.pictures([(rgb, self.treatment.verdict_on(rgb)) for rgb in originals])
        return [_as_new(*before, after) for before, after in zip(unwrapped, results, strict=True)]

    def stream[T](self, frames: Iterable[T]) -> Iterator[T]:
        """Yield the consecutive frames of a clip restored, a few frames behind, in constant memory.

        Weather is judged shot by shot. Unless `model` names another, the model is the one that uses time.
        """

        def restore(unwrapped: Iterator[tuple[np.ndarray, Wrap]]) -> Iterator[np.ndarray]:
            return self.treatment.clip(self.treatment.judged(map(itemgetter(0), unwrapped), np.asarray))

        copies = ((rgb.copy(), wrap) for rgb, wrap in map(unwrap, frames))  # cameras and decoders reuse their buffers
        for (_, wrap), after in with_results(restore, copies):
            yield wrap(after)


def _as_new(original: np.ndarray, wrap: Wrap, restored: np.ndarray) -> Any:
    return wrap(restored.copy() if restored is original else restored)
