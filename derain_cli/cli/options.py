"""Options that mean the same in every command."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from derain_cli.media.streams import standard_stream
from derain_cli.options import Kind, Precision, SideBySide


def _needs_stdout(asked: bool) -> bool:
    if asked:
        standard_stream(sys.stdout, "output")
    return asked


KindOption = Annotated[Kind | None, Option("--kind", help="The weather; selects its default model.")]
Device = Annotated[str, Option("--device", help="auto, cpu, mps, cuda or cuda:N.")]
PrecisionOption = Annotated[Precision, Option("--precision", help="auto is int8 or half precision where that is safe.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace existing output.")]
Json = Annotated[
    bool, Option("--json", callback=_needs_stdout, help="Print results on stdout, one JSON object a line.")
]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Print only errors.")]
Targets = Annotated[Path | None, Option("--targets", help="The folder of targets, if it is apart from the inputs.")]
SideBySideOption = Annotated[SideBySide | None, Option("--side-by-side", help="Each file holds both halves of a pair.")]
SequenceOption = Annotated[bool, Option("--sequence", help="A folder of photos is one clip, in natural name order.")]
