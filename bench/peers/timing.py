"""The peers' side of the exchange that bench/step.cpp describes."""

import json
import math
import sys
import time
from collections.abc import Callable
from typing import SupportsFloat

# Trains once, and gives the loss and the seconds in backward, if that is a part of its own.
Step = Callable[[], tuple[SupportsFloat, float | None]]


def _quiet_us(times: list[float]) -> float:
    return sorted(times)[len(times) // 10] * 1e6


def _run_round(step: Step, seconds: float) -> dict[str, float]:
    steps: list[float] = []
    backwards: list[float] = []
    end = time.perf_counter() + seconds
    while len(steps) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        _, backward = step()
        steps.append(time.perf_counter() - start)
        if backward is not None:
            backwards.append(backward)
    if not math.isfinite(float(step()[0])):
        raise ArithmeticError("the loss is no longer finite")
    return {"step_us": _quiet_us(steps)} | ({"backward_us": _quiet_us(backwards)} if backwards else {})


def serve(step: Step) -> None:
    start = time.perf_counter()
    losses = [float(step()[0])]
    first = time.perf_counter() - start
    losses += [float(step()[0]) for _ in range(9)]
    print(json.dumps({"first_step_s": first, "loss_1": losses[0], "loss_10": losses[9]}), flush=True)
    for line in sys.stdin:
        print(json.dumps(_run_round(step, float(line))), flush=True)
