"""The training loop."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch

from derain_cli import __version__
from derain_cli.backends.devices import choose_device
from derain_cli.errors import UsageError, WeatherfixError
from derain_cli.media.atomic import write_bytes
from derain_cli.media.images import write_rgb
from derain_cli.networks.weights import Model, save_model
from derain_cli.parallel import placement
from derain_cli.restore.runner import Runner
from derain_cli.training.batches import fresh_batches, reused, worker_count
from derain_cli.training.distributed import largest, process_group
from derain_cli.training.learner import Learner, starting_model
from derain_cli.training.patches import Patches
from derain_cli.training.recipe import Recipe
from derain_cli.training.run_folder import RunFolder, load_checkpoint, save_checkpoint
from derain_cli.training.sources import load_sources
from derain_cli.training.validation import Validation


@dataclass
class Status:
    step: int = 0
    saved_step: int = 0
    adversarial_steps: int = 0
    seconds: float = 0.0
    data_seconds: float = 0.0  # the part spent waiting for batches
    share_done: float = 0.0
    loss: float | None = None  # a running mean
    val_psnr: float | None = None
    best_psnr: float | None = None


def train(
    recipe: Recipe,
    out: Path,
    device: str = "auto",
    resume: bool = False,
    overwrite: bool = False,
    progress: Callable[[Status], None] = lambda status: None,
) -> Status:
    """Train into the folder `out`. After Ctrl-C or SIGTERM it saves, then raises KeyboardInterrupt."""
    chosen = choose_device(device)
    with process_group(chosen):
        return _Run(recipe, RunFolder(out), chosen, resume, overwrite).train(progress)


def learning_rate(recipe: Recipe, step: int, share_done: float) -> float:
    """A warm-up, a plateau, then a straight fall to zero."""
    settings = recipe.optimiser
    warmth = min(1, (step + 1) / (settings.warmup_steps + 1))
    return settings.learning_rate * warmth * min(1, (1 - share_done) / max(settings.decay_share, 1e-9))


class _Run:
    def __init__(self, recipe: Recipe, folder: RunFolder, device: torch.device, resume: bool, overwrite: bool) -> None:
        self.recipe, self.folder, self.device = recipe, folder, device
        self.writes = placement().rank == 0
        self.status = Status()
        self.past_plateau = False
        if resume:
            self._resume()
        else:
            self.learner = Learner(starting_model(recipe), recipe, device)
        # On a smaller patch the 7×7 filters see mostly padding, and oneDNN gets their bfloat16 gradients wrong.
        if recipe.data.patch < (least := 3 * self.learner.model.network.size_multiple):
            raise UsageError(f"--patch must be at least {least} for this network")
        sources, held_out = load_sources(recipe.data)
        workers = max(1, worker_count(device) * placement().world_size)
        self.patches = Patches(sources, recipe, self.learner.model.kind, recipe.seed, workers)
        self.validation = Validation(recipe, held_out, self.learner.model.kind)
        if self.writes:
            if not resume:
                folder.clear(overwrite)
            write_bytes(folder.recipe, recipe.to_toml().encode())
            save_checkpoint(folder.checkpoint, self._state())

    def _resume(self) -> None:
        state = load_checkpoint(self.folder.checkpoint)
        before, best_psnr = Recipe.model_validate(state["recipe"]), state["status"]["best_psnr"]
        for name in ("model", "kind", "size", "network", "init", "optimiser"):
            if getattr(before, name) != getattr(self.recipe, name):
                raise UsageError(f"{self.folder.path}: `{name}` cannot change on resume; start a new run with --init")
        reached = state["status"]["step"], state["status"]["seconds"]
        if self.recipe.share_done(*reached) < before.share_done(*reached) and state["past_plateau"]:
            state = load_checkpoint(self.folder.plateau)  # a longer run has not begun its decay here
        self.learner = Learner(Model(**state["model"]), self.recipe, self.device)
        self.learner.load_state(state["learner"])
        self.status = Status(**state["status"] | {"best_psnr": best_psnr})
        self.status.share_done = self.recipe.share_done(self.status.step, self.status.seconds)
        self.past_plateau = state["past_plateau"]

    def train(self, progress: Callable[[Status], None]) -> Status:
        recipe, status = self.recipe, self.status
        plateau_end = 1 - max(recipe.optimiser.decay_share, recipe.loss.adversarial_share)
        started = time.monotonic() - status.seconds
        batches = reused(partial(fresh_batches, self.patches, self.device), recipe.data.reuse, status.step)
        with _stop_requests() as stop:
            while status.share_done < 1:
                if self._share_after_step() > plateau_end and not self.past_plateau:
                    if self.writes:
                        save_checkpoint(self.folder.plateau, self._state())
                    self.past_plateau = True
                asked = time.monotonic()
                batch = next(batches)
                status.data_seconds += time.monotonic() - asked
                self._learn(batch)
                status.seconds, stopping = largest([time.monotonic() - started, stop.is_set()], self.device)
                status.share_done = recipe.share_done(status.step, status.seconds)
                if self.writes and (stopping or status.share_done >= 1 or status.step % recipe.validate_every == 0):
                    self._validate_and_save()
                progress(status)
                if stopping:
                    raise KeyboardInterrupt
        return status

    def _share_after_step(self) -> float:
        step = self.status.step
        return self.recipe.share_done(step + 1, self.status.seconds * (1 + 1 / max(step, 1)))

    def _learn(self, batch: torch.Tensor) -> None:
        recipe, status = self.recipe, self.status
        # Judged at the step's end, so that even a very short run has an adversarial step.
        adversarial = self.learner.objective.discriminator is not None and recipe.loss.adversarial_share > 0
        adversarial = adversarial and self._share_after_step() > 1 - recipe.loss.adversarial_share
        loss = self.learner.step(batch, learning_rate(recipe, status.step, status.share_done), adversarial)
        if not math.isfinite(loss):
            raise WeatherfixError(
                f"the loss is not finite at step {status.step + 1}; {self.folder.path} keeps the last good checkpoint."
                " Try a lower learning rate"
            )
        status.step += 1
        status.adversarial_steps += adversarial
        status.loss = loss if status.loss is None else 0.99 * status.loss + 0.01 * loss

    def _validate_and_save(self) -> None:
        status, folder, model = self.status, self.folder, self.learner.model
        status.val_psnr, sheet = self.validation(Runner(model.network.eval(), self.device, self.learner.dtype))
        status.saved_step = status.step
        improved = status.best_psnr is None or status.val_psnr > status.best_psnr
        if improved:
            status.best_psnr = status.val_psnr
        model.training = {
            "weatherfix": __version__,
            "device": self.device.type,
            "processes": placement().world_size,
            "recipe": self.recipe.model_dump(mode="json", exclude_none=True),
            **asdict(status),
        }
        for path in [folder.last, folder.best] if improved else [folder.last]:
            save_model(model, path)
        save_checkpoint(folder.checkpoint, self._state())
        write_rgb(folder.samples / f"step-{status.step:07d}.jpg", sheet)
        folder.append_to_log(asdict(status))

    def _state(self) -> dict[str, Any]:
        model = self.learner.model
        return {
            "recipe": self.recipe.model_dump(mode="json"),
            "model": {"architecture": model.architecture, "settings": model.settings, "kind": model.kind},
            "learner": self.learner.state(),
            "status": asdict(self.status),
            "past_plateau": self.past_plateau,
        }


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Turn Ctrl-C and SIGTERM into a flag, so that a step is never cut in half."""
    stop = threading.Event()
    signals = [signal.SIGINT, signal.SIGTERM] if threading.current_thread() is threading.main_thread() else []
    handlers = {number: signal.signal(number, lambda *_: stop.set()) for number in signals}
    try:
        yield stop
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
