import os
import sys
from collections import Counter
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from derain_cli.cli.options import Device, Json, Overwrite, PrecisionOption, Quiet, SequenceOption
from derain_cli.cli.output import print_error, print_json, print_message, print_result, progress_bar
from derain_cli.errors import UsageError
from derain_cli.media.streams import standard_stream
from derain_cli.parallel import placement
from derain_cli.restore.choice import KindChoice
from derain_cli.restore.jobs import plan_jobs
from derain_cli.restore.naming import STREAM

if TYPE_CHECKING:
    from derain_cli.restore.outcome import Outcome


def restore(
    sources: Annotated[
        list[Path], Argument(readable=False, help="Photos, videos or folders; - reads one photo or video from stdin.")
    ],
    destination: Annotated[str, Argument(help="A file, a folder, or - for stdout.")],
    kind: Annotated[
        KindChoice | None, Option(help="The weather. auto, the default, judges each file and leaves clear ones alone.")
    ] = None,
    model: Annotated[str | None, Option(help="A name from `weatherfix models`, a weights file or an export.")] = None,
    strength: Annotated[float, Option(min=0, max=1, help="How much of the change to apply.")] = 1,
    mask: Annotated[Path | None, Option(help="A picture: white is restored, black is kept, grey blends.")] = None,
    recursive: Annotated[bool, Option("--recursive", "-r", help="Mirror subfolders too.")] = False,
    sequence: SequenceOption = False,
    start: Annotated[float | None, Option(help="Seconds of a video to skip.")] = None,
    duration: Annotated[float | None, Option(help="Seconds of a video to restore.")] = None,
    format: Annotated[
        str | None,
        Option(help="Write photos, or a video's frames, as jpg, png, tif, webp, avif, heic, jxl, bmp or gif."),
    ] = None,
    quality: Annotated[int | None, Option(min=1, max=100, help="For lossy photo formats and video.")] = None,
    compare: Annotated[Path | None, Option(help="Also write one photo or clip before and after, side by side.")] = None,
    explain: Annotated[Path | None, Option(help="With rcdnet: write pictures of its stages to this folder.")] = None,
    report: Annotated[Path | None, Option(help="Also write a web page of what changed in each file.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Print each file's weather, and write nothing.")] = False,
    overwrite: Overwrite = False,
    skip_existing: Annotated[bool, Option("--skip-existing", help="Pass over files whose output exists.")] = False,
    device: Device = "auto",
    precision: PrecisionOption = "auto",
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Remove rain or snow from photos and videos."""
    if json and Path(destination) == STREAM:
        raise UsageError("--json and a photo or video cannot share stdout; write that to a file")
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")  # pictures share the cores, and its idle threads would spin
    rank, _, processes = placement()
    plan = plan_jobs(
        sources,
        destination,
        model=model,
        mask=mask,
        recursive=recursive,
        sequence=sequence,
        start=start,
        duration=duration,
        format=format,
        quality=quality,
        compare=compare,
        explain=explain,
        report=report,
        dry_run=dry_run,
        overwrite=overwrite,
        skip_existing=skip_existing,
        share=(rank, processes),
    )

    from derain_cli.restore.files import run_jobs
    from derain_cli.restore.restorer import Restorer

    restorer = Restorer(kind, model, device, strength, precision, mask=mask)
    for note in [] if quiet else restorer.notes:
        print_message(f"note: {note}")
    counts, total = Counter[str](), len(plan.jobs)
    pace = ""  # of the latest clip
    lists_on_terminal = dry_run and standard_stream(sys.stdout, "output").isatty()  # where a bar would cut its lines
    with progress_bar("Judging" if dry_run else "Restoring", quiet or rank > 0 or lists_on_terminal) as update:

        def advance(share: float | None, rate: float) -> None:
            nonlocal pace
            pace = f"{rate:.1f} frames/s"
            update(counts.total() + (share or 0), None if share is None else total, pace)

        with closing(run_jobs(restorer, plan, advance)) as outcomes:
            for outcome in outcomes:
                counts["left alone" if (outcome.status, outcome.kind) == ("done", "none") else outcome.status] += 1
                update(counts.total(), total, pace)
                _print_outcome(outcome, json, quiet, dry_run)
    if not quiet:
        if total > 1:
            print_message(_summary(counts, dry_run))
        elif total and not dry_run and outcome.status == "done":
            _print_ending(outcome)
        if report:
            print_message(f"Wrote {report}")
    if counts["failed"]:
        raise Exit(1)


def _summary(counts: Counter[str], dry_run: bool) -> str:
    names = {"done": "to restore", "left alone": "to leave alone"} if dry_run else {"done": "restored"}
    always = ("done", "skipped", "failed")
    shown = [key for key in ("done", "left alone", "skipped", "unsupported", "failed") if counts[key] or key in always]
    return ", ".join(f"{counts[key]} {names.get(key, key)}" for key in shown)


def _print_ending(outcome: "Outcome") -> None:
    if outcome.kind == "none":
        name = "standard input" if outcome.input == STREAM else outcome.input
        print_message(f"{name}: no snow or rain found, so it is left alone; --kind snow or --kind rain restores it")
    if outcome.output != STREAM:
        print_message(f"Wrote {outcome.output}")


def _print_outcome(outcome: "Outcome", json: bool, quiet: bool, dry_run: bool) -> None:
    if outcome.status == "failed":
        print_error(str(outcome.error))
    elif outcome.status == "unsupported" and not quiet:
        print_message(f"note: {outcome.error}")
    for note in [] if quiet else outcome.notes:
        print_message(f"note: {outcome.input}: {note}")
    if json:
        print_json(asdict(outcome))
    elif dry_run and outcome.status == "done":
        confidence = "" if outcome.confidence is None else f"{outcome.confidence:.0%}"
        print_result(f"{outcome.kind or '-':4}  {confidence:>4}  {outcome.input}")
