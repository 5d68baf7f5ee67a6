"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import io
import sys
import warnings
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import simstudy
from simstudy.cli.mimic import mimic
from simstudy.cli.solve import solve
from simstudy.cli.studies import check, export, merge, new, replay, report, run
from simstudy.cli.summarize import summarize
from simstudy.cli.validate import validate
from simstudy.core.arguments import in_a_command
from simstudy.core.errors import InputError, NotConverged, NotEstimable, RunStopped


class _Command(TyperCommand):
    """Refuses an option that takes one value and is given twice, where the parser would keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = self.make_parser(ctx).parse_args(args=list(args))[2]
        for option, count in Counter(given).items():
            is_switch = getattr(option, "is_flag", False) and not option.secondary_opts
            if count > 1 and not option.multiple and not is_switch:
                names = "/".join([*option.opts, *option.secondary_opts])
                raise InputError(
                    f"{names} is given {count} times, but takes one value. Keep the one you mean."
                )
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        with in_a_command():
            return super().invoke(ctx)


app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in (new, check, run, merge, solve, report, replay, export, summarize, validate, mimic):
    app.command(cls=_Command)(command)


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


def _as_a_note(message: Any, category: type[Warning], filename: str, lineno: int, line: Any = None) -> str:
    """Our own warnings speak to the user, to whom a line of our code says nothing."""
    if category is UserWarning and Path(filename).is_relative_to(Path(simstudy.__file__).parent):
        return f"Note: {message}\n"
    return f"{filename}:{lineno}: {category.__name__}: {message}\n"


def main() -> None:
    """Exits with 2 for a mistake in the input, and with 1 if the work could not go on."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A label that the terminal lacks is no reason to stop.
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.formatwarning = _as_a_note
    try:
        app()
    except (InputError, NotEstimable, NotConverged) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)
    except (RunStopped, OSError) as error:
        typer.echo(f"Stopped: {error}", err=True)
        sys.exit(1)
