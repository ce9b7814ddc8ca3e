"""The benchmark's figures as tables and as a chart."""

from contender import Figures

Results = dict[str, dict[str, Figures]]  # By workload, then by contender. One that failed has no figures.

EAGER, BACKWARD, STEP, FROZEN = "astern eager", "astern compiled backward", "astern compiled step", "astern frozen step"
OURS = EAGER, BACKWARD, STEP, FROZEN
CONTROL, LIBTORCH, OPENBLAS = "the same again", "LibTorch, MKL", "LibTorch, OpenBLAS"
WIDE = "astern step in float32"  # Beside contenders that use bfloat16.
PYTORCH, GRAPHS = "PyTorch eager", "torch.compile, graphs"

# Eager over LibTorch's step, compiled backward over its backward, and a compiled and a frozen step over the fastest
# peer's.
TARGETS: dict[str, tuple[float, float, float | None, float | None]] = {
    "policy": (2, 5, 1.5, 2.5),
    "mlp": (1, 1.15, 1.15, 1.15),
    "lstm": (1, 3, 2, 2.5),
    "gpt": (1, 1.25, 1.3, 1.3),
    "physics": (1, 3, 3.3, 4.4),
    "cnn": (1, 1.25, 1.4, 1.4),
    "hooks": (2, 8, 1.5, 3),
    "plain_hooks": (2, 3, None, None),
}

# On a GPU, a frozen step over that of torch.compile(mode="reduce-overhead").
GPU_TARGETS = {"policy": 2, "lstm": 2, "gpt": 1, "hooks": 2}

_COLUMNS = {
    "step_us": ("step, ms", 1e-3),
    "backward_us": ("backward, ms", 1e-3),
    "first_step_s": ("first step, s", 1),
    "tensor_mib": ("tensors, MiB", 1),
    "resident_mib": ("resident, MiB", 1),
}


def _rounded(number: float) -> str:
    return f"{number:.0f}" if number >= 100 else f"{number:#.3g}"


def table(workload: str, figures: dict[str, Figures]) -> str:
    lines = [f"{workload:26}" + "".join(f"{title:>15}" for title, _ in _COLUMNS.values())]
    for name, own in figures.items():
        cells = (_rounded(own[key] * unit) if key in own else "" for key, (_, unit) in _COLUMNS.items())
        lines.append(f"  {name:24}" + ("".join(f"{cell:>15}" for cell in cells) if own else f"{'fails':>15}"))
    return "\n".join(lines) + "\n"


def fastest_peer(figures: dict[str, Figures]) -> str | None:
    peers = (name for name, own in figures.items() if own and name not in (*OURS, CONTROL, WIDE))
    return min(peers, key=lambda name: figures[name]["step_us"], default=None)


def judged(ratio: float, target: float | None, noise: float) -> str:
    is_level = max(ratio, 1 / ratio) <= noise
    text = "level" if is_level else f"{ratio:.2f}x"
    if target is None:
        return text
    return f"{text} ({target:g}{'' if (1 if is_level else ratio) >= target else ', missed'})"


def noise_of(figures: dict[str, Figures]) -> float:
    twins = figures[STEP]["step_us"], figures[CONTROL]["step_us"]
    return max(twins) / min(twins)


def summary(results: Results, is_usual_setting: bool) -> str:
    """Speed-ups, with their targets. Without the peers they are over astern's own eager mode.

    At other sizes than the usual ones, or on other than two threads, the target is not to fall behind.
    """
    has_peers = all(figures.get(LIBTORCH) for figures in results.values())
    bases = (LIBTORCH, OPENBLAS) if has_peers else (EAGER,)
    titles = ("eager step", "compiled backward", "compiled step", "frozen step", "over", "control")
    lines = [
        f"{'speed-up over ' + ('LibTorch' if has_peers else EAGER):28}" + "".join(f"{title:>22}" for title in titles)
    ]
    for workload, figures in results.items():
        noise = noise_of(figures)
        rival = fastest_peer(figures) or EAGER
        base = {key: min(figures[name][key] for name in bases if figures[name]) for key in ("step_us", "backward_us")}
        ratios = (
            base["step_us"] / figures[EAGER]["step_us"],
            base["backward_us"] / figures[BACKWARD]["backward_us"],
            figures[rival]["step_us"] / figures[STEP]["step_us"],
            figures[rival]["step_us"] / figures[FROZEN]["step_us"],
        )
        targets = (None,) * 4 if not has_peers else TARGETS[workload] if is_usual_setting else (1,) * 4
        cells = [judged(ratio, target, noise) for ratio, target in zip(ratios, targets, strict=True)]
        lines.append(f"  {workload:26}" + "".join(f"{cell:>22}" for cell in (*cells, rival, f"{noise:.2f}x")))
    return "\n".join(lines)


def gpu_summary(results: Results) -> str:
    """Speed-ups of the frozen step, with their targets. One whose rival did not run as it should is not judged."""
    rivals = (EAGER, PYTORCH, GRAPHS)
    lines = [f"{'frozen step over':28}" + "".join(f"{title:>24}" for title in (*rivals, "control"))]
    notes = []
    for workload, figures in results.items():
        noise, target = noise_of(figures), GPU_TARGETS.get(workload)
        if figures.get(GRAPHS, {}).get("graph_skips"):
            notes.append(f"{workload}: torch.compile ran some of it without a CUDA graph, so no target is judged")
            target = None
        elif target and not figures.get(GRAPHS):
            notes.append(f"{workload}: torch.compile did not run, so its target is not judged")
        cells = [
            judged(figures[name]["step_us"] / figures[FROZEN]["step_us"], target if name == GRAPHS else None, noise)
            if figures.get(name)
            else ""
            for name in rivals
        ]
        lines.append(f"  {workload:26}" + "".join(f"{cell:>24}" for cell in (*cells, f"{noise:.2f}x")))
    return "\n".join(lines + notes)


def chart(results: Results) -> str:
    """A bar for each contender's step, in SVG. Each workload has its own scale."""
    left, longest, row = 260, 400, 15
    parts, top = ['<text x="10" y="20" font-weight="bold">Milliseconds a training step (shorter is better)</text>'], 36
    for workload, figures in results.items():
        times = {name: own["step_us"] / 1e3 for name, own in figures.items() if own and name != CONTROL}
        parts.append(f'<text x="10" y="{top + 11}" font-weight="bold">{workload}</text>')
        for name, time in times.items():
            width = longest * time / max(times.values())
            colour = "#0b5cad" if name in (STEP, FROZEN) else "#7fb2e5" if name in OURS else "#a0a0a0"
            parts.append(
                f'<text x="{left - 6}" y="{top + 11}" text-anchor="end">{name}</text>'
                f'<rect x="{left}" y="{top + 1}" width="{width:.1f}" height="{row - 3}" fill="{colour}"/>'
                f'<text x="{left + width + 5:.1f}" y="{top + 11}">{_rounded(time)}</text>'
            )
            top += row
        top += row // 2
    size = f'width="{left + longest + 60}" height="{top}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])
