"""run_torch.py MODE WORKLOAD [DEVICE], where MODE is eager, compiled_autograd, compile or reduce-overhead.

compiled_autograd: eager forward, backward captured by compiled autograd and built by Inductor.
compile: forward, backward and the update all under torch.compile.
reduce-overhead: the same, with each of the three replayed as a CUDA graph.
"""

import contextlib
import sys
import time
from types import SimpleNamespace

import torch
import torch._dynamo
import torch._dynamo.utils
import torch.nn.functional as nnf

from timing import serve
from workloads import ALL, LR

F = SimpleNamespace(
    linear=nnf.linear,
    tanh=torch.tanh,
    relu=torch.relu,
    sigmoid=torch.sigmoid,
    exp=torch.exp,
    sin=torch.sin,
    minimum=torch.minimum,
    clamp=torch.clamp,
    cross_entropy=nnf.cross_entropy,
    embedding=nnf.embedding,
    gelu=lambda x: nnf.gelu(x, approximate="tanh"),
    chunk=lambda x, n: x.chunk(n, -1),
    layer_norm=lambda x, w, b: nnf.layer_norm(x, w.shape, w, b),
    conv=lambda x, w, b: nnf.conv2d(x, w, b, padding=1),
    max_pool=lambda x: nnf.max_pool2d(x, 2),
    causal_attention=lambda *qkv: nnf.scaled_dot_product_attention(
        *(t.transpose(1, 2) for t in qkv), is_causal=True
    ).transpose(1, 2),
)


def step_in_hook(p: torch.Tensor) -> None:
    with torch.no_grad():
        p.add_(p.grad, alpha=-LR)
    p.grad = None


def count_graph_skips() -> dict[str, float]:
    """Where it can't use a CUDA graph, PyTorch only warns, and is then a weaker rival than its name says."""
    return {"graph_skips": torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]}


def main(mode: str, name: str, device: str = "cpu") -> None:
    if device == "cuda":
        # astern multiplies in full float32.
        torch.backends.cuda.matmul.allow_tf32 = False
        torch.backends.cudnn.allow_tf32 = False
        torch.backends.cudnn.benchmark = True
    params, inputs, loss_fn = ALL[name](F)
    params = [torch.tensor(a, device=device, requires_grad=True) for a in params]
    inputs = [torch.tensor(a, device=device) for a in inputs]

    def update() -> None:
        with torch.no_grad():
            torch._foreach_add_(params, [p.grad for p in params], alpha=-LR)

    if name == "hooks":
        for p in params:
            p.register_hook(lambda g: g.clamp(-0.1, 0.1))
            p.register_post_accumulate_grad_hook(step_in_hook)
    if mode == "compile":
        loss_fn, update = torch.compile(loss_fn), torch.compile(update)
    has_graphs = mode == "reduce-overhead"
    if has_graphs:
        # Otherwise each replay would copy them, and the update, which writes to them, would get no graph.
        for tensor in params + inputs:
            torch._dynamo.mark_static_address(tensor)
        loss_fn, update = torch.compile(loss_fn, mode=mode), torch.compile(update, mode=mode)
    compiler = torch.compile(dynamic=False)

    def step() -> tuple[torch.Tensor, float]:
        if has_graphs:
            # This lets the graphs overwrite the last step's outputs: its loss has been read, and its gradients dropped.
            torch.compiler.cudagraph_mark_step_begin()
        loss = loss_fn(params, *inputs)
        start = time.perf_counter()
        capture = (
            torch._dynamo.compiled_autograd._enable(compiler, dynamic=False)
            if mode == "compiled_autograd"
            else contextlib.nullcontext()
        )
        with capture:
            loss.backward()
        backward = time.perf_counter() - start
        if name != "hooks":
            update()
            for p in params:
                p.grad = None
        return loss.detach(), backward

    serve(step, torch.cuda.synchronize if device == "cuda" else None, count_graph_skips if has_graphs else dict)


main(*sys.argv[1:])
