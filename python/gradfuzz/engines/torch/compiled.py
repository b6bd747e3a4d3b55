"""The engine `torch-compile`: the program compiled by Inductor, and eager queries of it."""

from __future__ import annotations

import math
import os
import re

import torch

from ...adapter import Function
from ...case import Case
from ...eager import EagerAdapter
from ...interpreter import Values
from ...recent import Recent
from ...reply import Reply
from ...reproducer.program import Program
from . import compiled_calls
from .base import VIEWS, TorchAdapter
from .ops import table


class TorchCompiled(TorchAdapter, EagerAdapter):
    calls = compiled_calls
    oldest = (2, 4)
    # An index that is a tensor cannot be read while tracing.
    table = table(select_at="torch.index_select({0}, {dim}, {1}.reshape(1)).squeeze({dim})")
    modes = ("reverse",)
    views = tuple(view for view in VIEWS if view != "select_at")
    abilities = ("backward", "update", "checkpoints")
    compiles = True
    unsupported = (
        rf"{TorchAdapter.unsupported}|^Unsupported|^UncapturedHigherOrderOpError|donated buffers"
        r"|Could not guard on data-dependent|being mutated that has internal overlap"
    )

    def __init__(self, device: str) -> None:
        os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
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

        source = program.definition(self.dialect())

        def compile_it() -> Function:
            exec(source, namespace)
            return compiled_calls.compiled(namespace["program"], backend=self._backend)

        # Of the queries, only this matters: a backward pass that frees its graph reuses buffers.
        keeps = any(query.keep_graph for query in case.queries)
        guards = tuple((x.shape, x.stride(), x.dtype, x.requires_grad) for x in inputs)
        results = self.recent.get((source, guards, keeps, self._backend), compile_it)(*inputs)
        values.update(zip(program.returned, results if isinstance(results, tuple) else [results]))

    def probe(self, case: Case) -> Reply:
        self._backend = "aot_eager"
        try:
            return self.run(case)
        finally:
            self._backend = self.settings["backend"]

    def describe(self, error: Exception) -> str:
        return re.sub(r"raised:\n+|\n+Set TORCHDYNAMO_VERBOSE.*", " ", super().describe(error))


start = TorchCompiled
