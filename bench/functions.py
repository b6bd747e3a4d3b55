#!/usr/bin/env python3
"""Runs `gradfuzz.check` on random PyTorch functions, correct and with a planted error."""

from __future__ import annotations

import argparse
import collections
import itertools
import math
import os
import random
import statistics
import sys
import warnings
from pathlib import Path

import torch
import torch.nn.functional as F

sys.path.insert(0, str(Path(__file__).parents[1] / "python"))
import gradfuzz

UNARY = {
    "sin": torch.sin,
    "fast_sin": lambda x: torch.sin(50 * x),
    "tanh": torch.tanh,
    "steep_tanh": lambda x: torch.tanh(10 * x),
    "sigmoid": torch.sigmoid,
    "exp": lambda x: x.clamp(max=8).exp(),
    "expm1": lambda x: torch.expm1(-10 * x.square()),
    "log": lambda x: (x.square() + 1e-3).log(),
    "sqrt": lambda x: (x.abs() + 1e-2).sqrt(),
    "reciprocal": lambda x: 1 / (x.square() + 0.1),
    "erf": torch.erf,
    "relu": torch.relu,
    "abs": torch.abs,
    "gelu": F.gelu,
    "silu": F.silu,
    "softplus": F.softplus,
    "hardtanh": F.hardtanh,
    "floor": lambda x: x + x.floor(),
    "softmax": lambda x: x.softmax(-1),
    "log_softmax": lambda x: x.log_softmax(0),
    "layer_norm": lambda x: F.layer_norm(x, x.shape[-1:]),
    "normalize": lambda x: x * (x.square().mean(-1, keepdim=True) + 1e-6).rsqrt(),
    "center": lambda x: x - x.mean(0),
    "cumsum": lambda x: x.cumsum(-1),
    "cumprod": lambda x: x.tanh().cumprod(-1),
    "sort": lambda x: x.sort(dim=-1, stable=True).values,
    "less_max": lambda x: x - x.amax(-1, keepdim=True),
    "tiny": lambda x: 1e-6 * x,
    "large": lambda x: 100 * x,
    "shift": lambda x: x + 100,
    "cancel": lambda x: (x + 1000) - 1000,
    "in_float32": lambda x: x.float().softmax(-1).to(x.dtype),
}
BINARY = {
    "add": torch.add,
    "sub": torch.sub,
    "mul": torch.mul,
    "div": lambda x, y: x / (y.square() + 0.5),
    "maximum": torch.maximum,
    "logaddexp": torch.logaddexp,
    "where": lambda x, y: torch.where(x > 0.3, x, y),
    "matmul": lambda x, y: x @ y.T @ x / x.numel(),
    "attention": lambda x, y: (x @ y.T).softmax(-1) @ y,
}
ENDINGS = {"all": lambda x: x, "sum": torch.sum, "loss": lambda x: x.square().mean()}
SHAPES = [(1, 1), (1, 3), (2, 3), (4, 4), (5, 8), (16, 32)]
SETTINGS = {
    "float64": (torch.float64, True),
    "float32": (torch.float32, True),
    "float32, not widened": (torch.float32, False),
    "float16": (torch.float16, True),
    "bfloat16": (torch.bfloat16, True),
    "bfloat16, not widened": (torch.bfloat16, False),
    "float32, with a reference": (torch.float32, True),
    "float16, with a reference": (torch.float16, True),
    "bfloat16, with a reference": (torch.bfloat16, True),
}


class Scaled(torch.autograd.Function):
    """The identity, with a gradient that is off by a factor."""

    @staticmethod
    def forward(ctx, x, factor):
        ctx.factor = factor
        return x.clone()

    @staticmethod
    def backward(ctx, u):
        return u * ctx.factor, None


