"""`gradfuzz.check`: runs a user's function for the core, which judges its derivatives."""

from __future__ import annotations

import warnings
from typing import Any, Callable, Sequence

from .result import GradientError, InconclusiveWarning, Mismatch, Place, Result

__all__ = ["GradientError", "InconclusiveWarning", "Mismatch", "Place", "Result", "check"]


def check(
    function: Callable[..., Any],
    *inputs: Any,
    order: int = 2,
    wrt: int | Sequence[int] | None = None,
    widen: bool = True,
    seed: int = 0,
) -> Result:
    """Checks the derivatives of `function(*inputs)` in PyTorch, JAX or Paddle.

    Inputs and outputs may be nested in tuples, lists and dicts, and need not all be tensors.

    Args:
        order: 1 for gradients alone, 2 for their gradients too.
        wrt: the positions of the inputs to differentiate. By default those are the tensors that
            require a gradient, or if none does, all floating ones.
        widen: whether the function may also be called with wider floating types.
        seed: of the random directions and cotangents.

    Raises:
        GradientError: if a derivative is wrong. If the check cannot tell, it issues an
            InconclusiveWarning and returns a result that is false.
    """
    __tracebackhide__ = True
    # Workers import this package too, and these would bring in NumPy.
    from .session import judge
    from .subject import Subject

    if order not in (1, 2):
        raise ValueError(f"order is {order!r}, and must be 1 or 2")
    if not 0 <= seed < 2**53:
        raise ValueError(f"seed is {seed!r}, and must be from 0 to 2**53")
    subject = Subject(function, inputs, [wrt] if isinstance(wrt, int) else wrt)
    result = judge(subject, int(order), bool(widen), int(seed))
    if result.outcome == "fail":
        # With no mismatch the function or its backward pass raised, and that traceback matters.
        raise GradientError(result) from (None if result.mismatch else subject.last_error)
    if result.outcome == "inconclusive":
        warnings.warn(result.message, InconclusiveWarning, stacklevel=2)
    return result
