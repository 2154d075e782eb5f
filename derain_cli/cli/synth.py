from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from derain_cli.cli.options import Overwrite, Quiet, SequenceOption
from derain_cli.cli.output import print_message, progress_bar
from derain_cli.options import Kind


def synth(
    source: Annotated[Path, Argument(help="A clean photo or video, or a folder of them.")],
    out: Annotated[Path, Argument(help="The pair folder to write.")],
    kind: Annotated[Kind, Option(help="The weather to add.")],
    seed: Annotated[int, Option(min=0, help="The same seed gives the same weather.")] = 0,
    sequence: SequenceOption = False,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Make pairs by adding synthetic weather to clean photos or clips."""
    from derain_cli.media.clip_listing import videos_left_out
    from derain_cli.weather.synth import synthesise

    with progress_bar("Synthesising", quiet) as update:
        count = synthesise(source, out, kind, seed, overwrite, update, sequence)
    if not quiet:
        print_message(f"Wrote {count} pairs to {out}" + videos_left_out(source))
