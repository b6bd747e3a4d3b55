"""`check` for PyTorch."""

from __future__ import annotations

import contextlib
import warnings
from typing import Any, Callable, ContextManager, Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch.autograd import forward_ad

from .arithmetic import Vector
from .framework import Data, Function, TapeFramework, Tensor, Tensors
from .torch_precision import full_precision
from .torch_tensors import (
    TorchArithmetic,
    as_numbers,
    as_pairs,
    copy_like,
    laid_out,
    stored_shape,
    stored_values,
    type_like,
)

# The ways to run a backward pass.
_KEEPING_THE_GRAPH, _FREEING_IT, _ACCUMULATING = range(3)
# Each type and each subset of inputs that need a gradient is compiled anew.
_MOST_COMPILATIONS = 256


def _nodes_behind(tensors: Tensors) -> set[Any]:
    waiting = [tensor.grad_fn for tensor in tensors if tensor is not None]
    seen = set()
    while waiting:
        node = waiting.pop()
        if node is not None and node not in seen:
            seen.add(node)
            waiting.extend(following for following, _ in node.next_functions)
    return seen


def _is_once_differentiable(gradients: Tensors) -> bool:
    """The decorator leaves a node that raises, but `grad` passes it by and gives zeros."""
    return any(node.name() == "torch::autograd::Error" for node in _nodes_behind(gradients))


def _set_gradient_aside(leaf: Tensor, undo: contextlib.ExitStack) -> None:
    undo.callback(setattr, leaf, "grad", leaf.grad)
    leaf.grad = None


