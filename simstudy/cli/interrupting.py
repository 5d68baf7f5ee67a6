"""What Ctrl-C does to a command that stores its work."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        typer.echo("Interrupted. Finished work is kept, and the same command goes on.", err=True)
        raise typer.Exit(130) from None
