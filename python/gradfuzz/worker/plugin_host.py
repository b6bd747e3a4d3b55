"""What a worker does for `--plugin`: it loads the file, runs its ops, and samples their values."""

from __future__ import annotations

import zlib
from contextlib import nullcontext
from functools import partial
from typing import Any, Callable

from ..adapter import Adapter, UnavailableError
from ..case import DTYPE_NAMES, Call, Case, walk
from ..engines.user_code import described
from ..op_table import Derived
from ..plugin import DECLARED, REAL_TYPES, Declaration
from ..reply import Failure, Reply
from ..reproducer.dialect import Dialect
from ..reproducer.runtime import run_file
from ..source import literal
from .channel import Answer
from .plugin_op import PluginOp
from .plugin_outline import Outlines

# Of an integer attribute in a case.
_LARGEST_INTEGER = 1 << 21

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


def _in_a_case(values: list[Any]) -> tuple[str, list[Any]]:
    """The type of an attribute, and its values. What a case cannot hold as it is becomes text."""
    kinds = {type(value) for value in values}
    if kinds == {bool}:
        return "flag", values
    are_modest = kinds <= {int, float} and all(abs(value) <= _LARGEST_INTEGER for value in values)
    if are_modest and len(set(values)) == len(values):
        return "integer" if kinds == {int} else "real", values
    # A case would take these for a type and for a number.
    if kinds == {str} and not set(values) & {*DTYPE_NAMES, "inf", "-inf"}:
        return "choice", values
    return "choice", [f"({literal(value)})" for value in values]


def _field(name: str, values: list[Any]) -> Derived:
    held = _in_a_case(values)[1]
    return Derived(lambda attributes: values[held.index(attributes[name])])


class PluginHost:
    def __init__(self, path: str, adapter: Adapter, framework: str, is_oracle: bool) -> None:
        """Adds the file's ops to the adapter. Raises UnavailableError if it cannot be loaded.

        In an oracle, each op stands for its definition.
        """
        if "f64" not in adapter.dtypes:
            raise UnavailableError(
                f"its ops are sampled in float64, which {adapter.device} lacks. Pass "
                "`--device cpu`, or test them with gradfuzz.check"
            )
        self._path = path
        self._is_torch = framework == "torch"
        self._is_oracle = is_oracle
        self._rounding: Any = None
        self._ops = {
            name: PluginOp(declared, adapter, path, self._is_torch)
            for name, declared in _load(path).items()
        }
        self._outlines = {name: Outlines(op) for name, op in self._ops.items()}
        mappings = {}
        fields: dict[str, Derived] = {}
        for name, op in self._ops.items():
            # An attribute's own name may be that of a field which the engine derives.
            own = {
                f"plugin_{len(fields) + k}": _field(*attribute)
                for k, attribute in enumerate(op.declared.attributes.items())
            }
            fields.update(own)
            arguments = [f"{{{field}}}" for field in (*range(len(op.declared.operands)), *own)]
            mappings[name] = f"plugin[{name!r}]({', '.join(arguments)})"
        functions = {
            name: partial(self._define, op) if is_oracle else op.guarded()
            for name, op in self._ops.items()
        }
        adapter.table = adapter.table.extended(mappings, {"plugin": functions}, fields)
        adapter.unsupported = f"{adapter.unsupported}|{_GAPS}" if adapter.unsupported else _GAPS

    def describe(self) -> dict[str, Any]:
        return {"ops": [self._description(op) for op in self._ops.values()]}

    def _description(self, op: PluginOp) -> dict[str, Any]:
        declared = op.declared
        attributes = [(name, *_in_a_case(values)) for name, values in declared.attributes.items()]
        return {
            "name": declared.name,
            "operands": [
                {key: value for key, value in one._asdict().items() if value is not None}
                for one in declared.operands
            ],
            "attributes": [dict(zip(("name", "type", "values"), one)) for one in attributes],
            "elementwise": declared.elementwise,
            "reference": declared.reference is not None,
            "detached": op.detached,
            "dtypes": op.dtypes,
            "usual_dtypes": op.usual_dtypes,
            "large": self._is_torch,
        }

    def _gap(self, case: Case, casts: set[str]) -> str | None:
        """What an op of the case lacks. A compiler would not pass on the op's own refusal."""
        is_second_order = any(case.inner_queries(query) for query in case.queries)
        types = casts | {given.array.dtype for given in case.inputs}
        for name in filter(self._ops.__contains__, _ops_in(case)):
            if is_second_order and self._ops[name].is_first_order:
                return f"{name} has no second derivative"
            if not self._is_oracle and types.isdisjoint(self._ops[name].dtypes):
                return f"{name} computes only in {', '.join(self._ops[name].dtypes)}"
        return None

    def run(self, case: Case, run: Callable[[Case], Reply]) -> Reply:
        calls = [one for one in walk(case.statements) if isinstance(one, Call)]
        casts = {call.attributes["dtype"] for call in calls if call.op == "to"}
        if gap := self._gap(case, casts):
            reply = Reply()
            reply.fail_program(Failure("unsupported", gap))
            return reply
        # An oracle's case casts to a narrow type only where it imitates rounding.
        if casts <= {"f64"} or not self._is_oracle or not self._is_torch:
            self._rounding = None
            return run(case)
        from ..engines.torch.definitions import Rounding

        # The inputs of each such run have noise of their own.
        seed = zlib.crc32(case.inputs[-1].array.data[:64])
        self._rounding = Rounding(max(casts, key=REAL_TYPES.index), seed)
        with self._rounding.running():
            return run(case)

    def _define(self, op: PluginOp, *arguments: Any) -> Any:
        """The op in an oracle, on operands in the layout that it is sampled in."""
        count = len(op.declared.operands)
        operands = [x.contiguous() if self._is_torch else x for x in arguments[:count]]
        with self._rounding.defining() if self._rounding else nullcontext():
            return op.definition(*operands, *arguments[count:])

    def introduce(self, dialect: Dialect, case: Case) -> None:
        """Makes a reproducer load the file, if the case needs it."""
        if any(name in self._ops for name in _ops_in(case)):
            dialect.setup = [*dialect.setup, f"plugin = load_plugin({literal(self._path)})"]

    def sample(self, request: dict[str, Any], blob: memoryview) -> Answer:
        op = self._ops[request["op"]]
        shapes, values = op.sample(request["shapes"], op.chosen(request.get("choices", [])), blob)
        return {"shape": shapes[0]} if len(shapes) == 1 else {"shapes": shapes}, values

    def outline(self, request: dict[str, Any]) -> dict[str, Any]:
        return self._outlines[request["op"]].of(request["shapes"], request.get("choices", []))
