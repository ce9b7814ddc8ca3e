"""Runs the workloads with each contender in turn, checks their losses, and compares their times."""

import argparse
import json
import math
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from contender import Contender, Figures, StoppedError
from gpu import find_pytorch, require_card
from report import (
    CONTROL,
    EAGER,
    GRAPHS,
    LIBTORCH,
    OURS,
    PYTORCH,
    STEP,
    TARGETS,
    Results,
    chart,
    gpu_summary,
    summary,
    table,
)

PEER_SCRIPTS = Path(__file__).parent / "peers"


def commands_for(workload: str, options: argparse.Namespace) -> dict[str, list[str]]:
    ours = [str(options.build / "bench/step")]
    rest = [workload, str(options.batch), options.device]
    modes = ("eager", "backward", "step", "frozen")
    commands = {name: [*ours, mode, *rest] for name, mode in zip(OURS, modes, strict=True)}
    commands[CONTROL] = commands[STEP]
    # The scripts know the usual sizes only, and Python has one kind of hook.
    has_script = options.batch == 1 and workload != "plain_hooks"
    if options.device == "cuda":
        if options.pytorch and has_script:
            script = [options.pytorch.python, str(PEER_SCRIPTS / "run_torch.py")]
            commands[PYTORCH] = [*script, "eager", workload, "cuda"]
            commands[GRAPHS] = [*script, "reduce-overhead", workload, "cuda"]
        return commands
    if options.peers:
        commands[LIBTORCH] = [str(options.peers / "step"), "eager", *rest]
    if options.peers and has_script and not options.libtorch_only:
        python = str(options.peers / "bin/python")
        commands["compiled autograd"] = [python, str(PEER_SCRIPTS / "run_torch.py"), "compiled_autograd", workload]
        commands["torch.compile"] = [python, str(PEER_SCRIPTS / "run_torch.py"), "compile", workload]
        commands["jax.jit"] = [python, str(PEER_SCRIPTS / "run_jax.py"), workload]
    return commands


def check_losses(workload: str, figures: dict[str, Figures]) -> None:
    for name, own in figures.items():
        for loss in ("loss_1", "loss_10"):
            if not math.isclose(own[loss], figures[EAGER][loss], rel_tol=1e-4):
                sys.exit(f"{workload}: {loss} is {own[loss]} with {name}, but {figures[EAGER][loss]} with {EAGER}")


def measure(workload: str, options: argparse.Namespace) -> dict[str, Figures]:
    contenders: dict[str, Contender] = {}
    commands = commands_for(workload, options)
    for name, command in commands.items():
        is_rival = name not in (*OURS, CONTROL)
        try:
            contenders[name] = Contender(command, is_rival)
        except StoppedError as error:
            print(f"{workload}: {name} fails: {error}", file=sys.stderr)
            if not is_rival:
                sys.exit(1)
    check_losses(workload, {name: contender.figures for name, contender in contenders.items()})
    for _ in range(options.rounds):
        for contender in contenders.values():
            contender.run_round(options.seconds)
            time.sleep(options.seconds / 5)  # Its idle threads spin for a while.
    return {name: contenders[name].finish() if name in contenders else {} for name in commands}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"of {', '.join(TARGETS)} (default: all)")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu", help="on cuda, the only peer is PyTorch")
    parser.add_argument("--peers", type=Path, nargs="?", help="add LibTorch, PyTorch and JAX")
    parser.add_argument("--libtorch-only", action="store_true", help="of the peers")
    parser.add_argument("--batch", type=float, default=1, help="a factor on each batch size")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)), help="(default: every core)")
    parser.add_argument("--rounds", type=int, default=15, help="(default: 15)")
    parser.add_argument("--seconds", type=float, default=0.15, help="of each round (default: 0.15)")
    parser.add_argument("--output", type=Path, help="a folder for results.json and results.svg (default: build/bench)")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(TARGETS):
        parser.error(f"no workload is named {min(unknown)}; use {', '.join(TARGETS)}")
    if min(options.batch, options.threads, options.rounds, options.seconds) <= 0:
        parser.error("--batch, --threads, --rounds and --seconds must be above 0")
    if options.threads > len(os.sched_getaffinity(0)):
        parser.error(f"--threads is {options.threads}, but there are only {len(os.sched_getaffinity(0))} cores")
    if options.libtorch_only and options.device == "cuda":
        parser.error("--libtorch-only can't go with --device cuda, where LibTorch is not a peer")
    return options


def compare_on_cpu(options: argparse.Namespace) -> dict[str, Any]:
    results: Results = {}
    peak = 0.0
    for workload in options.workloads or TARGETS:
        results[workload] = measure(workload, options)
        peak = max(peak, float(subprocess.check_output([options.build / "bench/peak", str(options.threads)])))
        print(table(workload, results[workload]), flush=True)
    print(summary(results, is_usual_setting=options.batch == 1 and options.threads == 2))
    print(f"threads: {options.threads}, batch factor: {options.batch:g}, FMA peak: {peak:.0f} GFLOP/s")
    return {"peak_gflops": peak, "workloads": results}


def compare_on_gpu(options: argparse.Namespace) -> dict[str, Any]:
    card = require_card(options.build)
    os.environ.pop("TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", None)  # NVIDIA's containers set it.
    options.pytorch = find_pytorch(options.peers) if options.batch == 1 else None
    if options.pytorch:
        rivals = f'PyTorch {options.pytorch.version} without TF32; "graphs" is mode="reduce-overhead"'
    else:
        rivals = "none, since " + ("no PyTorch here can use the card" if options.batch == 1 else "--batch is not 1")
    setting = f"card: {card}\nrivals: {rivals}\nbatch factor: {options.batch:g}"
    print(setting + "\n", flush=True)

    results: Results = {}
    for workload in options.workloads or TARGETS:
        results[workload] = measure(workload, options)
        print(table(workload, results[workload]), flush=True)
    print(gpu_summary(results), setting, sep="\n")
    return {"card": card, "pytorch": options.pytorch.version if options.pytorch else None, "workloads": results}


def main() -> None:
    options = parse_options()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    os.environ.update(dict.fromkeys(("ASTERN_NUM_THREADS", "OMP_NUM_THREADS"), str(options.threads)))

    measured = compare_on_gpu(options) if options.device == "cuda" else compare_on_cpu(options)

    output = options.output or options.build / "bench"
    output.mkdir(parents=True, exist_ok=True)
    run = {"threads": options.threads, "batch": options.batch, **measured}
    (output / "results.json").write_text(json.dumps(run, indent=1) + "\n")
    (output / "results.svg").write_text(chart(measured["workloads"]))


if __name__ == "__main__":
    main()
