#!/usr/bin/env python3
"""Runs `gradfuzz.fuzz` on the Triton kernels of liger-kernel, in Triton's interpreter."""

from __future__ import annotations

import argparse
import contextlib
import functools
import importlib
import inspect
import io
import math
import os
import re
import sys
import textwrap
import warnings
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Callable, NamedTuple

# Triton reads this when it is imported.
os.environ["TRITON_INTERPRET"] = "1"
# Last, so that PYTHONPATH can name another copy.
sys.path.append(str(Path(__file__).parents[1] / "python"))

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import Tensor
from triton.language.extra import libdevice
from triton.runtime import interpreter

import gradfuzz

# The interpreter has no arithmetic in bfloat16, which it keeps as integers.
DTYPES = ["float32", "float16"]
# Each step along these axes is one more program or loop, which takes the interpreter milliseconds.
SHORT = {"rows": range(1, 5), "groups": range(1, 3), "each": range(1, 3), "length": range(1, 4)}
EPS = 1e-6
IGNORED = -100
Inputs = Callable[..., "tuple[Any, ...]"]


def complete_the_interpreter() -> None:
    """Supplies what the kernels expect of a GPU. This must precede their import."""
    libdevice.rsqrt = lambda x: tl.rsqrt(x.to(tl.float32))
    libdevice.tanh = tanh
    # Tuning needs a driver, unless there is only one choice.
    autotune = triton.autotune
    triton.autotune = lambda configs, **options: autotune(configs[:1], **options)
    # The compiler makes a float argument a tensor, on which SwiGLU calls `to`.
    convert = interpreter._implicit_cvt
    interpreter._implicit_cvt = lambda x: (
        tl.full((), x, tl.float32) if isinstance(x, float) else convert(x)
    )
    # DyT's backward pass counts the processors of a GPU, and has no case for the CPU.
    importlib.import_module("liger_kernel.ops.dyt").infer_device = lambda: "xpu"
    torch.xpu.get_device_properties = lambda _: SimpleNamespace(gpu_subslice_count=2)


def tanh(x: Any) -> Any:
    wide = x.to(tl.float64)
    return (1 - 2 / (tl.exp(2 * wide) + 1)).to(tl.float32)


def liger(path: str, *arguments: Any) -> Any:
    module, name = path.split(".")
    ops = importlib.import_module(f"liger_kernel.ops.{module}")
    return getattr(ops, f"Liger{name}Function").apply(*arguments)


def leaf(dtype: torch.dtype, *shape: int, scale: float = 1) -> Tensor:
    return (scale * torch.randn(shape)).to(dtype).requires_grad_()


def matrices(count: int, vectors: int = 0) -> Inputs:
    return lambda rows, width, dtype: (
        *(leaf(dtype, rows, width) for _ in range(count)),
        *(leaf(dtype, width) for _ in range(vectors)),
    )


def labels(rows: int, classes: int) -> Tensor:
    """About a fifth are ignored, but never the first."""
    ignored = (torch.rand(rows) < 0.2) & (torch.arange(rows) > 0)
    return torch.randint(classes, (rows,)).masked_fill(ignored, IGNORED)


def distributions(first: Callable[..., Tensor], second: Callable[..., Tensor]) -> Inputs:
    return lambda rows, width, dtype: (
        first(torch.randn(rows, width), -1).to(dtype).requires_grad_(),
        second(torch.randn(rows, width), -1).to(dtype),
    )


def group_inputs(rows: int, groups: int, each: int, width: int, dtype: torch.dtype) -> Any:
    channels = groups * each
    return leaf(dtype, rows, channels, width), leaf(dtype, channels), leaf(dtype, channels), groups


def dyt_inputs(rows: int, width: int, dtype: torch.dtype) -> Any:
    return leaf(dtype, rows, width), leaf(dtype, 1), leaf(dtype, width), leaf(dtype, width)


def rope_inputs(rows: int, heads: int, length: int, half: int, dtype: torch.dtype) -> Any:
    angles = torch.randn(1, length, half).repeat(1, 1, 2)
    # Attention layers make these by transposing a projection.
    q, k = (leaf(dtype, rows, length, n, 2 * half).transpose(1, 2) for n in (2 * heads, heads))
    return q, k, angles.cos().to(dtype), angles.sin().to(dtype)


def logit_inputs(rows: int, classes: int, dtype: torch.dtype) -> Any:
    return leaf(dtype, rows, classes), labels(rows, classes)


def linear_inputs(rows: int, width: int, classes: int, dtype: torch.dtype) -> Any:
    weight = leaf(dtype, classes, width, scale=1 / math.sqrt(width))
    return leaf(dtype, rows, width), weight, labels(rows, classes), leaf(dtype, classes)


def sparsemax(x: Tensor) -> Tensor:
    sums = x.sort(descending=True).values.cumsum(-1)
    thresholds = (sums - 1) / torch.arange(1, x.shape[-1] + 1)
    return (x - thresholds.amax(-1, keepdim=True)).relu()


