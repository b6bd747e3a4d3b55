"""A user's function and arguments, as a function of the differentiated tensors alone."""

from __future__ import annotations

import contextlib
import math
import random
import sys
from typing import Any, Callable, Iterator, NamedTuple, Sequence

import numpy as np

from .arithmetic import Vector
from .framework import BITS, Framework, Tensor, Tensors


def _frameworks() -> Iterator[Framework]:
    """Only one that is already imported can have made the arguments."""
    if "torch" in sys.modules:
        from .for_torch import Torch

        yield Torch()
    if "paddle" in sys.modules:
        from .for_paddle import Paddle

        yield Paddle()
    # Last, as it also takes NumPy's arrays.
    if "jax" in sys.modules:
        from .for_jax import Jax

        yield Jax()


def framework_of(arguments: Sequence[Any]) -> Framework:
    for framework in _frameworks():
        if next(framework.tensors_in(arguments), None) or any(map(framework.state_of, arguments)):
            return framework
    raise TypeError("no input is a tensor of PyTorch, JAX or Paddle")


def seed_everything(seed: int, frameworks: Sequence[Framework] | None = None) -> None:
    random.seed(seed)
    np.random.seed(seed)
    for framework in _frameworks() if frameworks is None else frameworks:
        framework.seed(seed)


@contextlib.contextmanager
def keeping_random_state(frameworks: Sequence[Framework] | None = None) -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())
        for framework in _frameworks() if frameworks is None else frameworks:
            undo.enter_context(framework.keeping_random_state())
        yield


class Call(NamedTuple):
    """What the core asks for. Request in oracles/function/subject.h explains the fields."""

    kind: str
    of_reference: bool
    widening: str | None
    seed: int
    situation: str
    chosen: list[bool]
    packed: bool


class Slot(NamedTuple):
    """A tensor among the arguments, or in the state of a module."""

    name: str
    own: Tensor
    """The user's object. While it is lent, `like` still has its elements, type and strides."""
    like: Tensor
    position: int | None
    """Of the argument that holds it, if one does."""
    is_state: bool


