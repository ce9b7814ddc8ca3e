"""Times single eager ops beside LibTorch: tiny and large, dense and transposed, in two dtypes, and with backward."""

import argparse
import itertools
import json
import math
import sys
import time
from statistics import geometric_mean
from typing import NamedTuple

from contender import Contender, StoppedError
from options import add_common_options, apply_common_options
from report import OPENBLAS
from rounds import libtorch_commands

SETTINGS = ("tiny", "large"), ("dense", "transposed"), ("float32", "float64"), ("forward", "both")
NARROW = "bfloat16"  # It is timed only on request.
LEAST, MEAN = 0.8, 1.5  # The targets, over LibTorch.
# LibTorch may run the calls that contain one of these faster with OpenBLAS. Its batched products crash with that.
PRODUCTS = ".mm(", "addmm(", "mv(", "linear(", "inner(", "tensordot(", "_cell(", "filters"
BANDS = 0, 0.5, LEAST, 1, 1.5, 2, 4, math.inf


class Timing(NamedTuple):
    call: str
    setting: str
    ours_us: float
    theirs_us: float

    @property
    def ratio(self) -> float:
        return self.theirs_us / self.ours_us


def time_call(request: str, contenders: list[Contender], options: argparse.Namespace) -> list[dict[str, float]]:
    """Takes the best of some rounds, each longer than the last. They end once the op is clear of its target."""
    best: list[dict[str, float]] = [{} for _ in contenders]
    for done in range(options.rounds):
        for own, contender in zip(best, contenders, strict=True):
            answer = contender.ask(f"{request} {2 * 4**done}")
            own |= answer if not own or answer["us"] < own["us"] else {}
            time.sleep(options.seconds)
        # A single short round can be several times off, for either side.
        clear = 2 if done == 0 else 1
        if not all(best) or min(rival["us"] for rival in best[1:]) >= clear * best[0]["us"]:
            break
    return best


def measure(options: argparse.Namespace) -> list[Timing]:
    rivals = libtorch_commands(options.peers, "op", [])
    ours = Contender([str(options.build / "bench/op")], is_rival=False)
    # Idle OpenMP threads would otherwise spin through the next contender's turn.
    theirs = {name: Contender(["env", "GOMP_SPINCOUNT=20000", *rivals[name]], is_rival=True) for name in rivals}
    listing = ours.greeting
    timings = []
    is_narrow = NARROW in options.only
    for words in itertools.product(*SETTINGS[:2], (NARROW,) if is_narrow else SETTINGS[2], SETTINGS[3]):
        setting = " ".join(words)
        for number, call in enumerate(listing["calls"]):
            if not all(word in words for word in options.only) or not any(text in call for text in options.calls):
                continue
            multiplies = any(text in call for text in PRODUCTS)
            contenders = [ours, *(rival for name, rival in theirs.items() if multiplies or name != OPENBLAS)]
            try:
                own, *others = time_call(f"{setting} {number}", contenders, options)
            except StoppedError as error:
                sys.exit(f"{call}, {setting}: {error}")
            if not own or not others[0]:
                continue
            if number < listing["first_random"] and not math.isclose(
                own["sum"], others[0]["sum"], rel_tol=0.02 if is_narrow else 1e-3, abs_tol=1e-5
            ):
                print(f"{call}, {setting}: the sum is {own['sum']}, but LibTorch's {others[0]['sum']}", file=sys.stderr)
            timings.append(Timing(call, setting, own["us"], min(other["us"] for other in others)))
    for contender in (ours, *theirs.values()):
        contender.finish()
    return sorted(timings, key=lambda timing: timing.ratio)


def report(timings: list[Timing], most_rows: int) -> str:
    lines = [f"{'ratio':>6}{'astern, us':>12}{'LibTorch':>12}  the worst setting of each op, the worst op first"]
    worst = {timing.call: timing for timing in reversed(timings)}
    for timing in sorted(worst.values(), key=lambda timing: timing.ratio)[:most_rows]:
        lines.append(
            f"{timing.ratio:6.2f}{timing.ours_us:12.1f}{timing.theirs_us:12.1f}  {timing.call}: {timing.setting}"
        )
    lines.append(f"\n{len(worst)} calls, {len(timings)} timings")
    for low, high in itertools.pairwise(BANDS):
        lines.append(f"  from {low:g} to {high:g}: {sum(low <= timing.ratio < high for timing in timings)}")
    for word in ("", *itertools.chain(*SETTINGS)):
        if ratios := [timing.ratio for timing in timings if word in timing.setting]:
            lines.append(f"geometric mean, {word or f'of all (target {MEAN:g})'}: {geometric_mean(ratios):.2f}")
    return "\n".join(lines)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./run bench ops", description=__doc__)
    parser.add_argument("calls", nargs="*", default=[""], metavar="TEXT", help="time only the calls that contain one")
    parser.add_argument("--only", action="append", default=[], choices=[*itertools.chain(*SETTINGS), NARROW])
    parser.add_argument("--rows", type=int, default=40, help="how many of the worst ops to list (default: 40)")
    add_common_options(parser, rounds=4, seconds=0.0005)
    options = parser.parse_args()
    apply_common_options(parser, options)
    return options


def main() -> None:
    options = parse_options()
    if not (timings := measure(options)):
        sys.exit("no call matches; they are listed in bench/ops/")
    print(report(timings, options.rows))
    (options.output / "ops.json").write_text(json.dumps([timing._asdict() for timing in timings], indent=1) + "\n")


if __name__ == "__main__":
    main()
