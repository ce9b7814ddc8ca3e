"""Times the thirteen models in each of astern's modes, beside LibTorch at its best."""

import argparse
import json
from statistics import geometric_mean

from contender import Command, Figures
from options import add_common_options, apply_common_options
from report import BACKWARD, CONTROL, EAGER, STEP, WIDE, Results, chart, fastest_peer, judged, noise_of, table
from rounds import libtorch_commands, measure
from sharing import MANY_THREADS, count_sharing

MODES = {EAGER: "eager", BACKWARD: "backward", STEP: "step"}
IMAGE_MODELS = "resnet", "mobilenet", "unet"

# Eager, compiled backward and the compiled step, each over LibTorch's step.
TARGETS = {
    "resnet": (1, 1, 1.4),
    "mobilenet": (1, 1, 1.8),
    "unet": (1, 1, 1.5),
    "llama": (1, 1, 1.4),
    "context": (1, 1, 1.3),
    "sequence": (1, 1, 1.1),
    "graph": (1, 1, 3.5),
    "recommender": (1, 1, 4),
    "pinn": (1, 1, 3.5),
    "cloth": (1, 1, 4),
    "rollout": (4, 4, 8),
    "sac": (1, 1, 4),
    "tree": (2, 2, 2),
}
EXTRA_TARGETS = {"process": (1, 1, 1)}  # These run only when they are named.
# With bf16=1: the compiled step over LibTorch's under autocast, and over our own in float32.
NARROW_TARGETS = {"resnet": (1.3, 1), "llama": (1.3, 1.5), "context": (1.3, 1), "sequence": (1.3, 1)}
NARROW = "bf16=1"
TOLERANCES = 1e-4, 1e-3  # LibTorch's own tenth loss on `resnet` moves by over 1e-4 with its BLAS.
NARROW_TOLERANCES = 0.02, 0.02
BACKWARD_GAIN = 1.3  # Of compiled backward over eager backward, by the geometric mean.
MOST_MEMORY = 1.1  # Of a compiled mode's tensors, over eager's.


def commands_for(model: str, options: argparse.Namespace) -> dict[str, Command]:
    arguments = [model, *options.size]
    commands = {name: [str(options.build / "bench/step"), mode, *arguments] for name, mode in MODES.items()}
    commands[CONTROL] = commands[STEP]
    if NARROW in options.size:
        commands[WIDE] = [word for word in commands[STEP] if word != NARROW]
    if options.peers:
        commands |= libtorch_commands(options.peers, "step", ["eager", *arguments])
    if options.peers and model in IMAGE_MODELS and not any(size.startswith("channels_last=") for size in options.size):
        for name, command in libtorch_commands(options.peers, "step", ["eager", *arguments, "channels_last=1"]).items():
            commands[name + ", NHWC"] = command
    return commands


def _speed_up(figures: dict[str, Figures], mode: str, base: str) -> float:
    return figures[base]["step_us"] / figures[mode]["step_us"]


def _rows(heading: str, titles: list[str], rows: dict[str, list[str]]) -> str:
    lines = {heading: titles} | {"  " + name: cells for name, cells in rows.items()}
    return "\n".join(f"{name:28}" + "".join(f"{cell:>20}" for cell in cells) for name, cells in lines.items()) + "\n"


def against_eager(results: Results) -> str:
    rows = {}
    for model, figures in results.items():
        speeds = [judged(_speed_up(figures, mode, EAGER), 1, noise_of(figures)) for mode in (BACKWARD, STEP)]
        shares = [figures[mode]["tensor_mib"] / figures[EAGER]["tensor_mib"] for mode in (BACKWARD, STEP)]
        sizes = [f"{share:.2f}x{', missed' if share > MOST_MEMORY else ''}" for share in shares]
        rows[model] = [*speeds, *sizes, f"{noise_of(figures):.2f}x"]
    titles = ["backward's speed", "step's speed", "backward's memory", "step's memory", "control"]
    return _rows("over astern's eager mode", titles, rows)


