"""`restore` as a Python call."""

from collections.abc import Iterable
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from derain_cli.models.registry import choose_model
from derain_cli.options import Kind, Precision
from derain_cli.restore.files import run_jobs
from derain_cli.restore.jobs import plan_jobs
from derain_cli.restore.outcome import Outcome
from derain_cli.restore.restorer import Restorer

Name = str | PathLike[str]


def restore_files(
    sources: Name | Iterable[Name],
    destination: Name,
    *,
    kind: Kind | None = None,
    model: str | Path | None = None,
    device: str = "auto",
    strength: float = 1.0,
    precision: Precision = "auto",
    **options: Any,
) -> list[Outcome]:
    """Do what `weatherfix restore SOURCES DESTINATION` does. `options` are its other flags, such as `recursive=True`.

    A request that cannot be met raises `WeatherfixError` before any work. A file that fails is reported in its outcome.
    """
    choose_model(kind, model)  # a wrong choice is refused before stdin is touched
    paths = [Path(source) for source in ([sources] if isinstance(sources, str | PathLike) else sources)]
    options |= {name: Path(options[name]) for name in ("compare", "explain") if options.get(name)}
    jobs = plan_jobs(paths, fspath(destination), kind=kind, model=model, **options)
    return list(run_jobs(Restorer(kind, model, device, strength, precision), jobs))
