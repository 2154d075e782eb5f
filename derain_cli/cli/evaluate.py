from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from derain_cli.cli.options import (
    Device,
    Json,
    KindOption,
    Overwrite,
    PrecisionOption,
    SequenceOption,
    SideBySideOption,
    Targets,
)
from derain_cli.cli.output import print_json, print_table, progress_bar
from derain_cli.options import Channel


def evaluate(
    data: Annotated[Path, Argument(help="A folder of paired photos or clips, a video, or inputs without targets.")],
    model: Annotated[list[str] | None, Option(help="A model name or weights file. Repeat to compare.")] = None,
    kind: KindOption = None,
    restored: Annotated[list[Path] | None, Option(help="Another tool's folder or video. Repeatable.")] = None,
    targets: Targets = None,
    side_by_side: SideBySideOption = None,
    sequence: SequenceOption = False,
    channel: Annotated[Channel, Option(help="Score luma or colour.")] = "y",
    psnr_cap: Annotated[float, Option(min=1, help="The most that one picture can score, in dB.")] = 100,
    niqe_params: Annotated[Path | None, Option(help="The NIQE authors' parameters (.mat or .npz).")] = None,
    brisque_model: Annotated[Path | None, Option(help="The BRISQUE authors' allmodel file.")] = None,
    brisque_range: Annotated[Path | None, Option(help="The BRISQUE authors' allrange file.")] = None,
    csv: Annotated[Path | None, Option(help="Write a row for each image or clip and method here.")] = None,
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

    protocol = Protocol(channel, psnr_cap, niqe_params, brisque_model, brisque_range)
    with progress_bar("Scoring") as update:
        result = library.evaluate(
            data,
            model or [],
            restored or [],
            targets,
            side_by_side,
            protocol,
            device,
            precision,
            update,
            kind=kind,
            sequence=sequence,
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
