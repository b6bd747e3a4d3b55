"""`gradfuzz.dump`: saves what a model computes, for `gradfuzz compare`."""

from __future__ import annotations

import collections
import contextlib
import json
import os
import re
import struct
import zlib
from pathlib import Path
from typing import Any, Callable, Dict, Iterator, Sequence

import numpy as np

from .checking.framework import Data, Framework, TapeFramework, Tensor, Tensors
from .checking.subject import framework_of

Named = Dict[str, Tensor]
_ENCODINGS = {"f64": "<f8", "f32": "<f4", "f16": "<f2", "bf16": "<u2", "i64": "<i8"}


def dump(
    file: str | os.PathLike[str],
    model: Callable[..., Any],
    *inputs: Any,
    parameters: Any = None,
    loss: Callable[[Any], Any] | None = None,
    has_aux: bool = False,
) -> None:
    """Runs `model(*inputs)` forward and backward, and saves its tensors in the order of computing.

    Args:
        model: a module of PyTorch, a layer of Paddle, or a function in one of those or in JAX.
        parameters: for a function, a dict of tensors that it takes before the inputs.
        loss: makes a number of the output. By default the output gets fixed random cotangents,
            which are the same in each framework.
        has_aux: whether a function returns its output and a dict of activations.
    """
    if not callable(model):
        raise TypeError(f"the second argument is a {type(model).__name__}, not a model")
    framework = framework_of([inputs, parameters])
    run = _Run(framework, inputs, loss)
    tensors = [tensor for _, tensor in framework.tensors_in([inputs, parameters])]
    with framework.scope("f64" in map(framework.dtype, tensors)):
        if isinstance(framework, TapeFramework) and hasattr(model, "state_dict"):
            if parameters is not None or has_aux:
                raise TypeError("parameters and has_aux are for a function, and this is a module")
            run.module(framework, model)
        else:
            run.function(model, parameters, has_aux)
    Path(file).write_bytes(_as_safetensors(run.saved))