class Subject:
    def __init__(
        self,
        function: Callable[..., Any],
        reference: Callable[..., Any] | None,
        arguments: Sequence[Any],
        wrt: Sequence[int] | None,
    ) -> None:
        if not callable(function):
            raise TypeError(f"the first argument is a {type(function).__name__}, not a function")
        if not (reference is None or callable(reference)):
            raise TypeError(f"the reference is a {type(reference).__name__}, not a function")
        self.function, self.reference = function, reference
        self._arguments = arguments
        self.framework = framework = framework_of([*arguments, _module_of(function)])
        self.slots: list[Slot] = []
        self._indices: dict[int, int] = {}
        self._passed = [
            self._add(f"input {position}{path}", tensor, position, is_state=False)
            for position, argument in enumerate(arguments)
            for path, tensor in framework.tensors_in(argument)
        ]
        for position, argument in enumerate(arguments):
            for name, tensor in framework.state_of(argument):
                self._add(f"input {position}.{name}", tensor, position, is_state=True)
        state = [
            self._add(f"parameter {name}", tensor, None, is_state=True)
            for name, tensor in framework.state_of(_module_of(function))
        ]
        self.varied = self._choose(wrt)
        self._twins = self._match(state, framework.state_of(_module_of(reference)))
        framework.settle_on(self.slots[self.varied[0]].like)

    def _add(self, name: str, tensor: Tensor, position: int | None, is_state: bool) -> int:
        if id(tensor) not in self._indices:
            self._indices[id(tensor)] = len(self.slots)
            like = tensor.detach() if hasattr(tensor, "detach") else tensor
            self.slots.append(Slot(name, tensor, like, position, is_state))
        return self._indices[id(tensor)]

    def _choose(self, wrt: Sequence[int] | None) -> list[int]:
        framework, slots = self.framework, self.slots
        marked = [i for i, slot in enumerate(slots) if framework.wants_gradient(slot.own)]
        floating = [i for i, slot in enumerate(slots) if framework.dtype(slot.own)]
        trained = [i for i in marked if slots[i].is_state]
        free = [i for i in floating if not slots[i].is_state]
        if wrt is not None:
            places = {
                position: [self._indices[id(t)] for _, t in framework.tensors_in(argument)]
                + [i for i in trained if slots[i].position == position]
                for position, argument in enumerate(self._arguments)
            }
            for position in wrt:
                if not set(places.get(position, ())) & set(floating):
                    raise ValueError(f"wrt names input {position}, which has no floating tensor")
            if not wrt:
                raise ValueError("wrt names no input")
            return [i for i in floating if any(i in places[position] for position in wrt)]
        for i in set(marked) - set(floating):
            kind = framework.type_name(slots[i].own)
            raise TypeError(f"{slots[i].name} is {kind}, which cannot be differentiated here")
        if not free and not trained:
            raise TypeError("no input is a tensor of float64, float32, float16 or bfloat16")
        return ([i for i in free if i in marked] or free) + trained

    def _match(self, state: list[int], theirs: list[tuple[str, Tensor]]) -> dict[int, Tensor]:
        """A reference that is a module of its own gets the function's parameters, in order."""
        ours = [i for i in state if i in self.varied]
        trained = [t for _, t in theirs if self.framework.wants_gradient(t)]
        twins = {}
        if ours and trained and not any(id(tensor) in self._indices for tensor in trained):
            shapes = [
                [list(t.shape) for t in one] for one in ([self.slots[i].own for i in ours], trained)
            ]
            if shapes[0] != shapes[1]:
                raise ValueError(
                    f"the module's parameters have the shapes {shapes[0]}, and the reference's "
                    f"have {shapes[1]}"
                )
            twins = dict(zip(ours, trained))
        for name, tensor in theirs:
            if not any(tensor is twin for twin in twins.values()):
                self._add(f"the reference's {name}", tensor, None, is_state=True)
        return twins

    def likes(self) -> Tensors:
        return [self.slots[i].like for i in self.varied]

    def has_float64(self, widening: str | None = None) -> bool:
        return "f64" in (widening, *(self.framework.dtype(slot.like) for slot in self.slots))

    def part(self, name: str, tensor: Tensor, **flags: bool) -> dict[str, Any]:
        """As the core reads it."""
        return {
            "name": name,
            "dtype": self.framework.dtype(tensor),
            "shape": self.framework.shape(tensor),
            "is_complex": self.framework.is_complex(tensor),
            "is_differentiable": True,
            "is_implied": False,
            **flags,
        }

    def inputs(self) -> list[dict[str, Any]]:
        slots = (self.slots[i] for i in self.varied)
        return [self.part(slot.name, slot.like, is_implied=slot.is_state) for slot in slots]

    def joined(self, tensors: Tensors, likes: Tensors) -> Vector:
        """None stands for zeros."""
        framework, arithmetic = self.framework, self.framework.arithmetic
        pieces = [
            None if tensor is None else framework.vector_of(tensor, like)
            for tensor, like in zip(tensors, likes)
        ]
        with arithmetic.scope():
            for i, like in enumerate(likes):
                if pieces[i] is None:
                    pieces[i] = arithmetic.full(math.prod(framework.shape(like)), 0.0)
            if len(pieces) == 1:
                return pieces[0]
            return arithmetic.join(0, *pieces) if pieces else arithmetic.full(0, 0.0)

    def split(self, vector: Vector, likes: Tensors, widening: str | None = None) -> Tensors:
        framework = self.framework
        sizes = [math.prod(framework.shape(like)) for like in likes]
        if sum(sizes) != len(vector):
            raise ValueError("the shapes of the outputs differ from those of the first call")
        tensors, begin = [], 0
        for like, size in zip(likes, sizes):
            dtype = self._widened(like, widening) or framework.dtype(like) or ""
            tensors.append(framework.tensor_of(vector[begin : begin + size], like, dtype))
            begin += size
        return tensors

    def _widened(self, like: Tensor, widening: str | None) -> str | None:
        dtype = self.framework.dtype(like)
        return widening if dtype and widening and BITS[dtype] < BITS[widening] else None

    def with_constants(self, x: Tensors, widening: str | None) -> Tensors:
        """A tensor for each slot: one of `x`, or a copy that the function may overwrite."""
        varied = dict(zip(self.varied, x))
        return [
            varied[i]
            if i in varied
            else self.framework.argument(slot.like, slot.like, self._widened(slot.like, widening))
            for i, slot in enumerate(self.slots)
        ]

    def lend(self, tensors: Tensors, call: Call, undo: contextlib.ExitStack) -> Tensors:
        """Puts these elements into the user's own tensors, where the function may know those."""
        lent = list(tensors)
        for i, slot in enumerate(self.slots):
            if slot.is_state or self.framework.can_lend(slot.own):
                own = self._twins.get(i, slot.own) if call.of_reference else slot.own
                lent[i] = self.framework.lend(own, tensors[i], undo)
        return lent

    def outputs(self, tensors: Tensors, call: Call) -> dict[str, Tensor]:
        """Calls the function with a tensor for each slot, and gives the floating results."""
        framework = self.framework
        function: Any = self.reference if call.of_reference else self.function
        arguments = framework.with_tensors(self._arguments, (tensors[i] for i in self._passed))
        seed_everything(call.seed, [framework])
        found = framework.tensors_in(function(*arguments), "output")
        return {name: tensor for name, tensor in found if framework.dtype(tensor)}

    def random_state(self) -> object:
        numpy: Any = np.random.get_state()
        return random.getstate(), numpy[1].tobytes(), numpy[2], self.framework.random_state()


def _module_of(function: object) -> object:
    return getattr(function, "__self__", function)
