"""The engine `torch-compile`: the program compiled by Inductor, and eager queries of it."""

from __future__ import annotations

import copy
import math
import re
from typing import Any

import torch

from ...adapter import Function
from ...case import Case
from ...eager import EagerAdapter
from ...interpreter import Values, run_statements
from ...recent import Recent
from ...reply import Reply
from ...reproducer.program import Program
from . import calls as eager_calls
from . import compiled_calls
from .base import TorchAdapter
from .idiom import CompiledIdiom
from .ops import table


class TorchCompiled(TorchAdapter, EagerAdapter):
    calls: Any = compiled_calls
    idiom = CompiledIdiom
    oldest = (2, 4)
    # An index that is a tensor cannot be read while tracing.
    table = table(select_at="torch.index_select({0}, {dim}, {1}.reshape(1)).squeeze({dim})")
    modes = ("reverse",)
    views = tuple(view for view in TorchAdapter.views if view != "select_at")
    abilities = ("backward", "update", "checkpoints")
    compiles = True
    unsupported = (
        rf"{TorchAdapter.unsupported}|^Unsupported|^UncapturedHigherOrderOpError|donated buffers"
        r"|Could not guard on data-dependent|being mutated that has internal overlap"
    )

    def __init__(self, device: str) -> None:
        super().__init__(device)
        torch._dynamo.config.suppress_errors = False
        self._backend = self.settings["backend"] = "inductor"
        # Compiling resets Dynamo, so only the last program is still compiled.
        self.recent = Recent(1)

    def record(self, case: Case, values: Values) -> None:
        # Dynamo compiles bytecode, so it gets the very function that a reproducer shows.
        program = Program("program", case)
        inputs = [values[given.name] for given in case.inputs]
        namespace = {**self.table.namespace, **vars(self.calls), "math": math}
        # Dynamo 2.11 looks globals up in the module that `__name__` names.
        del namespace["__name__"]

        source = program.definition(self.dialect())

        def compile_it() -> Function:
            exec(source, namespace)
            return compiled_calls.compiled(namespace["program"], backend=self._backend)

        # Of the queries, only this matters: a backward pass that frees its graph reuses buffers.
        keeps = any(query.keep_graph for query in case.queries)
        guards = tuple(
            (x.shape, x.stride(), x.storage_offset(), x.dtype, x.requires_grad) for x in inputs
        )
        try:
            key = (source, guards, keeps, self._backend, case.threads)
            results = self.recent.get(key, compile_it)(*inputs)
        except torch._dynamo.exc.TorchDynamoException:
            self._raise_wrong_name(case)
            raise
        values.update(zip(program.returned, results if isinstance(results, tuple) else [results]))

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
        self._backend = "aot_eager"
        try:
            return self.run(case)
        finally:
            self._backend = self.settings["backend"]

    def describe(self, error: Exception) -> str:
        return re.sub(r"raised:\n+|\n+Set TORCHDYNAMO_VERBOSE.*", " ", super().describe(error))


start = TorchCompiled