class _Run:
    def __init__(
        self, framework: Framework, inputs: Sequence[Any], loss: Callable[[Any], Any] | None
    ) -> None:
        self.saved: dict[str, Data] = {}
        self._framework = framework
        self._inputs = inputs
        self._loss = loss

    def module(self, framework: TapeFramework, model: Any) -> None:
        self._save(self._named("", dict(model.state_dict())))
        taps: Named = {}
        calls: collections.Counter[str] = collections.Counter()

        def tapped(name: str, tree: Any) -> Any:
            """The gradient of an added zero is that of the tensor, whatever writes to it later."""
            tensors = self._save(self._named(name, tree))
            for key, tensor in self._floating(tensors).items():
                zeros = Data(framework.dtype(tensor) or "", np.zeros(tuple(tensor.shape)))
                taps[key] = framework.leaf(
                    framework.argument(framework.make(zeros, tensor), tensor, None)
                )
                tensors[key] = framework.add(tensor, taps[key])
            return framework.with_tensors(tree, iter(tensors.values()))

        def hook_for(name: str) -> Callable[[Any, Any, Any], Any]:
            def hook(_module: Any, _inputs: Any, output: Any) -> Any:
                calls[name] += 1
                return tapped(name if calls[name] == 1 else f"{name}#{calls[name]}", output)

            return hook

        with contextlib.ExitStack() as undo:
            for name, module in framework.submodules(model):
                undo.callback(framework.hook_output(module, hook_for(name)).remove)
            shown, of = self._differentiated(model(*tapped("input", self._inputs)))
        self._save(shown)
        trained = {n: p for n, p in model.named_parameters() if framework.wants_gradient(p)}
        wrt = {**trained, **taps}
        cotangents = list(map(framework.make, self._cotangents(of), of.values()))
        found = framework.pull_back([*of.values()], [*wrt.values()], cotangents)
        self._save_gradients(wrt, found)

    def function(self, model: Callable[..., Any], parameters: Any, has_aux: bool) -> None:
        framework = self._framework
        given = self._save({**self._named("", parameters), **self._named("input", self._inputs)})
        wrt = self._floating(given)

        def call(x: Tensors) -> tuple[Any, Any]:
            varied = {**given, **dict(zip(wrt, x))}
            copies = (framework.argument(varied[name], given[name], None) for name in given)
            first, rest = framework.with_tensors([parameters, self._inputs], copies)
            result = model(*rest) if parameters is None else model(first, *rest)
            return (result[0], result[1]) if has_aux else (result, {})

        def point() -> Tensors:
            return [framework.make(self.saved[name], tensor) for name, tensor in wrt.items()]

        def differentiated(x: Tensors) -> Tensors:
            return list(self._differentiated(call(x)[0])[1].values())

        output, activations = call(point())
        # JAX would sort the keys, and their order is that of computing.
        for name, activation in activations.items():
            self._save(self._named(name, activation))
        shown, of = self._differentiated(output)
        self._save(shown)
        found = framework.gradient(differentiated, point(), self._cotangents(of))
        self._save_gradients(wrt, found)

    def _named(self, stem: str, tree: Any) -> Named:
        return {
            re.sub(r"[\[\]'.]+", ".", path).strip("."): tensor
            for path, tensor in self._framework.tensors_in(tree, stem)
        }

    def _floating(self, tensors: Named) -> Named:
        return {name: tensor for name, tensor in tensors.items() if self._framework.dtype(tensor)}

    def _differentiated(self, output: Any) -> tuple[Named, Named]:
        """The outputs with the loss, and those of them that get a cotangent."""
        outputs = self._named("output", output)
        last = self._named("loss", self._loss(output)) if self._loss else outputs
        if not self._floating(last):
            raise TypeError(f"the {'loss' if self._loss else 'output'} has no floating tensor")
        return {**outputs, **last}, self._floating(last)

    def _cotangents(self, outputs: Named) -> list[Data]:
        """Multiples of 1/64, which every type holds. Ones would give a softmax no gradient."""

        def drawn(name: str, shape: tuple[int, ...]) -> Any:
            random = np.random.RandomState(zlib.crc32(name.encode()))
            return random.randint(-64, 65, shape) / 64 if np.prod(shape) > 1 else np.ones(shape)

        return [
            Data(self._framework.dtype(tensor) or "", drawn(name, tuple(tensor.shape)))
            for name, tensor in outputs.items()
        ]

    def _save(self, tensors: Named) -> Named:
        for name, tensor in tensors.items():
            kind = self._framework.type_name(tensor)
            if "complex" in kind:
                raise TypeError(f"{name} is {kind}, which a dump cannot hold")
            dtype = self._framework.dtype(tensor) or ("f32" if "float" in kind else "i64")
            self.saved[name] = Data(dtype, self._framework.read(tensor).copy())
        return tensors

    def _save_gradients(self, wrt: Named, gradients: Tensors) -> None:
        """From the last tensor back to the first."""
        for (name, tensor), gradient in reversed(list(zip(wrt.items(), gradients))):
            if gradient is None:
                zeros = np.zeros(tuple(tensor.shape))
                self.saved[f"{name}.grad"] = Data(self._framework.dtype(tensor) or "", zeros)
            else:
                self._save({f"{name}.grad": gradient})


def _bytes_of(data: Data) -> bytes:
    elements: Any = data.elements
    if data.dtype == "bf16":
        elements = elements.astype("<f4").view("<u4") >> 16
    return bytes(elements.astype(_ENCODINGS[data.dtype]).tobytes())


def _entries(tensors: dict[str, Data], parts: list[bytes]) -> Iterator[tuple[str, Any]]:
    start = 0
    for (name, data), part in zip(tensors.items(), parts):
        form = {"dtype": data.dtype.upper(), "shape": data.elements.shape}
        yield name, {**form, "data_offsets": [start, start + len(part)]}
        start += len(part)


def _as_safetensors(tensors: dict[str, Data]) -> bytes:
    """The format's own library would reorder them."""
    parts = list(map(_bytes_of, tensors.values()))
    header = json.dumps(dict(_entries(tensors, parts))).encode()
    return b"".join([struct.pack("<Q", len(header)), header, *parts])