def rope(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> list[Tensor]:
    halves = (x.chunk(2, -1) for x in (q, k))
    return [x * cos + torch.cat([-b, a], -1) * sin for x, (a, b) in zip((q, k), halves)]


def jsd(log_q: Tensor, log_p: Tensor) -> Tensor:
    log_m = torch.logaddexp(log_p, log_q) - math.log(2)
    return sum((x.exp() * (x - log_m)).sum() for x in (log_p, log_q)) / (2 * len(log_q))


def cross_entropy(how: str, x: Tensor, y: Tensor) -> Tensor:
    return liger("cross_entropy.CrossEntropy", x, y, None, IGNORED, 0.0, 0.0, how)[0]


def linear_cross_entropy(how: str, *xwyb: Tensor) -> Tensor:
    path = "fused_linear_cross_entropy.FusedLinearCrossEntropy"
    return liger(path, *xwyb, None, IGNORED, 0.0, 0.0, how)[0]


class Kernel(NamedTuple):
    function: Callable[..., Any]
    plain: Callable[..., Any]
    make_inputs: Inputs
    cost: int = 1
    """How many times the usual time it gets."""


KERNELS = {
    "rms_norm": Kernel(
        lambda x, w: liger("rms_norm.RMSNorm", x, w, EPS),
        lambda x, w: F.rms_norm(x, w.shape, w, EPS),
        matrices(1, vectors=1),
    ),
    "layer_norm": Kernel(
        lambda x, w, b: liger("layer_norm.LayerNorm", x, w, b, EPS),
        lambda x, w, b: F.layer_norm(x, w.shape, w, b, EPS),
        matrices(1, vectors=2),
    ),
    "group_norm": Kernel(
        lambda x, w, b, groups: liger("group_norm.GroupNorm", x, w, b, len(w), groups, EPS),
        lambda x, w, b, groups: torch.group_norm(x, groups, w, b, EPS),
        group_inputs,
        cost=5,
    ),
    "geglu": Kernel(
        lambda a, b: liger("geglu.GELUMul", a, b),
        lambda a, b: F.gelu(a, approximate="tanh") * b,
        matrices(2),
    ),
    "swiglu": Kernel(
        lambda a, b: liger("swiglu.SiLUMul", a, b), lambda a, b: F.silu(a) * b, matrices(2)
    ),
    "softmax": Kernel(lambda x: liger("softmax.Softmax", x), lambda x: x.softmax(-1), matrices(1)),
    "sparsemax": Kernel(lambda x: liger("sparsemax.Sparsemax", x, -1), sparsemax, matrices(1)),
    "dyt": Kernel(
        lambda x, alpha, w, b: liger("dyt.DyT", x, alpha, w, b),
        lambda x, alpha, w, b: w * (alpha * x).tanh() + b,
        dyt_inputs,
    ),
    "rope": Kernel(
        lambda q, k, cos, sin: liger("rope.Rope", q, k, cos, sin), rope, rope_inputs, cost=3
    ),
    **{
        f"cross_entropy_{how}": Kernel(
            functools.partial(cross_entropy, how),
            functools.partial(F.cross_entropy, reduction=how),
            logit_inputs,
        )
        for how in ("mean", "sum", "none")
    },
    **{
        f"linear_cross_entropy_{how}": Kernel(
            functools.partial(linear_cross_entropy, how),
            lambda x, w, y, b, how=how: F.cross_entropy(F.linear(x, w, b), y, reduction=how),
            linear_inputs,
        )
        for how in ("mean", "sum", "none")
    },
    "kl_div": Kernel(
        lambda log_q, p: liger("kl_div.KLDivLoss", log_q, p),
        lambda log_q, p: F.kl_div(log_q, p, reduction="batchmean"),
        distributions(F.log_softmax, F.softmax),
    ),
    "jsd": Kernel(
        lambda log_q, log_p: liger("jsd.JSD", log_q, log_p),
        jsd,
        distributions(F.log_softmax, F.log_softmax),
    ),
    "tvd": Kernel(
        lambda p, q: liger("tvd.TVDLoss", p, q),
        lambda p, q: (p - q).abs().sum() / (2 * len(p)),
        distributions(F.softmax, F.softmax),
    ),
}


def result_of(kernel: Kernel, dtype: str, allow: list[str], options: argparse.Namespace) -> Any:
    sizes = inspect.signature(kernel.make_inputs).parameters
    short = {name: SHORT[name] for name in sizes if name in SHORT and not options.any_size}
    try:
        with contextlib.redirect_stderr(io.StringIO()):
            return gradfuzz.fuzz(
                kernel.function,
                kernel.make_inputs,
                reference=kernel.plain,
                vary={**short, "dtype": [getattr(torch, dtype)]},
                order=1,
                allow=allow,
                time=options.time * kernel.cost,
                seed=options.seed,
                failures=None,
            )
    except gradfuzz.GradientError as error:
        return error.result


def report(name: str, options: argparse.Namespace) -> None:
    """Allows each broken part of the contract in turn, so that none hides another failure."""
    allow: list[str] = []
    for dtype in options.dtypes:
        while True:
            result = result_of(KERNELS[name], dtype, allow, options)
            is_new = result.situation and result.situation not in allow
            verdict = f"breaks {result.situation}" if is_new else result.outcome
            counts = f"trials: {result.trials}, refused: {result.refused}"
            print(f"{name}, {dtype}: {verdict} ({counts})", flush=True)
            if options.verbose or not (result or is_new):
                print(textwrap.indent(result.message, "    "), flush=True)
            if not is_new:
                break
            allow.append(result.situation)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernels", default="", help=f"a pattern for: {', '.join(KERNELS)}")
    parser.add_argument("--dtypes", nargs="+", default=DTYPES, choices=[*DTYPES, "bfloat16"])
    parser.add_argument("--time", type=float, default=4, help="seconds for each search")
    parser.add_argument("--any-size", action="store_true", help="let the batch grow too")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--verbose", action="store_true", help="print every message in full")
    options = parser.parse_args()
    warnings.simplefilter("ignore", gradfuzz.InconclusiveWarning)
    complete_the_interpreter()
    for name in filter(re.compile(options.kernels).search, KERNELS):
        report(name, options)


if __name__ == "__main__":
    main()
