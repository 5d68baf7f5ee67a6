"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import io
import sys
from typing import Annotated

import typer

import simstudy
from simstudy.cli.mimic import mimic
from simstudy.cli.studies import check, export, new, replay, report, run
from simstudy.cli.summarize import summarize
from simstudy.cli.validate import validate
from simstudy.core.errors import InputError, NotConverged, NotEstimable, RunStopped

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in (new, check, run, report, replay, export, summarize, validate, mimic):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"simstudy {simstudy.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """ADEMP simulation studies of competing risks."""


def main() -> None:
    """Exits with 2 for a mistake in the input, and with 1 if the work could not go on."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(
            errors="backslashreplace"
        )  # a label that the terminal lacks is no reason to stop
    try:
        app()
    except (InputError, NotEstimable, NotConverged) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)
    except (RunStopped, OSError) as error:
        typer.echo(f"Stopped: {error}", err=True)
        sys.exit(1)
