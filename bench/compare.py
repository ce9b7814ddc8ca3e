"""Runs the workloads with each contender in turn, checks their losses, and compares their times."""

import argparse
import json
import os
import subprocess
from pathlib import Path
from typing import Any

from contender import Command
from gpu import find_pytorch, require_card
from options import add_common_options, apply_common_options
from report import CONTROL, GRAPHS, OURS, PYTORCH, STEP, TARGETS, Results, chart, gpu_summary, summary, table
from rounds import libtorch_commands, measure

PEER_SCRIPTS = Path(__file__).parent / "peers"


def commands_for(workload: str, options: argparse.Namespace) -> dict[str, Command]:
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
        commands |= libtorch_commands(options.peers, "step", ["eager", *rest])
    if options.peers and has_script and not options.libtorch_only:
        python = str(options.peers / "bin/python")
        commands["compiled autograd"] = [python, str(PEER_SCRIPTS / "run_torch.py"), "compiled_autograd", workload]
        commands["torch.compile"] = [python, str(PEER_SCRIPTS / "run_torch.py"), "compile", workload]
        commands["jax.jit"] = [python, str(PEER_SCRIPTS / "run_jax.py"), workload]
    return commands


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"of {', '.join(TARGETS)} (default: all)")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu", help="on cuda, the only peer is PyTorch")
    parser.add_argument("--libtorch-only", action="store_true", help="of the rivals, leave out PyTorch and JAX")
    parser.add_argument("--batch", type=float, default=1, help="a factor on each batch size")
    add_common_options(parser, rounds=15, seconds=0.15)
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(TARGETS):
        parser.error(f"no workload is named {min(unknown)}; use {', '.join(TARGETS)}")
    if options.batch <= 0:
        parser.error("--batch must be above 0")
    if options.libtorch_only and options.device == "cuda":
        parser.error("--libtorch-only can't go with --device cuda, where LibTorch is not a peer")
    apply_common_options(parser, options)
    return options


def compare_on_cpu(options: argparse.Namespace) -> dict[str, Any]:
    results: Results = {}
    peak = 0.0
    for workload in options.workloads or TARGETS:
        results[workload] = measure(workload, commands_for(workload, options), options)
        peak = max(peak, float(subprocess.check_output([options.build / "bench/peak", str(options.threads)])))
        print(table(workload, results[workload]), flush=True)
    print(summary(results, is_usual_setting=options.batch == 1 and options.threads == 2 and not options.avx2))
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
        results[workload] = measure(workload, commands_for(workload, options), options)
        print(table(workload, results[workload]), flush=True)
    print(gpu_summary(results), setting, sep="\n")
    return {"card": card, "pytorch": options.pytorch.version if options.pytorch else None, "workloads": results}


def main() -> None:
    options = parse_options()
    measured = compare_on_gpu(options) if options.device == "cuda" else compare_on_cpu(options)
    run = {"threads": options.threads, "batch": options.batch, **measured}
    (options.output / "results.json").write_text(json.dumps(run, indent=1) + "\n")
    (options.output / "results.svg").write_text(chart(measured["workloads"]))


if __name__ == "__main__":
    main()
