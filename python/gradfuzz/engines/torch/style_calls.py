"""The ways in which people compile a program. Each gives a function that means the same.

A reproducer copies those that it needs.
"""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Sequence

import torch

from ...adapter import Tensor, Tensors
from .calls import grad, is_inexact
from .compiled_calls import compiled

Program = Callable[..., Any]


def listed(results: Any) -> Tensors:
    return [] if results is None else list(results) if isinstance(results, tuple) else [results]


def unlisted(results: Sequence[Tensor]) -> Any:
    return results[0] if len(results) == 1 else tuple(results)


def compiled_in_pieces(program: Program, **options: Any) -> Program:
    """With graph breaks allowed. It raises if no piece at all was compiled."""
    torch._dynamo.reset_code_caches()
    optimized = torch.compile(program, **{"dynamic": False, **options})
    counts = torch._dynamo.utils.counters["stats"]
    before = counts["unique_graphs"]

    def call(*inputs: Tensor) -> Any:
        results = optimized(*inputs)
        if counts["unique_graphs"] == before:
            raise NotImplementedError("torch.compile ran the program eagerly")
        return results

    return call


def gradient_of(program: Program) -> Program:
    """By torch.func.grad, in the inputs that are wanted."""

    def gradients(inputs: Tensors, wanted: list[int], cotangents: Tensors) -> Tensors:
        def loss(leaves: Tensors) -> Tensor:
            arguments = list(inputs)
            for place, leaf in zip(wanted, leaves):
                arguments[place] = leaf
            pairs = zip(listed(program(*arguments)), cotangents)
            return sum((y * u.conj()).real.sum() for y, u in pairs if is_inexact(y))

        return list(torch.func.grad(loss)([inputs[place] for place in wanted]))

    return gradients


def with_backward(program: Program, gradients: Program) -> Program:
    """As an autograd.Function that saves the inputs, and takes its gradients from `gradients`."""

    class Custom(torch.autograd.Function):  # type: ignore[misc]
        @staticmethod
        def forward(context: Any, *inputs: Tensor) -> tuple[Tensor, ...]:
            context.save_for_backward(*inputs)
            return tuple(y.clone() for y in listed(program(*inputs)))

        @staticmethod
        def backward(context: Any, *cotangents: Tensor) -> tuple[Tensor, ...]:
            inputs = [x.detach() for x in context.saved_tensors]
            wanted = [place for place, needs in enumerate(context.needs_input_grad) if needs]
            found = dict(zip(wanted, gradients(inputs, wanted, [u.detach() for u in cotangents])))
            return tuple(found.get(place) for place in range(len(inputs)))

    return lambda *inputs: unlisted(Custom.apply(*inputs))


def compiled_custom_function(program: Program, **options: Any) -> Program:
    """The compiler traces an autograd.Function, whose backward pass runs the program again."""
    return compiled(with_backward(program, gradient_of(program)), **options)


def compiled_func_grad(program: Program, **options: Any) -> Program:
    """The values come from the compiled program, and the gradients from a compiled func.grad."""
    return with_backward(compiled(program, **options), compiled(gradient_of(program), **options))


def compiled_autograd(program: Program, **options: Any) -> Program:
    """The program runs eagerly, and the backward pass that autograd records for it is compiled."""
    torch.compiler.reset()
    dynamic = options.pop("dynamic", False)

    def gradients(inputs: Tensors, wanted: list[int], cotangents: Tensors) -> Tensors:
        leaves = [inputs[place].requires_grad_() for place in wanted]
        with torch.enable_grad():
            outputs = listed(program(*inputs))
        compiler = torch.compile(fullgraph=True, **options)
        with torch._dynamo.compiled_autograd._enable(compiler, dynamic=dynamic):
            return grad(outputs, leaves, cotangents)

    return with_backward(program, gradients)


def halved(x: Tensor) -> Tensor:
    """Other values, with the same strides and offset."""
    if not is_inexact(x):
        return x
    whole = x.detach().as_strided([x.untyped_storage().nbytes() // x.element_size()], [1], 0)
    other = (whole / 2).as_strided(x.shape, x.stride(), x.storage_offset())
    return other.requires_grad_(x.requires_grad)


def called_twice(call: Program) -> Program:
    """The mean of two calls, so that one backward pass goes through both. A third call, on other
    values, comes before that pass and must not disturb it."""

    def twice(*inputs: Tensor) -> Any:
        pairs = zip(listed(call(*inputs)), listed(call(*inputs)))
        with contextlib.suppress(RuntimeError):
            call(*map(halved, inputs))
        return unlisted([y / 2 + z / 2 if is_inexact(y) else y for y, z in pairs])

    return twice


def lengthened(x: Tensor, length: int) -> Tensor:
    """With 7 more elements on each axis of that length, and the axes in the same order."""
    longer = x.detach()
    for axis in range(x.dim()):
        if x.shape[axis] == length:
            longer = longer.index_select(axis, torch.arange(length + 7, device=x.device) % length)
    other = torch.empty_permuted(longer.shape, x.dim_order(), dtype=x.dtype, device=x.device)
    return other.copy_(longer).requires_grad_(x.requires_grad)


def after_another_size(call: Program, program: Program) -> Program:
    """The first call is with longer inputs, if the program takes any, so that it is compiled at
    another size than it runs at."""
    is_first = [True]

    def second(*inputs: Tensor) -> Any:
        lengths = {length for x in inputs for length in x.shape if length > 1 and is_first}
        is_first.clear()
        for length in sorted(lengths, reverse=True):
            others = [lengthened(x, length) for x in inputs]
            try:
                program(*others)
            except Exception:
                continue
            call(*others)
            break
        return call(*inputs)

    return second
