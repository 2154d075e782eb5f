"""`restore` as a Python call."""

from collections.abc import Iterable
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from derain_cli.options import Precision
from derain_cli.restore.choice import KindChoice
from derain_cli.restore.files import run_jobs
from derain_cli.restore.jobs import plan_jobs
from derain_cli.restore.outcome import Outcome
from derain_cli.restore.restorer import Restorer

Name = str | PathLike[str]


def restore_files(
    sources: Name | Iterable[Name],
    destination: Name,
    *,
    kind: KindChoice | None = None,
    model: str | Path | None = None,
    device: str = "auto",
    strength: float = 1.0,
    precision: Precision = "auto",
    mask: Any = None,
    **options: Any,
) -> list[Outcome]:
    """Do what `weatherfix restore SOURCES DESTINATION` does. `options` are its other flags, such as `recursive=True`.

    A request that cannot be met raises `WeatherfixError` before any work. A file that fails is reported in its outcome.
    """
    restorer = Restorer(kind, model, device, strength, precision, mask=mask)
    paths = [Path(source) for source in ([sources] if isinstance(sources, str | PathLike) else sources)]
    options |= {name: Path(options[name]) for name in ("compare", "explain", "report") if options.get(name)}
    mask_file = Path(mask) if isinstance(mask, str | PathLike) else None
    return list(run_jobs(restorer, plan_jobs(paths, fspath(destination), model=model, mask=mask_file, **options)))
