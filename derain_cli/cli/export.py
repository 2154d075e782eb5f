from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from derain_cli.cli.options import Overwrite, Quiet
from derain_cli.cli.output import print_message


def export(
    out: Annotated[Path, Argument(help="The .onnx file to write.")],
    model: Annotated[str, Option(help="A name from `weatherfix models`, or a weights file.")],
    int8: Annotated[bool, Option("--int8", help="Compute in 8 bits, which is faster on a CPU.")] = False,
    clean: Annotated[Path | None, Option(help="Photos to calibrate --int8 on. Default: bundled ones.")] = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Write a model as an ONNX file, for --model or another runtime."""
    from derain_cli.training import export as library

    library.export(model, out, int8, clean, overwrite)
    if not quiet:
        print_message(f"Wrote {out}")
