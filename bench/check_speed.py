#!/usr/bin/env python3
"""Times `gradfuzz.check` at real sizes, beside what a user would do in its place."""

from __future__ import annotations

import contextlib
import os
import statistics
import sys
from pathlib import Path
from typing import Any, Callable

import torch
import torch.nn.functional as F

sys.path.insert(0, str(Path(__file__).parents[1] / "python"))
import gradfuzz

ONE_SITUATION: Any = {"order": 1, "allow": "contract"}


def seconds_of(run: Callable[[], object], times: int = 5) -> float:
    """Of the processors, with those of the core."""

    def once() -> float:
        start = sum(os.times()[:4])
        for _ in range(2):
            with contextlib.suppress(gradfuzz.GradientError):
                run()
        return (sum(os.times()[:4]) - start) / 2

    run_times = [once() for _ in range(times)]
    return statistics.median(run_times)


def rms_norm(x: Any, weight: Any) -> Any:
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    return (wide * (wide.square().mean(-1, keepdim=True) + 1e-6).rsqrt()).to(x.dtype) * weight


def by_hand(*inputs: Any) -> None:
    cotangent = torch.randn_like(inputs[0])
    results = []
    for given in (inputs, [x.detach().double().requires_grad_() for x in inputs]):
        y = rms_norm(*given)
        results.append([y, *torch.autograd.grad(y, given, cotangent.to(y.dtype))])
    for ours, right in zip(*results):
        torch.testing.assert_close(ours.double(), right, rtol=0.1, atol=2)


def one_wrong(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    class Wrong(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.view_as(x))

        @staticmethod
        def backward(ctx: Any, u: Any) -> Any:
            wrong = u.clone()
            wrong[617, 331] += 1
            return wrong

    return lambda x: function(Wrong.apply(x))


def row(what: str, theirs: float, ours: float) -> None:
    print(f"| {what} | {theirs:.2f} s | {ours:.2f} s | {ours / theirs:.1f} |", flush=True)


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    print("| measure | beside | gradfuzz | ratio |\n| --- | ---: | ---: | ---: |")
    for dtype in (torch.float32, torch.bfloat16):
        x, w = (torch.randn(s).to(dtype).requires_grad_() for s in ((4096, 1024), 1024))

        def checked(x: Any = x, w: Any = w, **options: Any) -> None:
            assert gradfuzz.check(
                rms_norm, x, w, reference=rms_norm, **{**ONE_SITUATION, **options}
            )

        hand = seconds_of(lambda x=x, w=w: by_hand(x, w), 3)
        row(f"with a reference, {dtype}", hand, seconds_of(checked, 3))
        row("the same, with the whole contract", hand, seconds_of(lambda: checked(allow=()), 1))
    x = torch.randn(1000, 1000, dtype=torch.float64, requires_grad=True)
    for name, function in (("gelu", F.gelu), ("relu", F.relu), ("softmax", torch.nn.Softmax(-1))):
        assert gradfuzz.check(function, x, **ONE_SITUATION)
        fast = seconds_of(
            lambda f=function: torch.autograd.gradcheck(
                f, x, fast_mode=True, atol=1, raise_exception=False
            )
        )
        passing = seconds_of(lambda f=function: gradfuzz.check(f, x, **ONE_SITUATION))
        row(f"`{name}`, no reference", fast, passing)
        wrong = one_wrong(function)
        with contextlib.suppress(gradfuzz.GradientError):
            sys.exit(f"{name} has not failed: {gradfuzz.check(wrong, x, **ONE_SITUATION).message}")
        row(
            "locating one wrong element",
            passing,
            seconds_of(lambda f=wrong: gradfuzz.check(f, x, **ONE_SITUATION), 3),
        )


if __name__ == "__main__":
    main()