class Program:
    def __init__(self, seed: int) -> None:
        draw = random.Random(seed)
        self.steps = []
        for made in range(2, 2 + draw.randint(1, 8)):
            if draw.random() < 0.6:
                self.steps.append((draw.choice(list(UNARY)), made - 1))
            else:
                self.steps.append((draw.choice(list(BINARY)), made - 1, draw.randrange(made - 1)))
        self.ending = draw.choice(list(ENDINGS))
        generator = torch.Generator().manual_seed(seed)
        shape, scale = draw.choice(SHAPES), draw.choice([1, 1, 1, 0.01, 5])
        self.inputs = [scale * torch.randn(shape, generator=generator).double() for _ in range(2)]

    def __call__(self, *inputs):
        values = list(inputs)
        for name, *operands in self.steps:
            values.append((UNARY.get(name) or BINARY[name])(*(values[i] for i in operands)))
        return ENDINGS[self.ending](values[-1])

    def depends_on_second_input(self) -> bool:
        """An error in a gradient that is zero, or all but zero, is none."""
        x, y = self.inputs
        value, slope = torch.autograd.functional.jvp(lambda y: self(x, y), y, y.cos())
        return bool(slope.norm() > 1e-3 * value.norm() + 1e-9)

    def __str__(self) -> str:
        return f"{self.steps}, {self.ending}, {list(self.inputs[0].shape)}"


def result_of(function, program: Program, setting: str, order: int = 2) -> gradfuzz.Result:
    dtype, widen = SETTINGS[setting]
    inputs = [x.to(dtype) for x in program.inputs]
    options = {"widen": widen, "order": order, "allow": "unused-input"}
    try:
        reference = program if "reference" in setting else None
        return gradfuzz.check(function, *inputs, reference=reference, **options)
    except gradfuzz.GradientError as error:
        return error.result


def smallest_caught(program: Program, setting: str) -> float:
    """The least power of ten by which the second input's gradient is off, and caught."""
    caught = float("inf")
    for error in (10.0**-power for power in range(9)):

        def planted(x, y, error=error):
            return program(x, Scaled.apply(y, 1 + error))

        if result_of(planted, program, setting, order=1).outcome != "fail":
            break
        caught = error
    return caught


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", nargs="*", default=list(SETTINGS))
    parser.add_argument("--programs", type=int, default=300)
    parser.add_argument("--planted", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--verbose", action="store_true", help="list the inconclusive ones too")
    options = parser.parse_args()
    warnings.simplefilter("ignore", gradfuzz.InconclusiveWarning)
    torch.set_num_threads(1)
    # The two processes take turns, so they lose nothing by sharing a core.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    seeds = range(options.first_seed, options.first_seed + options.programs)
    hosts = filter(Program.depends_on_second_input, map(Program, itertools.count(seeds[0])))
    hosts = list(itertools.islice(hosts, options.planted))
    print("| type | programs | alarms | NaN | inconclusive | CPU-s | caught | median error |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: |")
    for setting in options.settings:
        counts = collections.Counter()
        start = sum(os.times()[:4])
        for seed in seeds:
            program = Program(seed)
            result = result_of(program, program, setting)
            # PyTorch does give NaN for some of these, such as logaddexp of numbers far apart.
            is_nan = result.mismatch and not math.isfinite(result.mismatch.actual)
            counts["nan" if is_nan else result.outcome] += 1
            if not result and (options.verbose or (result.outcome == "fail" and not is_nan)):
                print(f"{setting}, seed {seed}: {program}\n{result.message}", file=sys.stderr)
        seconds = (sum(os.times()[:4]) - start) / len(seeds)
        errors = [smallest_caught(program, setting) for program in hosts]
        print(
            f"| {setting} | {len(seeds)} | {counts['fail']} | {counts['nan']} "
            f"| {counts['inconclusive']} | {seconds:.2f} "
            f"| {sum(error <= 1 for error in errors)} of {len(errors)} "
            f"| {statistics.median_low(errors or [float('nan')]):.0e} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
