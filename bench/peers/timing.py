"""The peers' side of the exchange that bench/step.cpp describes."""

import json
import math
import sys
import time
from collections.abc import Callable
from typing import SupportsFloat

# Trains once, and gives the loss and the seconds in backward, if that is a part of its own.
Step = Callable[[], tuple[SupportsFloat, float | None]]

_STEPS_IN_BURST = 20


def _quiet_us(times: list[float]) -> float:
    return sorted(times)[len(times) // 10] * 1e6


def _time_step(step: Step) -> tuple[float, float | None]:
    start = time.perf_counter()
    _, backward = step()
    return time.perf_counter() - start, backward


def _time_burst(step: Step, synchronize: Callable[[], None]) -> tuple[float, None]:
    synchronize()
    start = time.perf_counter()
    for _ in range(_STEPS_IN_BURST):
        step()
    synchronize()
    return (time.perf_counter() - start) / _STEPS_IN_BURST, None


def _run_round(step: Step, synchronize: Callable[[], None] | None, seconds: float) -> dict[str, float]:
    steps: list[float] = []
    backwards: list[float] = []
    end = time.perf_counter() + seconds
    while len(steps) < 3 or time.perf_counter() < end:
        whole, backward = _time_burst(step, synchronize) if synchronize else _time_step(step)
        steps.append(whole)
        if backward is not None:
            backwards.append(backward)
    if not math.isfinite(float(step()[0])):
        raise ArithmeticError("the loss is no longer finite")
    return {"step_us": _quiet_us(steps)} | ({"backward_us": _quiet_us(backwards)} if backwards else {})


def serve(
    step: Step, synchronize: Callable[[], None] | None = None, remarks: Callable[[], dict[str, float]] = dict
) -> None:
    """A peer on a GPU gives `synchronize`, which waits for it. `remarks` adds figures after the first ten steps."""
    if synchronize:
        synchronize()
    start = time.perf_counter()
    losses = [float(step()[0])]
    first = time.perf_counter() - start
    losses += [float(step()[0]) for _ in range(9)]
    print(json.dumps({"first_step_s": first, "loss_1": losses[0], "loss_10": losses[9]} | remarks()), flush=True)
    for line in sys.stdin:
        print(json.dumps(_run_round(step, synchronize, float(line))), flush=True)
