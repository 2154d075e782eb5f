from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from derain_cli.cli.options import Overwrite, Quiet, SequenceOption
from derain_cli.cli.output import print_message, progress_bar
from derain_cli.errors import UsageError
from derain_cli.options import Method


def build_gt(
    videos: Annotated[list[Path], Argument(help="Clips of falling snow or rain, best from a still camera.")],
    out: Annotated[Path | None, Option(help="The pair folder. Default: NAME_gt beside the first clip.")] = None,
    split: Annotated[int, Option(help="Cut each frame into 1, 4, 9 or 16 parts.")] = 1,
    count: Annotated[int | None, Option(help="Frames to choose from each clip. Default: 5.")] = None,
    frames: Annotated[str | None, Option(help="Take these frames instead, counted from 0: 12,40.")] = None,
    start: Annotated[float, Option(help="Seconds to skip.")] = 0,
    duration: Annotated[float | None, Option(help="Seconds to use.")] = None,
    video: Annotated[Path | None, Option(help="Also write the whole cleaned clip here.")] = None,
    method: Annotated[Method, Option(help="paper is the published formula, which leaves most snow.")] = "robust",
    rank: Annotated[int | None, Option(help="paper: the last foreground component. Default: 10.")] = None,
    low_cut: Annotated[
        float | None, Option(help="paper: lowest frequency kept, in cycles a frame. Default: 0.")
    ] = None,
    high_cut: Annotated[float | None, Option(help="paper: highest frequency kept. Default: 0.05.")] = None,
    sequence: SequenceOption = False,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Turn videos of falling snow or rain into training pairs."""
    given: dict[str, Any] = {"rank": rank, "low": low_cut, "high": high_cut}
    band = {name: value for name, value in given.items() if value is not None}
    if band and method != "paper":
        raise UsageError("--rank, --low-cut and --high-cut go with --method paper")
    if frames is not None and count is not None:
        raise UsageError("give --frames or --count, not both")
    try:
        named = None if frames is None else [int(number) for number in frames.split(",")]
    except ValueError as error:
        raise UsageError(f"--frames takes frame numbers such as 12,40, not {frames!r}") from error

    from derain_cli.ground_truth.band_pass import BandPass
    from derain_cli.ground_truth.build import Settings, build_ground_truth

    count = Settings.count if count is None else count
    settings = Settings(split, count, named, start, duration, BandPass(**band) if method == "paper" else None, sequence)
    with progress_bar("Building", quiet) as update:
        result = build_ground_truth(videos, out, settings, video, overwrite, update)
    if not quiet:
        for note in result.notes:
            print_message(f"note: {note}")
        print_message(f"Wrote {result.pairs} pairs to {result.folder}; look over its contact-sheet.jpg")