class Torch(TapeFramework):
    name = "torch"
    ways = 3
    arithmetic: TorchArithmetic = TorchArithmetic(torch.device("cpu"))

    def is_tensor(self, leaf: object) -> bool:
        return isinstance(leaf, torch.Tensor)

    def wants_gradient(self, tensor: Tensor) -> bool:
        return bool(tensor.requires_grad)

    @contextlib.contextmanager
    def scope(self, has_float64: bool) -> Iterator[None]:
        with torch.enable_grad(), full_precision(), contextlib.ExitStack() as undo:
            if "_dynamo" in vars(torch):
                undo.enter_context(torch._dynamo.config.patch(cache_size_limit=_MOST_COMPILATIONS))
            yield

    def settle_on(self, tensor: Tensor) -> None:
        # Other devices may have no float64.
        if tensor.device.type == "cuda":
            self.arithmetic = TorchArithmetic(tensor.device)

    def read(self, tensor: Tensor) -> NDArray[np.float64]:
        return np.asarray(as_pairs(tensor.detach().to_dense()).cpu().double().numpy(force=True))

    def make(self, data: Data, like: Tensor) -> Tensor:
        numbers = as_numbers(torch.from_numpy(data.elements), like)
        # Converted first, as the device may have no float64.
        return numbers.to(type_like(like, data.dtype), copy=True).to(like.device)

    def shape(self, tensor: Tensor) -> tuple[int, ...]:
        return (*stored_shape(tensor), *[2] * tensor.is_complex())

    def vector_of(self, tensor: Tensor, like: Tensor) -> Vector:
        pairs = as_pairs(stored_values(tensor.detach(), like)).to(self.arithmetic.device)
        return pairs.to(torch.float64, copy=True, memory_format=torch.contiguous_format).view(-1)

    def tensor_of(self, vector: Vector, like: Tensor, dtype: str) -> Tensor:
        return copy_like(as_numbers(vector.reshape(self.shape(like)), like), like, dtype)

    def argument(self, tensor: Tensor, like: Tensor, dtype: str | None) -> Tensor:
        if like.layout != torch.strided:
            source = tensor.detach() if tensor is like else tensor
            return source.to(type_like(like, dtype), copy=True)
        if tensor is not like:
            return copy_like(tensor, like, dtype)
        # A constant stays expanded, as its elements need not move one by one.
        first = tuple(slice(None) if stride else slice(1) for stride in like.stride())
        stored = like.detach()[first]
        return copy_like(stored, stored, dtype).expand(like.shape).detach()

    def leaf(self, tensor: Tensor, wants_gradient: bool = True) -> Tensor:
        return tensor.requires_grad_(wants_gradient)

    def state_of(self, module: Any) -> list[tuple[str, Tensor]]:
        if not isinstance(module, torch.nn.Module):
            return []
        return [*module.named_parameters(), *module.named_buffers()]

    def can_lend(self, tensor: Tensor) -> bool:
        return bool(tensor.requires_grad and tensor.is_leaf and tensor.layout == torch.strided)

    def lend(self, own: Tensor, value: Tensor, undo: contextlib.ExitStack) -> Tensor:
        undo.callback(own.requires_grad_, own.requires_grad)
        _set_gradient_aside(own, undo)
        undo.callback(setattr, own, "data", own.data)
        undo.callback(setattr, own, "grad", None)
        own.data = value
        return own

    def seed(self, seed: int) -> None:
        is_on_gpu = torch.cuda.is_initialized()
        (torch.manual_seed if is_on_gpu else torch.default_generator.manual_seed)(seed)

    def random_state(self) -> object:
        on_gpus = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
        return [state.numpy().tobytes() for state in (torch.get_rng_state(), *on_gpus)]

    def keeping_random_state(self) -> ContextManager[object]:
        gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
        scope: ContextManager[object] = torch.random.fork_rng(list(gpus))
        return scope

    def submodules(self, module: Any) -> list[tuple[str, Any]]:
        return list(module.named_modules())[1:]

    def hook_output(self, module: Any, hook: Callable[[Any, Any, Any], Any]) -> Any:
        return module.register_forward_hook(hook)

    def version(self, tensor: Tensor) -> int:
        return int(tensor._version)

    def are_same(self, a: Tensor, b: Tensor) -> bool:
        a, b = a.detach().to_dense(), b.detach().to_dense()
        return a.shape == b.shape and bool(((a == b) | (a.isnan() & b.isnan())).all())

    def recording(self, undo: contextlib.ExitStack) -> ContextManager[object]:
        # Autocast keeps its copy of a parameter, whose elements have changed since.
        torch.clear_autocast_cache()
        if self.way != _ACCUMULATING:
            return contextlib.nullcontext()
        seen = set()

        class Sparing(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
            """Keeps the `grad` of each leaf that the function closes over."""

            def __torch_function__(
                _, call: Any, types: Any, args: Any = (), kwargs: Any = None
            ) -> Any:
                for _path, tensor in self.tensors_in([args, kwargs]):
                    if tensor.requires_grad and tensor.is_leaf and id(tensor) not in seen:
                        seen.add(id(tensor))
                        _set_gradient_aside(tensor, undo)
                return call(*args, **(kwargs or {}))

        return Sparing()

    def strangers(self, outputs: Tensors, inputs: Tensors) -> int:
        nodes = _nodes_behind(outputs)
        leaves = [n.variable for n in nodes if n.name() == "torch::autograd::AccumulateGrad"]
        return sum(all(leaf is not x for x in inputs) for leaf in leaves)

    def dense(self, output: Tensor) -> Tensor:
        return output if output.layout == torch.strided else output.to_dense()

    def laid_out(self, cotangent: Tensor, layout: str) -> Tensor:
        return laid_out(cotangent, layout)

    def blocked(self, output: Tensor) -> Tensor:
        return torch._C._functions.UndefinedGrad()(output)

    @contextlib.contextmanager
    def poisoning(self) -> Iterator[None]:
        # The public function imports Inductor, which takes seconds.
        was_on = torch.are_deterministic_algorithms_enabled()
        only_warned = torch.is_deterministic_algorithms_warn_only_enabled()
        torch._C._set_deterministic_algorithms(True, warn_only=True)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                yield
        finally:
            torch._C._set_deterministic_algorithms(was_on, warn_only=only_warned)

    def tangents(self, function: Function, x: Tensors, v: Tensors) -> Tensors | None:
        with warnings.catch_warnings(), forward_ad.dual_level():
            warnings.simplefilter("ignore")
            duals = [forward_ad.make_dual(a, b) if b.any() else a for a, b in zip(x, v)]
            found = [forward_ad.unpack_dual(y) for y in function(duals)]
        # A compiled function drops tangents without a word.
        if all(tangent is None for _, tangent in found) or any(y.isnan().any() for y, _ in found):
            return None
        return [torch.zeros_like(y) if tangent is None else tangent for y, tangent in found]

    def grad(
        self, of: Tensors, wrt: Tensors, cotangents: Tensors, create_graph: bool, again: bool
    ) -> Tensors:
        # At first the graph is kept, as part of it may belong to a tensor that is closed over.
        keeps = self.way == _KEEPING_THE_GRAPH or create_graph or again
        options: Any = {"retain_graph": keeps, "create_graph": create_graph}
        unset = [i for i, leaf in enumerate(wrt) if leaf.is_leaf and leaf.grad is None]
        if self.way == _ACCUMULATING and not create_graph:
            torch.autograd.backward(of, cotangents, **options)
            gradients: Tensors = [None] * len(wrt)
        else:
            gradients = list(torch.autograd.grad(of, wrt, cotangents, allow_unused=True, **options))
        # A fused kernel may add to `grad` itself.
        for i in unset:
            added, wrt[i].grad = wrt[i].grad, None
            if added is not None:
                gradients[i] = added if gradients[i] is None else gradients[i] + added
        if create_graph and _is_once_differentiable(gradients):
            raise NotImplementedError("a backward pass is marked once_differentiable")
        return gradients
