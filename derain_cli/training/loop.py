"""The training loop."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from operator import attrgetter
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import torch

from derain_cli import __version__
from derain_cli.backends.backend import NotFinite
from derain_cli.backends.choice import settle_device
from derain_cli.backends.devices import torch_device
from derain_cli.backends.torch_backend import TorchBackend
from derain_cli.errors import UsageError, WeatherfixError, is_out_of_memory
from derain_cli.media.atomic import write_bytes
from derain_cli.models.registry import REGISTRY, weights_file
from derain_cli.networks.weights import Model, load_model, save_model
from derain_cli.parallel import placement
from derain_cli.stopping import stop_requests
from derain_cli.training.batches import fresh_batches, mirrored, reused, worker_count
from derain_cli.training.distributed import largest, process_group
from derain_cli.training.learner import Learner, starting_model
from derain_cli.training.merge_fitting import fit_merge
from derain_cli.training.recipe import RECIPE_NAME, Recipe
from derain_cli.training.run_folder import (
    BEST,
    CHECKPOINT,
    LAST,
    PLATEAU,
    RunFolder,
    find_checkpoint,
    load_checkpoint,
    open_run,
)
from derain_cli.training.schedule import is_adversarial, learning_rate, plateau_end
from derain_cli.training.sources import load_sources, source_files
from derain_cli.training.status import Status
from derain_cli.training.validation import Validation


def train(
    recipe: Recipe,
    out: Path,
    device: str = "auto",
    resume: bool = False,
    overwrite: bool = False,
    progress: Callable[[Status], None] = lambda status: None,
    recipe_file: Path | None = None,
) -> Status:
    """Train into the folder `out`. After a stop signal it saves, then raises KeyboardInterrupt."""
    chosen = torch_device(settle_device(device)[0])
    _require_utf_8([recipe.init, *recipe.data.model_dump().values()])
    reads = source_files(recipe.data)
    if resume:
        find_checkpoint(out / CHECKPOINT)
    else:
        reads += filter(None, [recipe_file, weights_file(recipe.init) if recipe.init else None])
    with ExitStack() as held:
        folder = held.enter_context(open_run(out, reads, resume, overwrite)) if placement().rank == 0 else None
        held.enter_context(process_group(chosen))
        try:
            return _Run(recipe, out, folder, chosen, resume).train(progress)
        except Exception as error:
            # The system kills the largest process when memory runs out, which may be one of the loader's.
            if is_out_of_memory(error) or str(error).startswith("DataLoader worker (pid"):
                cause = (
                    "ran out of memory" if is_out_of_memory(error) else "lost a data worker, likely for lack of memory"
                )
                raise WeatherfixError(f"{out}: training {cause}; lower --batch or --patch") from error
            raise


def _require_utf_8(settings: list[Any]) -> None:
    """TOML holds no other names."""
    for setting in settings:
        for name in map(str, setting if isinstance(setting, list) else [setting]):
            if name.encode(errors="replace").decode() != name:
                raise UsageError(f"{name}: this name is not UTF-8; rename the folder, or give a link to it")


class _Run:
    """Only the first of torchrun's processes has a `folder` to write to."""

    def __init__(self, recipe: Recipe, out: Path, folder: RunFolder | None, device: torch.device, resume: bool) -> None:
        self.recipe, self.out, self.folder, self.device = recipe, out, folder, device
        validation: type[Validation] = resolve_name(REGISTRY[recipe.model].validation)
        self.status = Status(validation.MEASURE)
        self.past_plateau = False
        if resume:
            self._resume()
        else:
            self.learner = Learner(starting_model(recipe), recipe, device)
            before = self.learner.model.training
            self.status.earlier_steps = before.get("earlier_steps", 0) + before.get("step", 0)
        # On a smaller patch the 7×7 filters see mostly padding, and oneDNN gets their bfloat16 gradients wrong.
        spec = self.learner.model.spec
        if recipe.data.patch < (least := 3 * spec.size_multiple * (2 if spec.uses_time else 1)):
            raise UsageError(f"--patch must be at least {least} for this network")
        if spec.detects and recipe.data.batch * math.ceil(recipe.data.patch / 32) < 2:  # one value has no variance
            raise UsageError("the detector needs a --batch above 1 or a --patch above 32")
        if recipe.merge_steps and not (spec.guided and recipe.data.augment):
            raise UsageError("merge_steps needs a guided network and data.augment; drop it")
        self.sources, held_out = load_sources(recipe.data, by_folder=spec.detects)
        workers = max(1, worker_count(device) * placement().world_size)
        self.samples = self.learner.samples(self.sources, recipe, spec, recipe.seed, workers)
        unseen = self.learner.samples(held_out, recipe, spec, recipe.seed + 1) if held_out else None
        self.validation = validation(recipe.data, unseen)
        if folder:
            self._set_the_bar(folder)
            write_bytes(folder / RECIPE_NAME, recipe.to_toml().encode())
            folder.save_checkpoint(CHECKPOINT, self._state())

    def _set_the_bar(self, folder: RunFolder) -> None:
        """Score what training has to beat. A resumed run does so again, as its validation data may have changed."""
        status, best = self.status, folder / BEST
        status.input_score = self.validation(None)[0]
        if best.location.exists():
            status.best_score = self._validate(load_model(best.path))[0]
        else:
            status.best_score, status.best_step = self._validate(self.learner.model)[0], status.step
            save_model(self.learner.model, best)

    def _validate(self, model: Model) -> tuple[float, np.ndarray]:
        backend = TorchBackend(model.network.eval(), model.spec, self.device, self.learner.dtype)
        try:
            return self.validation(backend)
        except NotFinite as error:
            raise self._diverged("the network's result") from error

    def _diverged(self, what: str) -> WeatherfixError:
        return WeatherfixError(
            f"{what} is not finite after step {self.status.step}; {self.out} keeps the last good checkpoint."
            " Try a lower learning rate"
        )

    def _resume(self) -> None:
        state = load_checkpoint(self.out / CHECKPOINT)
        before = Recipe.model_validate(state["recipe"] | {"synthesis": {}})  # which may be of an earlier version
        best_step = state["status"].get("best_step")
        for name in ("model", "kind", "size", "network", "init", "optimiser", "loss.discriminator"):
            if attrgetter(name)(before) != attrgetter(name)(self.recipe):
                raise UsageError(f"{self.out}: `{name}` cannot change on resume; start a new run with --init")
        reached = state["status"]["step"], state["status"]["seconds"]
        if self.recipe.share_done(*reached) < before.share_done(*reached) and state["past_plateau"]:
            state = load_checkpoint(self.out / PLATEAU)  # a longer run has not begun its decay here
        self.learner = Learner(Model(**state["model"]), self.recipe, self.device)
        self.learner.load_state(state["learner"])
        self.status = Status.of_record(state["status"] | {"best_step": best_step}, self.status.measure)
        self.status.share_done = self.recipe.share_done(self.status.step, self.status.seconds)
        self.past_plateau = state["past_plateau"]

    def train(self, progress: Callable[[Status], None]) -> Status:
        recipe, status = self.recipe, self.status
        started = time.monotonic() - status.seconds
        fresh = partial(fresh_batches, self.samples, self.device)
        batches = reused(fresh, partial(mirrored, self.samples), recipe.data.reuse, status.step)
        with stop_requests() as stop, closing(batches):
            while status.share_done < 1:
                if self._share_after_step() > plateau_end(recipe) and not self.past_plateau:
                    if self.folder:
                        self.folder.save_checkpoint(PLATEAU, self._state())
                    self.past_plateau = True
                asked = time.monotonic()
                batch = next(batches)
                status.data_seconds += time.monotonic() - asked
                self._learn(batch)
                status.seconds, stopping = largest([time.monotonic() - started, stop.is_set()], self.device)
                status.share_done = recipe.share_done(status.step, status.seconds)
                if self.folder and (stopping or status.share_done >= 1 or status.step % recipe.validate_every == 0):
                    self._validate_and_save(self.folder)
                progress(status)
                if stopping:
                    raise KeyboardInterrupt
        if status.merge_steps < recipe.merge_steps:
            self._fit_merge(progress)
        return status

    def _fit_merge(self, progress: Callable[[Status], None]) -> None:
        """It is saved only when whole, so after a stop it begins again."""
        for step, loss in enumerate(fit_merge(self.learner.model, self.recipe, self.sources, self.device), 1):
            if not math.isfinite(loss):
                raise self._diverged("the merge's loss")
            self.status.merge_steps = step
            progress(self.status)
        if self.folder:
            self._validate_and_save(self.folder)

    def _share_after_step(self) -> float:
        step = self.status.step
        return self.recipe.share_done(step + 1, self.status.seconds * (1 + 1 / max(step, 1)))

    def _learn(self, batch: torch.Tensor) -> None:
        recipe, status = self.recipe, self.status
        # Dropout then depends on the step alone, as the batches do, so a run resumes exactly.
        torch.manual_seed(hash((recipe.seed, status.step, placement().rank)))
        adversarial = self.learner.objective.discriminator is not None
        adversarial = adversarial and is_adversarial(recipe, self._share_after_step())
        frozen = status.share_done >= 1 - recipe.frozen_norm_share
        loss = self.learner.step(batch, learning_rate(recipe, status.step, status.share_done), adversarial, frozen)
        if not math.isfinite(loss):
            raise self._diverged("the loss")
        status.step += 1
        status.merge_steps = 0  # a merge that was fitted earlier no longer fits
        status.adversarial_steps += adversarial
        status.loss = loss if status.loss is None else 0.99 * status.loss + 0.01 * loss

    def _validate_and_save(self, folder: RunFolder) -> None:
        status, model = self.status, self.learner.model
        status.val_score, sheet = self._validate(model)
        status.saved_step = status.step
        improved = status.best_score is None or status.val_score > status.best_score
        if improved:
            status.best_score, status.best_step = status.val_score, status.step
        model.training = {
            "weatherfix": __version__,
            "device": self.device.type,
            "processes": placement().world_size,
            "recipe": self.recipe.model_dump(mode="json", exclude_none=True),
            **status.record(),
        }
        for name in [LAST, BEST] if improved else [LAST]:
            save_model(model, folder / name)
        folder.save_checkpoint(CHECKPOINT, self._state())
        folder.save_sample(status.step, sheet)
        folder.append_to_log(status.record())
        folder.publish()

    def _state(self) -> dict[str, Any]:
        model = self.learner.model
        return {
            "recipe": self.recipe.model_dump(mode="json"),
            "model": {"architecture": model.architecture, "settings": model.settings, "kind": model.kind},
            "learner": self.learner.state(),
            "status": self.status.record(),
            "past_plateau": self.past_plateau,
        }
