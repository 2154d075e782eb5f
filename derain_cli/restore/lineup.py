"""Which model serves which weather. Each shipped one is loaded when it is first needed."""

import threading
from pathlib import Path

import numpy as np

from derain_cli.backends.backend import Backend
from derain_cli.backends.choice import is_export, open_backend, settle_device
from derain_cli.errors import UsageError
from derain_cli.models.description import describe_model
from derain_cli.models.registry import DEFAULT_DETECTOR, DEFAULT_MODELS, DEFAULT_VIDEO_MODEL
from derain_cli.options import Kind, Precision
from derain_cli.restore.choice import KindChoice, choose_model, is_shipped
from derain_cli.restore.detection import Detector, Verdict
from derain_cli.restore.pipeline import Pipeline


class Lineup:
    """A named model takes the place of the default one for its job. Several threads may share a lineup."""

    def __init__(
        self, kind: KindChoice | None, model: str | Path | None, device: str, precision: Precision, tile: int | None
    ) -> None:
        self.model, self._precision, self._tile = choose_model(kind, model), precision, tile
        self._backends: dict[str | Path, Backend] = {}
        self._pipelines: dict[str | Path, Pipeline] = {}
        self._loading = threading.RLock()
        self._settle("cpu" if device == "auto" and is_export(self.model) else device)
        # The user's own file is loaded at once, so that a bad one is refused before any work.
        self.spec = describe_model(self.model).spec if is_shipped(self.model) else self._backend(self.model).spec
        if self.spec.detects and is_export(self.model):  # the other models are not bound to the CPU
            self._settle(device)
        if kind in DEFAULT_MODELS and self.spec.kind not in (kind, "both"):
            cause = "finds the weather itself" if self.spec.detects else f"removes {self.spec.kind}, not {kind}"
            raise UsageError(f"{model}: {cause}; drop --kind or choose another model")
        self.is_auto = kind == "auto" or self.spec.detects
        told = None if self.is_auto else kind or self.spec.kind
        self.kind = next((name for name in DEFAULT_MODELS if name == told), None)  # where the user's choice tells it
        self._is_named = model is not None and not self.spec.detects

    def detect(self, rgb: np.ndarray) -> Verdict:
        return self._detector()(rgb)

    def load_now(self, for_clips: bool) -> None:
        """For callers that time the work."""
        self._detector()
        for kind in DEFAULT_MODELS if self.is_auto else [self.kind]:
            (self.for_clips if for_clips else self.for_photos)(kind)

    def for_photos(self, kind: Kind | None) -> Pipeline:
        return self.for_lone_frames(kind) if kind and self.is_auto else self._pipeline(self.model)

    def for_lone_frames(self, kind: Kind) -> Pipeline:
        return self._pipeline(self.model if self._serves(kind) and not self.spec.uses_time else DEFAULT_MODELS[kind])

    def for_clips(self, kind: Kind | None) -> Pipeline:
        return self._pipeline(self.model if self._serves(kind) else DEFAULT_VIDEO_MODEL)

    def _detector(self) -> Detector:
        return Detector(self._backend(self.model if self.spec.detects else DEFAULT_DETECTOR))

    def _serves(self, kind: Kind | None) -> bool:
        return self._is_named and self.spec.kind in (kind, "both")

    def _settle(self, device: str) -> None:
        self.device, self.notes = settle_device(device)
        if self.device != "cpu" and not is_export(self.model):
            from derain_cli.backends.devices import torch_device

            torch_device(self.device)  # an absent one is refused now, and not for each file

    def _backend(self, model: str | Path) -> Backend:
        with self._loading:
            if model not in self._backends:
                # The same verdict on every machine, and no torch for photos that are left alone.
                self._backends[model] = (
                    open_backend(model, "cpu", "auto")
                    if model == DEFAULT_DETECTOR
                    else open_backend(model, self.device, self._precision)
                )
            return self._backends[model]

    def _pipeline(self, model: str | Path) -> Pipeline:
        with self._loading:
            if model not in self._pipelines:
                self._pipelines[model] = Pipeline(self._backend(model), self._tile, self.detect)
            return self._pipelines[model]
