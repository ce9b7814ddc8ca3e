"""Lets contenders take turns at one workload, once their losses agree."""

import argparse
import math
import sys
import time
from pathlib import Path

from contender import Command, Contender, Figures, StoppedError
from report import CONTROL, EAGER, LIBTORCH, OPENBLAS, OURS, WIDE


def libtorch_commands(peers: Path, name: str, arguments: list[str]) -> dict[str, Command]:
    """LibTorch comes with MKL, which runs large products at half speed on some of AMD's cores."""
    program = [str(peers / name), *arguments]
    preload = f"LD_PRELOAD={peers / 'openblas/lib/libopenblas.so.0'}"
    return {
        LIBTORCH: program,
        OPENBLAS: ["env", preload, *program],
    }


def _check_losses(workload: str, figures: dict[str, Figures], tolerances: tuple[float, float]) -> None:
    for name, own in figures.items():
        for loss, tolerance in zip(("loss_1", "loss_10"), tolerances, strict=True):
            if not math.isclose(own[loss], figures[EAGER][loss], rel_tol=tolerance):
                sys.exit(f"{workload}: {loss} is {own[loss]} with {name}, but {figures[EAGER][loss]} with {EAGER}")


def measure(
    workload: str,
    commands: dict[str, Command],
    options: argparse.Namespace,
    tolerances: tuple[float, float] = (1e-4, 1e-4),
) -> dict[str, Figures]:
    """`tolerances` are how far apart the losses may be at the first step and at the tenth."""
    contenders: dict[str, Contender] = {}
    for name, command in commands.items():
        is_rival = name not in (*OURS, CONTROL, WIDE)
        try:
            contenders[name] = Contender(command, is_rival)
        except StoppedError as error:
            print(f"{workload}: {name} fails: {error}", file=sys.stderr)
            if not is_rival:
                sys.exit(1)
    _check_losses(workload, {name: contender.figures for name, contender in contenders.items()}, tolerances)
    for _ in range(options.rounds):
        for contender in contenders.values():
            contender.run_round(options.seconds)
            time.sleep(options.seconds / 5)  # Its idle threads spin for a while.
    return {name: contenders[name].finish() if name in contenders else {} for name in commands}
