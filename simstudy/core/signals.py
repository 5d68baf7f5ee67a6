"""How processes end. SIGTERM and SIGHUP unwind the stack as Ctrl-C does, so that all is cleaned up."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_ENDING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]


class Terminated(SystemExit):
    """Its code is the one that a shell gives for the signal."""


@contextmanager
def ending_cleanly() -> Iterator[None]:
    """A signal that is ignored, as under nohup, or that has a handler stays as it is."""
    is_main = threading.current_thread() is threading.main_thread()
    taken = [number for number in _ENDING if is_main and signal.getsignal(number) == signal.SIG_DFL]
    ending = threading.Event()

    def end(number: int, _: object) -> None:
        if not ending.is_set():  # a closed terminal sends two, and the second must not cut the cleaning short
            ending.set()
            raise Terminated(128 + number)

    try:
        for number in taken:
            signal.signal(number, end)
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


def how_it_ended(code: int) -> str:
    if code < 0:
        return f"was killed by signal {-code} ({signal.strsignal(-code)})"
    return f"exited with {code:#x}" if code >= 2**31 else f"exited with {code}"  # as Windows names its faults