def compiled_backward_gain(results: Results) -> str:
    gains = [figures[EAGER]["backward_us"] / figures[BACKWARD]["backward_us"] for figures in results.values()]
    rows = {model: [f"{gain:.2f}x"] for model, gain in zip(results, gains, strict=True)}
    rows["geometric mean"] = [judged(geometric_mean(gains), BACKWARD_GAIN, 1)]
    return _rows("backward alone", ["over eager"], rows)


def sharing_table(counts: dict[str, Figures]) -> str:
    rows = {
        model: [f"{own['wide_share']:.0%}", f"{own['most_speed_up']:.1f}x", f"{own['barriers']:.0f}"]
        for model, own in counts.items()
    }
    titles = ["work that has all", "kernels' best gain", "barriers"]
    return _rows(f"a step on {MANY_THREADS} threads", titles, rows)


def against_libtorch(results: Results, has_targets: bool) -> str:
    ratios, rows = [], {}
    for model, figures in results.items():
        if rival := fastest_peer(figures):
            ratios.append([_speed_up(figures, mode, rival) for mode in MODES])
            targets = (TARGETS | EXTRA_TARGETS)[model] if has_targets else (1, 1, 1)
            rows[model] = [judged(*pair, noise_of(figures)) for pair in zip(ratios[-1], targets, strict=True)]
    rows["geometric mean"] = [f"{geometric_mean(column):.2f}x" for column in zip(*ratios, strict=True)]
    return _rows("over the fastest LibTorch", list(MODES.values()), rows)


def narrow_gains(results: Results) -> str:
    rows = {}
    for model, figures in results.items():
        bases = zip((fastest_peer(figures), WIDE), NARROW_TARGETS.get(model, (1, 1)), strict=True)
        rows[model] = [
            judged(_speed_up(figures, STEP, base), target, noise_of(figures)) if base else "" for base, target in bases
        ]
    return _rows("the step in bfloat16", ["over LibTorch's", "over float32"], rows)


def headline(figures: dict[str, Figures]) -> dict[str, Figures]:
    rival = fastest_peer(figures)
    return ({"LibTorch at its best": figures[rival]} if rival else {}) | {mode: figures[mode] for mode in (EAGER, STEP)}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./run bench models", description=__doc__)
    known = TARGETS | EXTRA_TARGETS
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"of {', '.join(known)} (default: all but the last)")
    parser.add_argument(
        "--size", action="append", default=[], help=f"such as steps=5000 (see bench/models/), or {NARROW} for autocast"
    )
    add_common_options(parser, rounds=5, seconds=0.3)
    options = parser.parse_args()
    if unknown := set(options.models) - set(known):
        parser.error(f"no model is named {min(unknown)}; use {', '.join(known)}")
    apply_common_options(parser, options)
    return options


def main() -> None:
    options = parse_options()
    results: Results = {}
    is_narrow = NARROW in options.size
    for model in options.models or (NARROW_TARGETS if is_narrow else TARGETS):
        tolerances = NARROW_TOLERANCES if is_narrow else TOLERANCES
        results[model] = measure(model, commands_for(model, options), options, tolerances)
        print(table(model, results[model]), flush=True)
    counts = {model: count_sharing(commands_for(model, options)[STEP]) for model in results}
    print(sharing_table(counts), against_eager(results), compiled_backward_gain(results), sep="\n")
    if options.peers:
        print(against_libtorch(results, has_targets=not options.size and options.threads == 2 and not options.avx2))
    if is_narrow:
        print(narrow_gains(results))
    run = {"threads": options.threads, "sizes": options.size, "models": results, "sharing": counts}
    (options.output / "models.json").write_text(json.dumps(run, indent=1) + "\n")
    (options.output / "models.svg").write_text(chart({model: headline(own) for model, own in results.items()}))


if __name__ == "__main__":
    main()
