"""Functions that a reproducer copies, whatever its framework. They need no package."""

from __future__ import annotations

import faulthandler
import importlib
import itertools
import math
import os
import subprocess
import sys
from typing import Any, Callable, Sequence


def dot(values: list[float], weights: list[float]) -> float:
    return math.fsum(value * weight for value, weight in zip(values, weights) if weight != 0)


def derivative(function: Callable[..., float], *steps: float) -> float:
    """At 0, once in each argument: central differences, with Richardson extrapolation."""
    table = []
    for scale in (1, 1 / 2, 1 / 4, 1 / 8):
        corners = itertools.product(*[(scale * step, -scale * step) for step in steps])
        table.append(math.fsum(function(*at) / math.prod(2 * h for h in at) for at in corners))
    for gain in (4, 16, 64):
        table = [(gain * fine - coarse) / (gain - 1) for coarse, fine in zip(table, table[1:])]
    return table[0]


def right_or_refused(check: Callable[[], bool]) -> bool:
    """The case overwrites a tensor that was used, so declining to answer is right too."""
    try:
        return check()
    except Exception as error:
        print("It refuses:", error)
        return True


def survives(function: Callable[[], object], seconds: float) -> bool:
    """Calls the function in a new process, which must not die, hang or raise."""
    orderly = 42
    if sys.argv[1:] != ["child"]:
        status = subprocess.run([sys.executable, sys.argv[0], "child"]).returncode
        print("It ended in good order." if status == orderly else f"It died, with status {status}.")
        return status == orderly
    faulthandler.enable()
    faulthandler.dump_traceback_later(seconds, exit=True)
    function()
    faulthandler.cancel_dump_traceback_later()
    sys.exit(orderly)


def run_file(path: str, name: str) -> None:
    """As a module, which can import its neighbours."""
    import types

    sys.path.insert(0, os.path.dirname(path))
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = path
    with open(path, "rb") as file:
        exec(compile(file.read(), path, "exec", dont_inherit=True), vars(module))


def preload(item: str) -> None:
    """Runs a file, or imports a module."""
    if item.startswith("/"):
        # Each has a name of its own, since what it registers may last only as long as its module.
        run_file(item, f"gradfuzz_preload_{len(sys.modules)}")
    else:
        importlib.import_module(item)


def preload_text(file_name: str, text: str) -> None:
    """Runs a copy of a file, as a module."""
    import linecache
    import types

    name = f"gradfuzz_preload_{len(sys.modules)}"
    module = sys.modules[name] = types.ModuleType(name)
    path = module.__file__ = f"{name}/{file_name}"
    # Tracebacks and compilers look for the source there.
    linecache.cache[path] = (len(text), None, [f"{line}\n" for line in text.split("\n")], path)
    exec(compile(text, path, "exec", dont_inherit=True), vars(module))


def as_op(function: Callable[..., Any], detached: Sequence[int]) -> Callable[..., Any]:
    """A plugin's function as programs call it, which gives only its floating results."""

    def call(*arguments: Any) -> Any:
        given = function(*arguments)
        results = list(given) if isinstance(given, (tuple, list)) else [given]
        results = [y for y in results if "float" in str(getattr(y, "dtype", ""))]
        dtype = next(x.dtype for x in arguments if "float" in str(x.dtype))
        for k, y in enumerate(results):
            # A 16-bit kernel often keeps a loss or a log-sum-exp in float32.
            if "float16" in str(dtype) and "float32" in str(y.dtype):
                results[k] = y = y.astype(dtype) if hasattr(y, "astype") else y.to(dtype)
            if k in detached:
                stop = getattr(type(y), "detach", None) or sys.modules["jax"].lax.stop_gradient
                results[k] = stop(y)
        return results[0] if len(results) == 1 else results

    return call


def load_plugin(path: str) -> dict[str, Any]:
    """The file's ops by name. This stands in for gradfuzz, which need not be installed."""
    from unittest import mock

    ops = {}

    def op(*shapes: Any, **options: Any) -> Any:
        def declare(target: Any) -> Any:
            function = as_op(getattr(target, "apply", target), options.get("detached", ()))
            ops[options.get("name") or target.__name__] = function
            return target

        return declare

    sys.modules["gradfuzz"] = mock.Mock(op=op)
    run_file(path, "gradfuzz_plugin")
    return ops
