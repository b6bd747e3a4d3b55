"""Runs an exported graph node by node, and maps each node onto our ops."""

from __future__ import annotations

import operator
import re
from collections import Counter
from typing import Any, Sequence

import torch
from torch._decomp import core_aten_decompositions, decomposition_table
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils import _pytree as pytree

from ..adapter import Tensor
from .builder import Builder, NoMappingError, Value, storable
from .rules import Aten, translate

_DEEPEST_DECOMPOSITION = 4
_SHAPE_ONLY = re.compile(r"^aten\.(new_|\w+_like\.)")


def _tensors(tree: Any) -> Any:
    return pytree.tree_map_only(Value, lambda value: value.tensor, tree)


def _values_in(tree: Any) -> list[Value]:
    return [leaf for leaf in pytree.tree_leaves(tree) if isinstance(leaf, Value)]


def _copy(target: Tensor, source: Tensor, non_blocking: bool = False) -> Tensor:
    """ATen's own out-of-place `copy` has no derivative."""
    return target.clone().copy_(source)


def _by_name(op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
    return {
        spec.name: args[i] if i < len(args) else kwargs.get(spec.name, spec.default_value)
        for i, spec in enumerate(op._schema.arguments)
    }


def _real_type(operands: list[Value], results: list[Value]) -> Any:
    """That of the result, or for a comparison, the one that its operands are promoted to."""
    if results[0].tensor.is_floating_point():
        return results[0].tensor.dtype
    reals = [value.tensor for value in operands if value.tensor.is_floating_point()]
    return torch.result_type(reals[0], reals[-1]) if reals else None


def _is_close(ours: Tensor | None, theirs: Tensor | None) -> bool:
    if ours is None or theirs is None:
        return all(side is None or not side.any() for side in (ours, theirs))
    if ours.shape != theirs.shape or ours.dtype != storable(theirs).dtype:
        return False
    if not ours.is_floating_point() or ours.numel() == 0:
        return bool((ours == theirs).all())
    largest = float(theirs.detach().nan_to_num(0, 0, 0).abs().max())
    tolerance = torch.finfo(ours.dtype).eps ** 0.6 * largest
    return bool(torch.isclose(ours, theirs, 0, tolerance, equal_nan=True).all())


def _verify(ours: Tensor, theirs: Tensor, operands: list[Value]) -> None:
    """In value and in gradient, as an argument that a mapping ignores may change either."""
    if not _is_close(ours, theirs) or ours.requires_grad != theirs.requires_grad:
        raise NoMappingError("another value")
    leaves = [value.tensor for value in operands if value.tensor.requires_grad]
    if not theirs.requires_grad:
        return
    cotangent = torch.randn_like(theirs)
    gradients = [
        torch.autograd.grad(result, leaves, cotangent, retain_graph=True, allow_unused=True)
        for result in (ours, theirs)
    ]
    if not all(map(_is_close, *gradients)):
        raise NoMappingError("another gradient")


def _decomposed(op: Any, args: Any, kwargs: Any) -> Any:
    """A graph of simpler ATen calls, which takes the Values among the arguments."""
    is_composite = op.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeImplicitAutograd)
    function = op if is_composite else core_aten_decompositions().get(op) or decomposition_table[op]

    def flat(*tensors: Tensor) -> Any:
        rest = iter(tensors)
        own_args, own_kwargs = pytree.tree_map_only(Value, lambda _: next(rest), (args, kwargs))
        results = function(*own_args, **own_kwargs)
        return list(results) if isinstance(results, tuple) else results

    examples = [value.tensor.detach() for value in _values_in((args, kwargs))]
    # With oneDNN on, a recurrent layer decomposes into one opaque call.
    with torch.backends.mkldnn.flags(enabled=False):
        with_writes = make_fx(flat)(*examples)
    module = make_fx(torch.func.functionalize(with_writes))(*examples)
    module.graph.eliminate_dead_code()
    return module


