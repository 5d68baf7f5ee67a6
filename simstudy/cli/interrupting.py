"""What Ctrl-C, or a signal to end, does to a command that stores its work."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer

from simstudy.core.signals import Terminated, ending_cleanly


@contextmanager
def resumable() -> Iterator[None]:
    try:
        with ending_cleanly():
            yield
    except (KeyboardInterrupt, Terminated) as signal:
        typer.echo("Interrupted. Finished work is kept, and the same command goes on.", err=True)
        raise typer.Exit(getattr(signal, "code", 130)) from None
