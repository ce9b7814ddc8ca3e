"""A process that is timed whenever it is asked to be, as bench/step.cpp and bench/op.cpp describe."""

import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

Command = list[str]
Figures = dict[str, float]

_CACHES = "ASTERN_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "CUDA_CACHE_PATH"

# Spares the rivals' allocations their page faults. It may add to their resident memory.
_MALLOC = {
    "MALLOC_TRIM_THRESHOLD_": "4000000000",
    "MALLOC_MMAP_THRESHOLD_": "33000000",
    "MALLOC_TOP_PAD_": "268435456",
}


class StoppedError(Exception):
    """The process has ended, with these last words."""


class Contender:
    """It starts with empty disk caches, and keeps the best time of all its rounds."""

    def __init__(self, command: Command, is_rival: bool) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="astern-bench-")
        self._program = " ".join(command)
        self._errors = Path(self._scratch.name, "errors")
        caches = dict.fromkeys(_CACHES, self._scratch.name)
        with self._errors.open("w") as errors:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                env={**os.environ, **caches, **(_MALLOC if is_rival else {})},
            )
        self.greeting = self._read()
        self.figures: Figures = self.greeting

    def ask(self, request: str) -> Figures:
        print(request, file=self._process.stdin, flush=True)
        return self._read()

    def run_round(self, seconds: float) -> None:
        for name, time in self.ask(str(seconds)).items():
            self.figures[name] = min(time, self.figures.get(name, time))

    def finish(self) -> Figures:
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        self.figures["resident_mib"] = int(status.split("VmHWM:")[1].split()[0]) / 1024
        self._process.communicate()
        self._scratch.cleanup()
        return self.figures

    def _read(self) -> dict[str, Any]:
        assert self._process.stdout is not None
        if line := self._process.stdout.readline():
            return dict(json.loads(line))
        self._process.communicate()
        lines = self._errors.read_text().strip().splitlines() or [
            f"{self._program} ended with status {self._process.returncode}"
        ]
        self._scratch.cleanup()
        raise StoppedError(
            next((line for line in reversed(lines) if "Error" in line and "frame #" not in line), lines[-1])
        )
