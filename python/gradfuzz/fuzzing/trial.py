"""One check of a function, on the inputs that one point gives."""

from __future__ import annotations

import dis
import math
import re
from typing import Any, Callable, NamedTuple

from ..checking import cause_of
from ..checking.result import Result
from ..checking.session import Options, Session
from ..checking.subject import Subject, seed_everything

# How PyTorch's kernels report a slip inside a function, as opposed to an argument that it declines.
_SLIPS = re.compile(
    r"must match the|is invalid for input|shapes cannot be multiplied|out of (range|bounds)"
    r"|doesn't match the broadcast|shape mismatch|INTERNAL ASSERT|CUDA error|invalid gradient"
    r"|incorrect number of gradients|exceeds dimension size|view size is not compatible"
)
# These raise errors of their own for a user's slip, so only the words tell.
_LIBRARIES = ("torch", "jax", "paddle", "triton", "numpy")
_DECLINING = re.compile(
    r"not implemented|not support|unsupported|only support|power of|divisible|multiple of"
    r"|more than 1 value|out of resource",
    re.IGNORECASE,
)


class Trial(NamedTuple):
    result: Result | None
    """None if the arguments were refused."""
    cause: Exception | None
    elements: int = 0


def is_refusal(error: BaseException) -> bool:
    """Whether it declines the arguments on purpose."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    if last is None:
        return False
    package = last.tb_frame.f_globals.get("__name__", "").partition(".")[0]
    if package not in _LIBRARIES:
        is_raised = last.tb_frame.f_code.co_code[last.tb_lasti] == dis.opmap["RAISE_VARARGS"]
        return is_raised or (isinstance(error, RuntimeError) and not _SLIPS.search(str(error)))
    if error.__cause__:
        return is_refusal(error.__cause__)
    return bool(_DECLINING.search(str(error)))


def run_trial(
    function: Callable[..., Any],
    reference: Callable[..., Any] | None,
    make_inputs: Callable[[], Any],
    options: Options,
    deadline: float,
) -> Trial:
    seed_everything(options.seed)
    try:
        inputs = make_inputs()
    except Exception as error:
        if not is_refusal(error):
            raise
        return Trial(None, error)
    subject = Subject(
        function, reference, tuple(inputs) if isinstance(inputs, (tuple, list)) else (inputs,), None
    )
    session = Session(subject, deadline)
    result = session.judge(options)
    cause = cause_of(result, session.last_error)
    if result.outcome == "fail" and not result.situation and cause and is_refusal(cause):
        return Trial(None, cause)
    return Trial(result, cause, max(math.prod(slot.like.shape) for slot in subject.slots))
