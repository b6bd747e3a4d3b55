"""`gradcheck` and `gradgradcheck`, with the arguments and the errors of PyTorch's."""

from __future__ import annotations

import collections
import inspect
from typing import Any, Callable, Sequence

import torch
from torch.autograd.gradcheck import GradcheckError
from torch.autograd.gradcheck import gradcheck as _their_gradcheck
from torch.autograd.gradcheck import gradgradcheck as _their_gradgradcheck

from .checking import cause_of, options_of
from .checking.result import GradientError, Result
from .checking.session import Session
from .checking.subject import Subject

# How many calls have passed, have failed, and have been left to PyTorch.
COUNTS: collections.Counter[str] = collections.Counter()
# What only PyTorch checks.
_THEIRS = (
    "check_batched_grad",
    "check_batched_forward_grad",
    "check_forward_ad",
    "check_fwd_over_rev",
)


class GradcheckGradientError(GradientError, GradcheckError):  # type: ignore[misc]
    """Code that expects either error catches it."""


def gradcheck(func: Callable[..., Any], inputs: Any, **options: Any) -> bool:
    """Checks first derivatives and the backward contract, as `gradfuzz.check` does.

    It takes the options of `torch.autograd.gradcheck`, and needs neither float64 nor `eps`. PyTorch
    decides what gradfuzz cannot, and a mismatch that is within an `atol` or `rtol` that is given.
    """
    __tracebackhide__ = True
    inspect.signature(_their_gradcheck).bind(func, inputs, **options)

    def theirs(**more: Any) -> bool:
        return bool(_their_gradcheck(func, inputs, **{**options, **more}))

    if not options.get("check_backward_ad", True):
        return theirs()
    return _decide(func, _as_tuple(inputs), [], options, theirs)


def gradgradcheck(
    func: Callable[..., Any], inputs: Any, grad_outputs: Any = None, **options: Any
) -> bool:
    """Checks the derivatives of the gradient. It takes the options of PyTorch's function."""
    __tracebackhide__ = True
    inspect.signature(_their_gradgradcheck).bind(func, inputs, grad_outputs, **options)

    def theirs(**more: Any) -> bool:
        return bool(_their_gradgradcheck(func, inputs, grad_outputs, **{**options, **more}))

    if not options.get("check_rev_over_rev", True):
        return theirs()
    x = _as_tuple(inputs)

    def gradient(*both: Any) -> list[Any]:
        arguments, cotangents = both[: len(x)], both[len(x) :]
        outputs = _trained(_as_tuple(func(*arguments)))
        found = torch.autograd.grad(
            outputs, _trained(arguments), cotangents, create_graph=True, allow_unused=True
        )
        return [one for one in found if one is not None]

    if grad_outputs is None:
        generator = torch.Generator().manual_seed(0)
        with torch.enable_grad():
            outputs = _trained(_as_tuple(func(*x)))
        if not outputs or any(y.layout != torch.strided for y in outputs):
            return theirs()
        u = [
            torch.randn(y.shape, dtype=y.dtype, generator=generator).to(y.device).requires_grad_()
            for y in outputs
        ]
    else:
        u = list(_as_tuple(grad_outputs))
    return _decide(gradient, (*x, *u), ["input-subset"], options, theirs)


def _as_tuple(given: Any) -> tuple[Any, ...]:
    return tuple(given) if isinstance(given, (tuple, list)) else (given,)


def _trained(tensors: Sequence[Any]) -> list[Any]:
    return [one for one in tensors if torch.is_tensor(one) and one.requires_grad]


def _is_within(result: Result, options: dict[str, Any]) -> bool:
    mismatch = result.mismatch
    if mismatch is None or result.situation:
        return False
    slack = options.get("atol", 0) + options.get("rtol", 0) * abs(mismatch.expected)
    return bool(abs(mismatch.actual - mismatch.expected) <= slack)


def _decide(
    func: Callable[..., Any],
    inputs: tuple[Any, ...],
    allow: list[str],
    options: dict[str, Any],
    theirs: Callable[..., bool],
) -> bool:
    __tracebackhide__ = True
    # PyTorch has the error for that.
    if not _trained(inputs):
        return theirs()
    if not options.get("check_undefined_grad", True):
        allow.append("absent-cotangent")
    if not (options.get("check_forward_ad") or options.get("check_fwd_over_rev")):
        allow.append("forward-mode")
    session = Session(Subject(func, None, inputs, None))
    result = session.judge(options_of(1, True, 0, allow, 0))
    cause = cause_of(result, session.last_error)
    # In float64, PyTorch claims to see an error of its default `rtol`.
    is_double = all(x.dtype in (torch.float64, torch.complex128) for x in _trained(inputs))
    is_coarse = bool(result) and is_double and result.resolution > max(options.get("rtol", 0), 1e-3)
    if result.outcome == "inconclusive" or is_coarse or _is_within(result, options):
        COUNTS["left to PyTorch"] += 1
        return theirs()
    COUNTS["passed" if result else "failed"] += 1
    if result:
        return not any(map(options.get, _THEIRS)) or theirs(fast_mode=True)
    if cause and not result.situation:
        raise cause
    if options.get("raise_exception", True):
        raise GradcheckGradientError(result) from cause
    return False
