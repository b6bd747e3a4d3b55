"""`gradfuzz.check`: runs a user's function for the core, which judges its derivatives."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any, Callable, Iterable, Sequence

from .result import GradientError, InconclusiveWarning, Mismatch, Place, Result

if TYPE_CHECKING:
    from .session import Options

__all__ = ["GradientError", "InconclusiveWarning", "Mismatch", "Place", "Result", "check"]


def check(
    function: Callable[..., Any],
    *inputs: Any,
    reference: Callable[..., Any] | None = None,
    order: int = 2,
    allow: str | Iterable[str] = (),
    rtol: float = 0.0,
    wrt: int | Sequence[int] | None = None,
    widen: bool = True,
    seed: int = 0,
) -> Result:
    """Checks the derivatives of `function(*inputs)` in PyTorch, JAX or Paddle.

    Inputs and outputs may be nested in tuples, lists and dicts, and need not all be tensors.

    Args:
        reference: a plain implementation that takes the same inputs. It runs in float64, and each
            value and gradient is held to it. Without one, finite differences judge the gradients.
        order: 1 for gradients alone, 2 for their gradients too.
        allow: what the function is known not to support, such as "second-backward".
        rtol: the share by which a result is meant to be approximate. Rounding needs none.
        wrt: the positions of the inputs to differentiate. By default those are the tensors that
            require a gradient, or if none does, all floating ones, and a module's parameters.
        widen: whether the function may also be called with wider floating types.
        seed: of the random directions and cotangents.

    Raises:
        GradientError: if a derivative is wrong. If the check cannot tell, it issues an
            InconclusiveWarning and returns a result that is false.
    """
    __tracebackhide__ = True
    # Workers import this package too, and these would bring in NumPy.
    from .session import Session
    from .subject import Subject

    options = options_of(order, widen, seed, allow, rtol)
    session = Session(Subject(function, reference, inputs, [wrt] if isinstance(wrt, int) else wrt))
    return announced(session.judge(options), session.last_error)


def options_of(
    order: int, widen: bool, seed: int, allow: str | Iterable[str], rtol: float
) -> Options:
    from .session import Options

    if order not in (1, 2):
        raise ValueError(f"order is {order!r}, and must be 1 or 2")
    if not 0 <= seed < 2**53:
        raise ValueError(f"seed is {seed!r}, and must be from 0 to 2**53")
    if not 0 <= rtol < 1:
        raise ValueError(f"rtol is {rtol!r}, and must be from 0 to below 1")
    names = [str(name).replace("_", "-") for name in ([allow] if isinstance(allow, str) else allow)]
    return Options(int(order), bool(widen), int(seed), names, float(rtol))


def cause_of(result: Result, last_error: Exception | None) -> Exception | None:
    """If the failure is that the function raised, that traceback matters."""
    said = f"{type(last_error).__name__}: {last_error}"
    return last_error if last_error and not result.mismatch and said in result.message else None


def announced(result: Result, last_error: Exception | None) -> Result:
    __tracebackhide__ = True
    if result.outcome == "fail":
        raise GradientError(result) from cause_of(result, last_error)
    if result.outcome == "inconclusive":
        warnings.warn(result.message, InconclusiveWarning, stacklevel=3)
    return result
