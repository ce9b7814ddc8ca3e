"""The options that both comparisons have."""

import argparse
import os
from pathlib import Path

# What holds astern, and each library under the rivals, to AVX2.
_AVX2 = {
    "ASTERN_MAX_ISA": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}


def add_common_options(parser: argparse.ArgumentParser, rounds: int, seconds: float) -> None:
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--peers", type=Path, nargs="?", help="add the rivals")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)), help="(default: every core)")
    parser.add_argument("--avx2", action="store_true", help="hold every contender to AVX2")
    parser.add_argument("--rounds", type=int, default=rounds, help=f"(default: {rounds})")
    parser.add_argument("--seconds", type=float, default=seconds, help=f"of each round (default: {seconds})")
    parser.add_argument("--output", type=Path, help="a folder for the results (default: build/bench)")


def apply_common_options(parser: argparse.ArgumentParser, options: argparse.Namespace) -> None:
    """Checks them, confines this process and its children to that many cores, and makes the folder."""
    cores = sorted(os.sched_getaffinity(0))
    if min(options.threads, options.rounds, options.seconds) <= 0:
        parser.error("--threads, --rounds and --seconds must be above 0")
    if options.threads > len(cores):
        parser.error(f"--threads is {options.threads}, but there are only {len(cores)} cores")
    os.sched_setaffinity(0, cores[: options.threads])
    os.environ.update(dict.fromkeys(("ASTERN_NUM_THREADS", "OMP_NUM_THREADS"), str(options.threads)))
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # OpenBLAS does best when it looks for itself.
        os.environ.pop(name, None)
    os.environ.update(_AVX2 if options.avx2 else {})
    options.output = options.output or options.build / "bench"
    options.output.mkdir(parents=True, exist_ok=True)
