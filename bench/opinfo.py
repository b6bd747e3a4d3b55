#!/usr/bin/env python3
"""Runs `gradfuzz.check` on one sample of each op in PyTorch's OpInfo, right and with a 2% fault.

It needs the package `expecttest`. A sample counts if PyTorch's `gradcheck` tells the two apart.
"""

from __future__ import annotations

import argparse
import collections
import re
import sys
import warnings
from pathlib import Path
from typing import Any, Callable

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree

sys.path.insert(0, str(Path(__file__).parents[1] / "python"))
import gradfuzz

MOST_ELEMENTS = 400


class Scaled(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Any) -> Any:
        return x.clone()

    @staticmethod
    def backward(ctx: Any, u: Any) -> Any:
        return u * 1.02


def is_trained(leaf: Any) -> bool:
    return torch.is_tensor(leaf) and leaf.requires_grad


def pair_of(op: Any, sample: Any) -> tuple[Callable[..., Any], Callable[..., Any], list[Any]]:
    """The op and its faulty twin as functions of the trained tensors, and those tensors."""
    leaves, tree = pytree.tree_flatten((sample.input, sample.args, sample.kwargs))

    def right(*trained: Any) -> Any:
        given = iter(trained)
        first, args, kwargs = pytree.tree_unflatten(
            [next(given) if is_trained(leaf) else leaf for leaf in leaves], tree
        )
        result = sample.output_process_fn_grad(op.gradcheck_wrapper(op.op, first, *args, **kwargs))
        return tuple(y.to_dense() for y in pytree.tree_leaves(result) if torch.is_tensor(y))

    def faulty(*trained: Any) -> Any:
        return tuple(Scaled.apply(y) if is_trained(y) else y for y in right(*trained))

    return right, faulty, [leaf.detach().requires_grad_() for leaf in leaves if is_trained(leaf)]


def gradcheck_passes(function: Callable[..., Any], inputs: list[Any]) -> bool | None:
    try:
        return bool(torch.autograd.gradcheck(function, inputs, raise_exception=False))
    except Exception:
        return None


def result_of(function: Callable[..., Any], inputs: list[Any], seed: int) -> Any:
    try:
        return gradfuzz.check(function, *inputs, order=1, allow="unused-input", seed=seed)
    except gradfuzz.GradientError as error:
        return error.result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ops", default="", help="only those that match this pattern")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sample", type=int, default=0, help="how many fit samples to pass over")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    for dtype in (torch.float64, torch.complex128):
        counts: collections.Counter[bool] = collections.Counter()
        for op in op_db:
            if not re.search(options.ops, op.full_name) or not op.supports_autograd:
                continue
            if dtype not in op.supported_backward_dtypes("cpu"):
                continue
            torch.manual_seed(options.seed)
            pairs = (
                pair_of(op, one) for one in op.sample_inputs("cpu", dtype, True, set_seed=False)
            )
            fit = [one for one in pairs if 0 < sum(x.numel() for x in one[2]) <= MOST_ELEMENTS]
            start = options.sample % max(len(fit), 1)
            for right, faulty, inputs in (fit[start:] + fit[:start])[:4]:
                if [gradcheck_passes(one, inputs) for one in (right, faulty)] != [True, False]:
                    continue
                good, bad = (result_of(one, inputs, options.seed) for one in (right, faulty))
                counts[bool(good) and bad.outcome == "fail"] += 1
                if not good or bad.outcome != "fail":
                    said = good.message.partition("  This shows")[0] if not good else bad.message
                    print(f"{op.full_name}, {dtype}, {'faulty' if good else 'right'}: {said}")
                break
        print(f"{dtype}: {counts[True]} of {sum(counts.values())} are told apart", flush=True)


if __name__ == "__main__":
    main()
