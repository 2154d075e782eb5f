import os
from collections import Counter
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from derain_cli.cli.options import Device, Json, KindOption, Overwrite, PrecisionOption, Quiet, SequenceOption
from derain_cli.cli.output import print_error, print_json, print_message, progress_bar
from derain_cli.errors import UsageError
from derain_cli.models.registry import choose_model
from derain_cli.parallel import placement
from derain_cli.restore.jobs import plan_jobs
from derain_cli.restore.naming import STREAM

if TYPE_CHECKING:
    from derain_cli.restore.outcome import Outcome


def restore(
    sources: Annotated[
        list[Path], Argument(readable=False, help="Photos, videos or folders; - reads one photo or video from stdin.")
    ],
    destination: Annotated[str, Argument(help="A file, a folder, or - for stdout.")],
    kind: KindOption = None,
    model: Annotated[str | None, Option(help="A name from `weatherfix models`, a weights file or an export.")] = None,
    strength: Annotated[float, Option(min=0, max=1, help="How much of the change to apply.")] = 1,
    recursive: Annotated[bool, Option("--recursive", "-r", help="Mirror subfolders too.")] = False,
    sequence: SequenceOption = False,
    start: Annotated[float | None, Option(help="Seconds of a video to skip.")] = None,
    duration: Annotated[float | None, Option(help="Seconds of a video to restore.")] = None,
    format: Annotated[
        str | None, Option(help="Write photos, or a video's frames, as jpg, png, tif, webp, avif, heic, bmp or gif.")
    ] = None,
    quality: Annotated[int | None, Option(min=1, max=100, help="For lossy photo formats and video.")] = None,
    compare: Annotated[Path | None, Option(help="Also write one photo or clip before and after, side by side.")] = None,
    explain: Annotated[Path | None, Option(help="With rcdnet: write pictures of its stages to this folder.")] = None,
    overwrite: Overwrite = False,
    skip_existing: Annotated[bool, Option("--skip-existing", help="Pass over files whose output exists.")] = False,
    device: Device = "auto",
    precision: PrecisionOption = "auto",
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Remove rain or snow from photos and videos."""
    choose_model(kind, model)  # a wrong choice is refused before stdin is touched
    if json and Path(destination) == STREAM:
        raise UsageError("--json and a photo or video cannot share stdout; write that to a file")
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")  # pictures share the cores, and its idle threads would spin
    rank, _, processes = placement()
    jobs = plan_jobs(
        sources,
        destination,
        kind=kind,
        model=model,
        recursive=recursive,
        sequence=sequence,
        start=start,
        duration=duration,
        format=format,
        quality=quality,
        compare=compare,
        explain=explain,
        overwrite=overwrite,
        skip_existing=skip_existing,
        share=(rank, processes),
    )

    from derain_cli.restore.files import run_jobs
    from derain_cli.restore.restorer import Restorer

    restorer = Restorer(kind, model, device, strength, precision)
    for note in [] if quiet else restorer.notes:
        print_message(f"note: {note}")
    counts: Counter[str] = Counter()
    pace = ""  # of the latest clip
    with progress_bar("Restoring", quiet or rank > 0) as update:

        def advance(share: float | None, rate: float) -> None:
            nonlocal pace
            pace = f"{rate:.1f} frames/s"
            update(counts.total() + (share or 0), None if share is None else len(jobs), pace)

        with closing(run_jobs(restorer, jobs, advance)) as outcomes:
            for outcome in outcomes:
                counts[outcome.status] += 1
                update(counts.total(), len(jobs), pace)
                _report(outcome, json, quiet)
    if not quiet and len(jobs) > 1:
        unsupported = f", {counts['unsupported']} unsupported" if counts["unsupported"] else ""
        print_message(f"{counts['done']} restored, {counts['skipped']} skipped{unsupported}, {counts['failed']} failed")
    elif not quiet and counts["done"] and outcome.output != STREAM:
        print_message(f"Wrote {outcome.output}")
    if counts["failed"]:
        raise Exit(1)


def _report(outcome: "Outcome", json: bool, quiet: bool) -> None:
    if outcome.status == "failed":
        print_error(str(outcome.error))
    elif outcome.status == "unsupported" and not quiet:
        print_message(f"note: {outcome.error}")
    for note in [] if quiet else outcome.notes:
        print_message(f"note: {outcome.input}: {note}")
    if json:
        print_json(asdict(outcome))
