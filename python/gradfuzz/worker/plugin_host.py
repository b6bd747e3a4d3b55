"""What a worker does for `--plugin`: it loads the file, runs its ops, and samples their values."""

from __future__ import annotations

import math
from typing import Any

from ..adapter import Adapter, Tensor, UnavailableError
from ..case import Array, Call, Case, Given, walk
from ..engines.user_code import described
from ..plugin import DECLARED, Declaration
from ..reply import Failure, Reply
from ..reproducer.dialect import Dialect
from ..reproducer.runtime import run_file
from ..source import literal
from .channel import Answer

# How the frameworks say that a custom op was not given a mode, or that they forbid a use of one.
_GAPS = (
    r"must implement the jvp function|must override the setup_context|@once_differentiable"
    r"|view was created inside a custom Function"
    r"|can't apply forward-mode autodiff \(jvp\) to a custom_vjp"
    r"|At least one output of `PyLayer.forward` is a `Tensor`"
)


def _ops_in(case: Case) -> list[str]:
    return [statement.op for statement in walk(case.statements) if isinstance(statement, Call)]


def _load(path: str) -> dict[str, Declaration]:
    DECLARED.clear()
    try:
        run_file(path, "gradfuzz_plugin")
    except (Exception, SystemExit) as error:
        raise UnavailableError(f"cannot load {path}: {described(error, path)}") from error
    ops = {op.name: op for op in DECLARED}
    if not ops:
        raise UnavailableError(f"{path} declares no op with @gradfuzz.op")
    for op in DECLARED:
        if ops[op.name] is not op:
            raise UnavailableError(f"{path} declares two ops named {op.name}")
    return ops


def _holds_once_differentiable(op: Declaration, device: str) -> bool:
    """PyTorch raises for such an op only in some second passes. In others it leaves out a term."""
    import torch

    shapes = [[int(axis) if axis.isdigit() else 2 for axis in one.axes] for one in op.operands]
    values = [1.5 if one.domain == "above-one" else 0.5 for one in op.operands]
    options = {"dtype": torch.float64, "device": device, "requires_grad": True}
    xs = [torch.full(shape, value, **options) for shape, value in zip(shapes, values)]
    try:
        y = op.function(*xs)
        cotangent = torch.ones_like(y, requires_grad=True)
        gradients = torch.autograd.grad(y, xs, cotangent, create_graph=True, allow_unused=True)
        torch.cat([g.flatten() for g in gradients if g is not None]).sum().backward()
    except Exception as error:
        # Any other is for the campaign to find.
        return "once_differentiable" in str(error)
    return False


class PluginHost:
    def __init__(self, path: str, adapter: Adapter, framework: str) -> None:
        """Adds the file's ops to the adapter. Raises UnavailableError if it cannot be loaded."""
        if "f64" not in adapter.dtypes:
            raise UnavailableError(
                f"its ops are sampled in float64, which {adapter.device} lacks. Pass "
                "`--device cpu`, or test them with gradfuzz.check"
            )
        self._path = path
        self._adapter = adapter
        self._ops = _load(path)
        self._traced: dict[str, Any] = {}
        self._first_order = {
            name
            for name, op in self._ops.items()
            if op.order == 1
            or (framework == "torch" and _holds_once_differentiable(op, adapter.device))
        }
        functions = {name: op.function for name, op in self._ops.items()}
        mappings = {
            name: f"plugin[{name!r}]({', '.join(f'{{{i}}}' for i in range(len(op.operands)))})"
            for name, op in self._ops.items()
        }
        adapter.table = adapter.table.extended(mappings, {"plugin": functions})
        adapter.unsupported = f"{adapter.unsupported}|{_GAPS}" if adapter.unsupported else _GAPS

    def describe(self) -> dict[str, Any]:
        return {
            "ops": [
                {
                    "name": op.name,
                    "operands": [one._asdict() for one in op.operands],
                    "elementwise": op.elementwise,
                }
                for op in self._ops.values()
            ]
        }

    def declining(self, case: Case) -> Reply | None:
        """The reply to a case that asks a second derivative of an op that has none."""
        if not any(case.inner_queries(query) for query in case.queries):
            return None
        for name in _ops_in(case):
            if name in self._first_order:
                reply = Reply()
                reply.fail_program(Failure("unsupported", f"{name} has no second derivative"))
                return reply
        return None

    def introduce(self, dialect: Dialect, case: Case) -> None:
        """Makes a reproducer load the file, if the case needs it."""
        if any(name in self._ops for name in _ops_in(case)):
            dialect.setup = [*dialect.setup, f"plugin = load_plugin({literal(self._path)})"]

    def sample(self, name: str, shapes: list[list[int]], blob: memoryview) -> Answer:
        sizes = [8 * math.prod(shape) for shape in shapes]
        results: list[Array] = []
        at = 0
        while at < len(blob):
            operands = []
            for shape, size in zip(shapes, sizes):
                array = Array("f64", shape, blob[at : at + size])
                operands.append(self._adapter.make(Given("operand", array)))
                at += size
            results.append(self._evaluate(name, operands))
        if any(result.shape != results[0].shape for result in results):
            raise UnavailableError("the shape of its result depends on the values")
        return {"shape": results[0].shape}, b"".join(result.data for result in results)

    def _evaluate(self, name: str, operands: list[Tensor]) -> Array:
        if name not in self._traced:
            trace = getattr(self._adapter.calls, "traced", lambda function: function)
            self._traced[name] = trace(self._ops[name].function)
        try:
            result = self._traced[name](*operands)
        except Exception as error:
            raise UnavailableError(
                f"{described(error, self._path)}\nIt must take all the shapes and values that it "
                "declares, and may give NaN where it has no value"
            ) from error
        if not hasattr(result, "dtype"):
            raise UnavailableError(f"it returns a {type(result).__name__}, and not one tensor")
        array = self._adapter.read(result)
        if array.dtype != "f64":
            raise UnavailableError(f"it gives {array.dtype} for operands of f64")
        return array
