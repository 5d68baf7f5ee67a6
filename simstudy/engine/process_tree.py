"""A process that ends with all that it started: on request, or when this one dies, however it dies."""

import ctypes
import os
import signal
import subprocess
import sys
from contextlib import suppress
from typing import Any

# Its input ends when we do. A batch system signals every process of a job, so it ignores that.
_GUARD = 'trap "" HUP INT TERM; read _; kill -s KILL -- "-$1"; rm -rf -- "$2"'
_EXTENDED_LIMITS, _KILL_ON_CLOSE, _ASSIGN_AND_TERMINATE = 9, 0x2000, 0x0101


if sys.platform == "win32":

    class ProcessTree:
        """Windows ends a job's processes when its last handle closes."""

        def __init__(self, command: list[str], scratch: str, **options: Any) -> None:
            self.process = subprocess.Popen(
                command, creationflags=subprocess.CREATE_NEW_PROCESS_GROUP, **options
            )
            self._kernel = kernel = ctypes.WinDLL("kernel32")
            kernel.CreateJobObjectW.restype = kernel.OpenProcess.restype = ctypes.c_void_p
            job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
            limits = (ctypes.c_uint32 * 36)()  # JOBOBJECT_EXTENDED_LIMIT_INFORMATION, on 64 bits
            limits[4] = _KILL_ON_CLOSE
            kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, limits, ctypes.sizeof(limits))
            process = ctypes.c_void_p(kernel.OpenProcess(_ASSIGN_AND_TERMINATE, False, self.process.pid))
            kernel.AssignProcessToJobObject(job, process)
            kernel.CloseHandle(process)
            self._job: ctypes.c_void_p | None = job

        def kill(self) -> None:
            job, self._job = self._job, None
            with suppress(OSError):
                self.process.kill()
            if job:
                self._kernel.CloseHandle(job)


else:

    class ProcessTree:
        """A process group, with a shell that stands guard over it and over its `scratch` folder."""

        def __init__(self, command: list[str], scratch: str, **options: Any) -> None:
            # Ctrl-C is for the driver, and must not look like a crash.
            self.process = subprocess.Popen(command, start_new_session=True, **options)
            self._guard: subprocess.Popen[bytes] | None = subprocess.Popen(
                ["/bin/sh", "-c", _GUARD, "simstudy-guard", str(self.process.pid), scratch],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

        def kill(self) -> None:
            guard, self._guard = self._guard, None
            if guard:  # only once, as the group's number may be given out again
                with suppress(OSError):
                    os.killpg(self.process.pid, signal.SIGKILL)
                with guard:
                    guard.kill()
