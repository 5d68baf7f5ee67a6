"""What a run shows while it works: a bar on a terminal, and a line now and then in a log."""

import sys
from time import monotonic
from typing import Self

from rich import progress
from rich.console import Console

_WAITS = {
    "compiler": "Compiling numerical kernels, which happens once after an install.",
    "workers": "Waiting for workers to join.",
}
_LOG_SECONDS = 20


class Progress:
    def __init__(self, shown: bool) -> None:
        self._console = Console(
            quiet=not shown,
            force_jupyter=False,
            force_terminal=sys.stdout.isatty(),
            soft_wrap=True,
            highlight=False,
        )
        self._bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
            progress.TextColumn("{task.fields[jobs]}"),
            console=self._console,
            transient=True,
            refresh_per_second=4,
            disable=not (shown and self._console.is_terminal),
        )
        self._stage, self._task = "", self._bar.add_task("", visible=False, jobs="")
        self._jobs = ""
        self._said: set[str] = set()
        self._logged = monotonic()

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def say(self, *lines: str) -> None:
        self._console.print("\n".join(lines), markup=False, emoji=False)

    def stage(self, name: str) -> None:
        self._bar.remove_task(self._task)
        self._stage, self._task = name, self._bar.add_task(name, total=None, jobs=self._jobs)

    def show(self, done: int, total: int) -> None:
        self._bar.update(self._task, completed=done, total=total)
        if self._bar.disable and monotonic() > self._logged + _LOG_SECONDS:
            self._logged = monotonic()
            self.say(f"{self._stage}: {done:,} of {total:,}" + f". {self._jobs}" * bool(self._jobs))

    def jobs(self, queued: int, running: int) -> None:
        if (text := f"Jobs: {running:,} running, {queued:,} queued") != self._jobs:
            self._jobs = text
            self._bar.update(self._task, jobs=text)
            if self._bar.disable and (queued or running):
                self.say(text)

    def waiting(self, for_what: str) -> None:
        if for_what in _WAITS and for_what not in self._said:
            self._said.add(for_what)
            self.say(_WAITS[for_what])
