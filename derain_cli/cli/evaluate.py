from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from derain_cli.cli.options import Device, Json, KindOption, Overwrite, PrecisionOption, SideBySideOption, Targets
from derain_cli.cli.output import print_json, print_table, progress_bar
from derain_cli.models.registry import DEFAULT_MODELS
from derain_cli.options import Channel


def evaluate(
    data: Annotated[Path, Argument(help="A folder of pairs, or of photos without targets.")],
    model: Annotated[list[str] | None, Option(help="A model name or weights file. Repeat to compare.")] = None,
    kind: KindOption = None,
    restored: Annotated[list[Path] | None, Option(help="A folder of another tool's results. Repeatable.")] = None,
    targets: Targets = None,
    side_by_side: SideBySideOption = None,
    channel: Annotated[Channel, Option(help="Score luma or colour.")] = "y",
    psnr_cap: Annotated[float, Option(min=1, help="The most that one image can score, in dB.")] = 100,
    niqe_params: Annotated[Path | None, Option(help="The NIQE authors' parameters (.mat or .npz).")] = None,
    brisque_model: Annotated[Path | None, Option(help="The BRISQUE authors' allmodel file.")] = None,
    brisque_range: Annotated[Path | None, Option(help="The BRISQUE authors' allrange file.")] = None,
    csv: Annotated[Path | None, Option(help="Write a row for each image and method to this file.")] = None,
    report: Annotated[Path | None, Option(help="Write a web page with before/after sliders.")] = None,
    json: Json = False,
    device: Device = "auto",
    precision: PrecisionOption = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Score models or another tool's results on a data set."""
    from derain_cli.evaluation import evaluate as library
    from derain_cli.evaluation.reports import write_reports
    from derain_cli.evaluation.scoring import Protocol

    models = model or ([DEFAULT_MODELS[kind]] if kind else [])
    protocol = Protocol(channel, psnr_cap, niqe_params, brisque_model, brisque_range)
    with progress_bar("Scoring") as update:
        result = library.evaluate(
            data,
            models,
            restored or [],
            targets,
            side_by_side,
            protocol,
            device,
            precision,
            update,
            kind=kind,
            csv=csv,
            report=report,
            overwrite=overwrite,
        )
    try:
        print_table([[result.title], [result.protocol]], to_stderr=json)
        print_table(result.table(), to_stderr=json)
        for row in result.rows if json else []:
            print_json(row.record())
    finally:  # a closed stdout must not cost the files, nor a full disk the table
        write_reports(result)
