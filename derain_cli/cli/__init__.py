"""The `weatherfix` command. Commands import the library when they run, so help and usage errors are instant."""

import ctypes
import gc
import glob
import io
import os
import platform
import sys
from typing import Annotated

import typer

from derain_cli import __version__
from derain_cli.cli import build_gt, evaluate, export, models, restore, synth, train
from derain_cli.cli.command import Command
from derain_cli.cli.output import print_error, silence_libraries
from derain_cli.errors import UsageError, WeatherfixError, describe, is_out_of_memory
from derain_cli.media.atomic import abandon_drafts
from derain_cli.stopping import on_stop

INTERRUPTED = 130

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
app.command("restore", cls=Command)(restore.restore)
app.command("train", cls=Command)(train.train)
app.command("eval", cls=Command)(evaluate.evaluate)
app.command("build-gt", cls=Command)(build_gt.build_gt)
app.command("synth", cls=Command)(synth.synth)
app.command("export", cls=Command)(export.export)
app.command("models", cls=Command)(models.models)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"weatherfix {__version__}")
        raise typer.Exit


@app.callback()
def weatherfix(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Remove rain and snow from photos and videos."""


def run(arguments: list[str]) -> int:
    """Run a command line, and return its exit status."""
    try:
        return app(arguments or ["--help"], prog_name="weatherfix", standalone_mode=False) or 0
    except typer.TyperException as error:
        print_error(f"{' '.join(error.format_message().split())} (see --help)")
        return 2
    except Exception as error:
        if not (isinstance(error, WeatherfixError | OSError) or is_out_of_memory(error)):
            raise
        print_error(describe(error))
        return 2 if isinstance(error, UsageError) else 1


def main() -> None:
    sys.stderr = sys.stderr or io.StringIO()  # it may be closed
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as stderr is, for names outside the locale
    silence_libraries()
    _tune_memory()
    try:
        on_stop(_interrupt)
        status = run(expand_wildcards(sys.argv[1:]) if sys.platform == "win32" else sys.argv[1:])
        on_stop(_quit)
    except KeyboardInterrupt:
        status = INTERRUPTED
    _drop_unwritable_output()
    if "triton" not in sys.modules:  # which reports all that is not collected as leaks
        gc.freeze()  # or Python would comb through all of torch on its way out
    sys.exit(status)


def expand_wildcards(arguments: list[str]) -> list[str]:
    """As a shell would, for Windows, where none does. Typer's own way would take `a[1].jpg` for `a1.jpg`."""
    expanded = []
    for argument in arguments:
        is_pattern = "*" in argument or "?" in argument  # neither can be in a name there
        matches = glob.glob(argument.replace("[", "[[]")) if is_pattern else []  # noqa: PTH207  (it may be absolute)
        expanded += sorted(matches) or [argument]
    return expanded


def _interrupt(*_: object) -> None:
    """The first signal unwinds the command. A second one will not wait for that."""
    on_stop(_quit)
    raise KeyboardInterrupt


def _quit(*_: object) -> None:
    abandon_drafts()
    os._exit(INTERRUPTED)


def _drop_unwritable_output() -> None:
    """Or Python would try again on its way out, complain, and change the exit status."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _tune_memory() -> None:
    gc.set_threshold(20_000)  # importing torch otherwise sets off hundreds of collections
    if platform.libc_ver()[0] == "glibc":
        # By default each tile's buffers go back to the kernel, and faulting them in again costs a sixth of the time.
        set_option, trim_threshold, most_mappings, most_arenas = ctypes.CDLL(None).mallopt, -1, -4, -8
        set_option(most_mappings, 0)
        set_option(trim_threshold, 1 << 30)
        set_option(most_arenas, 1)  # threads' own arenas ignore the trim threshold
