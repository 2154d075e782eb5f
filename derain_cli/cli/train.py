from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from derain_cli.cli.options import Device, Overwrite, Quiet, SideBySideOption, Targets
from derain_cli.cli.output import print_message, progress_bar
from derain_cli.errors import UsageError
from derain_cli.options import Kind, Size
from derain_cli.parallel import placement

if TYPE_CHECKING:
    from derain_cli.training.status import Status


def train(
    model: Annotated[str, Argument(help="sgan, rgan, rcdnet, temporal or detector.")],
    clean: Annotated[list[Path] | None, Option(help="Clean photos to add weather to. Repeatable.")] = None,
    pairs: Annotated[list[Path] | None, Option(help="A folder of pairs. Repeatable.")] = None,
    layers: Annotated[list[Path] | None, Option(help="Pictures of weather on black, for the clean photos.")] = None,
    clips: Annotated[list[Path] | None, Option(help="temporal, detector: videos without weather. Repeatable.")] = None,
    weather_clips: Annotated[
        list[Path] | None, Option(help="Videos of weather from a still camera. Repeatable.")
    ] = None,
    snow: Annotated[list[Path] | None, Option(help="detector: photos and videos of falling snow. Repeatable.")] = None,
    rain: Annotated[list[Path] | None, Option(help="detector: photos and videos of falling rain. Repeatable.")] = None,
    val: Annotated[Path | None, Option(help="Pairs to validate on. Default: a part of the data, set aside.")] = None,
    targets: Targets = None,
    val_targets: Annotated[Path | None, Option(help="As --targets, for --val.")] = None,
    side_by_side: SideBySideOption = None,
    out: Annotated[Path | None, Option(help="The run folder. Default: runs/MODEL.")] = None,
    recipe: Annotated[
        str | None,
        Option(
            metavar="FILE|paper", help="TOML settings, which flags override. paper: the published method, for --pairs."
        ),
    ] = None,
    steps: Annotated[int | None, Option(help="The run's whole length. Default: 20000.")] = None,
    minutes: Annotated[float | None, Option(help="The run's whole length, in time instead.")] = None,
    size: Annotated[Size | None, Option(help="Default: small.")] = None,
    kind: Annotated[Kind | None, Option(help="The weather to learn. Default: the model's usual one.")] = None,
    batch: Annotated[int | None, Option(help="Patches a step, for each process. Default: 8.")] = None,
    patch: Annotated[int | None, Option(help="A patch's side, a multiple of 16. Default: 96.")] = None,
    learning_rate: Annotated[float | None, Option(help="Default: 0.001.")] = None,
    seed: Annotated[int | None, Option(help="The same seed gives the same weights on the CPU. Default: 0.")] = None,
    init: Annotated[str | None, Option(help="Fine-tune a shipped model or a weights file.")] = None,
    resume: Annotated[bool, Option("--resume", help="Continue the run in --out, with its saved settings.")] = False,
    device: Device = "auto",
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Train or fine-tune a model."""
    from derain_cli.training.recipe import RECIPE_NAME, find_recipe, load_recipe

    out = out or Path("runs", model)
    if resume and overwrite:
        raise UsageError("give --resume or --overwrite, not both")
    recipe_file = find_recipe(recipe, model) if recipe else None
    settings = load_recipe(
        recipe_file or (out / RECIPE_NAME if resume else None),
        model=model,
        kind=kind,
        size=size,
        init=init,
        steps=steps,
        minutes=minutes,
        seed=seed,
        data={
            "clean": clean or None,
            "pairs": pairs or None,
            "layers": layers or None,
            "clips": clips or None,
            "weather_clips": weather_clips or None,
            "snow": snow or None,
            "rain": rain or None,
            "val": val,
            "targets": targets,
            "val_targets": val_targets,
            "side_by_side": side_by_side,
            "batch": batch,
            "patch": patch,
        },
        optimiser={"learning_rate": learning_rate},
    )

    data = settings.data
    for option, given, needed, partner in (
        ("--layers", layers, data.clean, "--clean"),
        ("--val-targets", val_targets, data.val, "--val"),
        ("--side-by-side", side_by_side, data.pairs or data.val, "--pairs or --val"),
    ):
        if given and not needed:
            raise UsageError(f"{option} goes with {partner}")

    from derain_cli.backends.choice import settle_device
    from derain_cli.training import loop
    from derain_cli.training.run_folder import BEST, LAST

    quiet = quiet or placement().rank > 0
    device, notes = settle_device(device)
    for note in [] if quiet else notes:
        print_message(f"note: {note}")
    with progress_bar("Training", quiet) as update:

        def show(status: "Status") -> None:
            if status.merge_steps:
                update(status.merge_steps, settings.merge_steps, f"merge step {status.merge_steps}")
                return
            update(status.share_done, 1, _describe(status))
            if not quiet and status.saved_step == status.step:
                minutes_left = status.seconds * max(0, 1 / status.share_done - 1) / 60
                print_message(f"{_describe(status)}, {minutes_left:.1f} min left; saved to {out}")

        status = loop.train(settings, out, device, resume, overwrite, show, recipe_file)
    if placement().rank == 0 and (shortcoming := status.shortcoming()):  # even if quiet: a script would ship them
        advice = "Try more data, more steps or a lower --learning-rate"
        print_message(f"warning: {out}: training did not help: {shortcoming}. {advice}")
    elif not quiet:
        weights = LAST if status.merge_steps else BEST  # validation's patches are too small to judge a merge
        print_message(f"Done at step {status.step}. Use it with: --model {out / weights}")


def _describe(status: "Status") -> str:
    validation = "" if status.val_score is None else f", val {status.in_words(status.val_score)}"
    return f"step {status.step}, loss {status.loss:.3f}{validation}, {status.step / status.seconds:.1f} steps/s"
