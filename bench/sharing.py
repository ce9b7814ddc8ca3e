"""Counts how a step's kernels would be shared among more threads than the machine has."""

import json
import tempfile
from pathlib import Path
from typing import Any

from contender import Command, Contender, Figures

MANY_THREADS = 64


def _launches(contender: Contender, threads: int) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace.json")
        contender.ask(f"trace {threads} {path}")
        return list(json.loads(path.read_text())["traceEvents"])


def count_sharing(command: Command) -> Figures:
    """A kernel's work is its time on one thread."""
    contender = Contender(command, is_rival=False)
    alone, shared = _launches(contender, 1), _launches(contender, MANY_THREADS)
    contender.finish()
    threads = {launch["name"]: launch["args"]["threads"] for launch in shared}
    work = sum(launch["dur"] for launch in alone)
    wide = sum(launch["dur"] for launch in alone if threads.get(launch["name"]) == MANY_THREADS)
    ideal = sum(launch["dur"] / threads.get(launch["name"], 1) for launch in alone)
    barriers = sum(launch["args"]["barriers"] for launch in shared)
    return {"wide_share": wide / work, "most_speed_up": work / ideal, "barriers": barriers}
