"""Finds out whether there is a card to time, and a PyTorch that can use it."""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

# `is_available` is not enough: a PyTorch may see a card that it has no kernels for.
_PROBE = "import numpy, torch; torch.ones(1, device='cuda').add(1).item(); print(torch.__version__)"


class PyTorch(NamedTuple):
    python: str
    version: str


def require_card(build: Path) -> str:
    """The card's name. Exits if there is no real one."""
    answer = subprocess.run([build / "bench/step", "card"], stdout=subprocess.PIPE, text=True)
    if answer.returncode != 0:
        sys.exit(1)
    return answer.stdout.strip()


def find_pytorch(peers: Path | None) -> PyTorch | None:
    """That of the peers' folder, or else that of this Python, if it can compute on the GPU."""
    for python in ([str(peers / "bin/python")] if peers else []) + [sys.executable]:
        try:
            answer = subprocess.run([python, "-c", _PROBE], capture_output=True, text=True)
        except FileNotFoundError:
            continue
        if answer.returncode == 0:
            return PyTorch(python, answer.stdout.split()[-1])
    return None


if __name__ == "__main__":
    sys.exit(find_pytorch(None) is None)
