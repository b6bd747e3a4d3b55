"""The engines `torch-compile` and `torch-aot`: the program compiled, and eager queries of it."""

from __future__ import annotations

import copy
import importlib
import math
import re
from types import MappingProxyType
from typing import Any

import torch

from ...adapter import Function
from ...case import Case
from ...eager import EagerAdapter
from ...interpreter import Values, run_statements
from ...recent import Recent
from ...reply import Reply
from ...reproducer.program import Program
from ..warm_up import one_call
from . import calls as eager_calls
from . import compiled_calls, rolled_calls
from .base import TorchAdapter
from .dialect import CompiledDialect
from .eager import TorchEager
from .idiom import CompiledIdiom
from .ops import table
from .style_calls import listed

# With the first version that has all that its calls need.
_STYLES = {
    "dynamic-shapes": (2, 4),
    "called-twice": (2, 4),
    "graph-breaks": (2, 4),
    "custom-function": (2, 11),
    "func-grad": (2, 11),
    "compiled-autograd": (2, 11),
    "rolled-loops": (2, 11),
}


class TorchAot(TorchAdapter, EagerAdapter):
    backend = "aot_eager_decomp_partition"
    calls: Any = compiled_calls
    idiom = CompiledIdiom
    oldest = (2, 4)
    # An index that is a tensor cannot be read while tracing.
    table = table(select_at="torch.index_select({0}, {dim}, {1}.reshape(1)).squeeze({dim})")
    modes = ("reverse",)
    views = tuple(view for view in TorchAdapter.views if view != "select_at")
    abilities = ("backward", "update", "checkpoints")
    compiles = True
    # Its graphs are interpreted, and so a run takes a twentieth as long as a compilation.
    value_sets = 8
    stages = MappingProxyType({"torch": TorchEager})
    unsupported = (
        rf"{TorchAdapter.unsupported}|^Unsupported|^UncapturedHigherOrderOpError|donated buffers"
        r"|Could not guard on data-dependent|being mutated that has internal overlap"
        r"|NotImplementedError: There was no rule registered"
    )

    def __init__(self, device: str) -> None:
        super().__init__(device)
        importlib.import_module("torch._dynamo").config.suppress_errors = False
        self.settings["backend"] = self.backend
        # With a GPU autograd has threads, which a copy would lack.
        self.may_fork |= self.device == "cpu" and torch.cuda.device_count() == 0
        self.styles = [name for name, first in _STYLES.items() if not self.is_older_than(first)]
        # Compiling resets Dynamo, so only the last program is still compiled.
        self.recent = Recent(1)

    def prepare_to_fork(self) -> None:
        """A first compilation takes seconds to import its passes and to try the C++ compiler."""
        super().prepare_to_fork()
        # Autograd counts the devices once. While a CUDA build traces, it pretends to have a GPU,
        # for which autograd would start a thread.
        torch.ones((), requires_grad=True).clone().backward()
        self.run(one_call("sin"))
        self.recent.clear()

    def for_case(self, case: Case) -> Any:
        if case.stage:
            return super().for_case(case)
        styled = copy.copy(self)
        styled.case_styles = case.styles
        styled.calls = rolled_calls if "rolled-loops" in case.styles else compiled_calls
        return styled

    def dialect(self) -> CompiledDialect:
        return CompiledDialect(self, self.backend)

    def record(self, case: Case, values: Values) -> None:
        # Dynamo compiles bytecode, so it gets the very function that a reproducer shows.
        program = Program("program", case)
        inputs = [values[given.name] for given in case.inputs]

        def compile_it() -> Function:
            dialect = self.dialect()
            namespace = {**dialect.namespace(), "math": math}
            # Dynamo 2.11 looks globals up in the module that `__name__` names.
            del namespace["__name__"]
            exec(program.definition(dialect), namespace)
            function: Function = eval(dialect.compiled("program", []), namespace)
            return function

        # Of the queries, only this matters: a backward pass that frees its graph reuses buffers.
        keeps = any(query.keep_graph for query in case.queries)
        guards = tuple(
            (x.shape, x.stride(), x.storage_offset(), x.dtype, x.requires_grad) for x in inputs
        )
        outline = repr((case.statements, program.recording, case.styles))
        try:
            key = (outline, guards, keeps, self.backend, case.threads)
            results = self.recent.get(key, compile_it)(*inputs)
        except torch._dynamo.exc.TorchDynamoException:
            self._raise_wrong_name(case)
            raise
        values.update(zip(program.returned, listed(results)))

    def _raise_wrong_name(self, case: Case) -> None:
        """Dynamo calls a name that is not there unsupported. Without it, Python tells."""
        eager = copy.copy(self)
        eager.calls = eager_calls
        try:
            run_statements(eager, case.statements, {x.name: self.make(x) for x in case.inputs})
        except (AttributeError, NameError, TypeError):
            raise
        except Exception:
            return

    def probe(self, case: Case) -> Reply:
        tracing = copy.copy(self)
        tracing.backend = "aot_eager"
        return tracing.run(case)

    def describe(self, error: Exception) -> str:
        text = re.sub(r"raised:\n+|\n+Set TORCHDYNAMO_VERBOSE.*", " ", super().describe(error))
        # Every error in shape inference has the same first line, and its cause in the second.
        cause = re.search(r"making fake tensor call\n.*\): got (\w+)\(['\"](.*)['\"]\)", text)
        return f"{cause[1]}: {cause[2]}\n{text}" if cause else text


class TorchCompiled(TorchAot):
    backend = "inductor"
    value_sets = TorchAdapter.value_sets
    stages = MappingProxyType({"torch": TorchEager, "torch-aot": TorchAot})


start = TorchCompiled