class Walker:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self.lacking: dict[str, list[str]] = {}
        """For each op that has no mapping, the modules that call it."""
        self.held: Counter[str] = Counter()
        """The ops whose results depend on the inputs or on chance, and were made constants."""

    def run(self, module: Any, inputs: Sequence[Any], depth: int = 0) -> Any:
        rest = iter(inputs)
        found: dict[Any, Any] = {}
        for node in module.graph.nodes:
            args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), found.__getitem__)
            if node.op == "output":
                return args[0]
            if node.op == "placeholder":
                found[node] = next(rest)
            elif node.op == "get_attr":
                constant = operator.attrgetter(node.target)(module)
                found[node] = Value(constant) if torch.is_tensor(constant) else constant
            elif depth > 0:
                found[node] = self._call(node.target, list(args), dict(kwargs), depth)
            else:
                found[node] = self._top_call(node, list(args), dict(kwargs))
        raise ValueError("the graph has no output")

    def _top_call(self, node: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        modules = list((node.meta.get("nn_module_stack") or {}).values())
        self._builder.stem = node.name
        self._builder.module = modules[-1][0] if modules else ""
        try:
            return self._call(node.target, args, kwargs, 0)
        except NoMappingError:
            self.lacking.setdefault(str(node.target), []).append(self._builder.module)
        # The rest goes on from the real result, so that all that is lacking is found at once.
        if node.target is operator.getitem:
            return args[0][args[1]]
        results = node.target(*_tensors(args), **_tensors(kwargs))
        return self._as_leaves(pytree.tree_map_only(torch.Tensor, lambda t: Value(t, "_"), results))

    def _call(self, op: Any, args: list[Any], kwargs: dict[str, Any], depth: int) -> Any:
        if op is operator.getitem:
            return args[0][args[1]]
        if "device" in kwargs:
            kwargs["device"] = torch.device("cpu")
        if op is torch.ops.aten._assert_tensor_metadata.default:
            return None
        operands = _values_in((args, kwargs))
        function = _copy if op is torch.ops.aten.copy.default else op
        real = pytree.tree_map_only(
            torch.Tensor, Value, function(*_tensors(args), **_tensors(kwargs))
        )
        results = _values_in(real)
        is_tracked = any(result.tensor.requires_grad for result in results)
        is_random = torch.Tag.nondeterministic_seeded in getattr(op, "tags", ())
        is_varying = any(value.name for value in operands) and not _SHAPE_ONLY.search(str(op))
        if results and (is_varying or is_tracked):
            for attempt in (self._map, self._decompose)[: 2 if is_tracked else 1]:
                mark = len(self._builder.statements)
                try:
                    return self._as_leaves(attempt(op, args, kwargs, real, depth))
                except Exception:
                    del self._builder.statements[mark:]
        if is_tracked:
            raise NoMappingError(str(op))
        if results and (is_varying or is_random):
            self.held[str(op)] += 1
        return real

    def _map(self, op: Any, args: Any, kwargs: Any, real: Any, depth: int) -> Any:
        if op.namespace != "aten":
            raise NoMappingError(str(op))
        operands, results = _values_in((args, kwargs)), _values_in(real)
        self._builder.dtype = _real_type(operands, results)
        call = Aten(op._opname, _by_name(op, args, kwargs), results[0].shape)
        ours = _values_in(translate(self._builder, call))
        for own, theirs in zip(ours, results):
            _verify(own.tensor, theirs.tensor, operands)
        if any(result.tensor.requires_grad for result in results[len(ours) :]):
            raise NoMappingError("a result that our op does not give")
        # Later views were traced for the strides of the real results.
        for own, theirs in zip(ours, results):
            if own not in operands:
                own.tensor = theirs.tensor
        # What else the real call gives, such as indices, is constant near these inputs.
        return ours[0] if isinstance(real, Value) else [*ours, *results[len(ours) :]]

    def _decompose(self, op: Any, args: Any, kwargs: Any, real: Any, depth: int) -> Any:
        if depth == _DEEPEST_DECOMPOSITION:
            raise NoMappingError(str(op))
        return self.run(_decomposed(op, args, kwargs), _values_in((args, kwargs)), depth + 1)

    @staticmethod
    def _as_leaves(tree: Any) -> Any:
        """So that checking one node's gradient goes through no other node."""
        for value in _values_in(tree):
            if not value.tensor.is_leaf:
                value.tensor = value.tensor.detach().requires_grad_()
        return tree
