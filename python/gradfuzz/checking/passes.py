"""Runs the forward and backward passes that the core asks for, in each situation."""

from __future__ import annotations

import contextlib
import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Sequence

from .arithmetic import Vector
from .framework import TapeFramework, Tensor, Tensors
from .subject import Call, Subject, seed_everything

# As Write::Kind in oracles/black_box.h.
_COTANGENT, _INPUT, _SAVED, _EARLIER_OUTPUT = range(4)
_LAYOUTS = ("transposed", "sliced", "padded", "broadcast", "broadcast-first", "broadcast-last")


class Answer(NamedTuple):
    vector: Vector
    outputs: Sequence[dict[str, Any]] = ()
    writes: Sequence[tuple[int, str]] = ()
    is_random: bool = False


class Passes(ABC):
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._is_first = True
        self.strangers: int | None = None
        """How many tensors that require a gradient the function closes over."""

    def answer(self, call: Call, vectors: list[Vector]) -> Answer | None:
        """None if the framework or the function has no such situation."""
        if not self._is_first:
            return self._answer(call, vectors)
        self._is_first = False
        seed_everything(call.seed, [self._subject.framework])
        before = self._subject.random_state()
        answer = self._answer(call, vectors)
        return answer and answer._replace(is_random=self._subject.random_state() != before)

    @abstractmethod
    def _answer(self, call: Call, vectors: list[Vector]) -> Answer | None: ...


class TracedPasses(Passes):
    """For JAX, whose arrays have no layout and cannot be written."""

    def _answer(self, call: Call, vectors: list[Vector]) -> Answer | None:
        subject = self._subject
        jax: Any = subject.framework
        likes = subject.likes()

        def outputs(x: Tensors) -> dict[str, Tensor]:
            numbers = list(map(jax.from_pairs, x, likes))
            return subject.outputs(subject.with_constants(numbers, call.widening), call)

        def function(x: Tensors) -> Tensors:
            return list(map(jax.as_pairs, outputs(x).values()))

        def like_inputs(vector: Vector) -> Tensors:
            return subject.split(vector, likes, call.widening)

        def joined(tensors: Tensors) -> Vector:
            return subject.joined(tensors, tensors)

        with jax.scope(subject.has_float64(call.widening)):
            x = like_inputs(vectors[0])
            if call.kind == "values":
                y = outputs(x)
                return Answer(joined(list(y.values())), [subject.part(*one) for one in y.items()])
            if call.kind == "tangent":
                return Answer(joined(jax.tangents(function, x, like_inputs(vectors[1]))))
            if call.situation not in ("plain", "subset"):
                return None
            u = subject.split(vectors[1], function(x))
            if call.kind == "second":

                def gradient(both: Tensors) -> Any:
                    return jax.pull_back(function, both[: len(x)], both[len(x) :])

                return Answer(joined(jax.pull_back(gradient, x + u, like_inputs(vectors[2]))))
            chosen = [i for i in range(len(x)) if not call.chosen or call.chosen[i]]

            def of_chosen(some: Tensors) -> Tensors:
                given = dict(zip(chosen, some))
                return function([given.get(i, tensor) for i, tensor in enumerate(x)])

            found = dict(zip(chosen, jax.pull_back(of_chosen, [x[i] for i in chosen], u)))
            return Answer(subject.joined([found.get(i) for i in range(len(x))], x))


class _Watch:
    """Tells later which of some tensors have changed."""

    def __init__(self, tape: TapeFramework, tensors: dict[str, Tensor]) -> None:
        self._tape = tape
        self._before = {
            name: (tensor, tensor.detach().clone(), tape.version(tensor))
            for name, tensor in tensors.items()
        }

    def writes(self, kind: int, even_if_told: bool = False) -> list[tuple[int, str]]:
        return [
            (kind, name)
            for name, (tensor, copy, version) in self._before.items()
            if (even_if_told or self._tape.version(tensor) == version)
            and not self._tape.are_same(tensor, copy)
        ]


class TapePasses(Passes):
    def __init__(self, subject: Subject, tape: TapeFramework) -> None:
        super().__init__(subject)
        self._tape = tape
        self._writes_its_inputs = False
        self._ways: dict[object, int] = {}

    def _answer(self, call: Call, vectors: list[Vector]) -> Answer | None:
        """Finds a way of calling that the function accepts, as ours must not be what fails."""
        version = call.of_reference, call.widening
        is_new = call.kind == "gradient" and version not in self._ways
        errors = []
        for way in range(self._tape.ways) if is_new else [self._ways.get(version, 0)]:
            self._tape.way = way
            try:
                answer = self._with_leaves_or_copies(call, vectors)
            except Exception as error:
                errors.append(error)
                continue
            if is_new:
                self._ways[version] = way
            return answer
        raise errors[-1]

    def _with_leaves_or_copies(self, call: Call, vectors: list[Vector]) -> Answer | None:
        try:
            with contextlib.ExitStack() as undo:
                return self._run(call, vectors, undo)
        except (RuntimeError, ValueError) as error:
            # Autograd lets no leaf be written.
            if self._writes_its_inputs or "leaf var" not in str(error).lower():
                raise
        self._writes_its_inputs = True
        return self._with_leaves_or_copies(call, vectors)

    def _marked(self, tensors: Tensors, call: Call) -> Tensors:
        varied = self._subject.varied
        wanted = {i for k, i in enumerate(varied) if call.situation != "subset" or call.chosen[k]}
        for i, tensor in enumerate(tensors):
            if i in wanted or self._tape.wants_gradient(tensor):
                self._tape.leaf(tensor, i in wanted)
        return tensors

    def _fresh(self, vector: Vector, call: Call) -> Tensors:
        subject = self._subject
        x = subject.split(vector, subject.likes(), call.widening)
        return subject.with_constants(x, call.widening)

    def _arguments(self, leaves: Tensors) -> Tensors:
        if not self._writes_its_inputs:
            return leaves
        slots = self._subject.slots
        return [
            leaf if slot.is_state else self._tape.argument(leaf, leaf.detach(), None)
            for leaf, slot in zip(leaves, slots)
        ]

    def _forward(
        self, arguments: Tensors, call: Call, undo: contextlib.ExitStack
    ) -> dict[str, Tensor]:
        with self._tape.recording(undo):
            outputs = self._subject.outputs(arguments, call)
        return {name: self._tape.dense(tensor) for name, tensor in outputs.items()}

    def _run(self, call: Call, vectors: list[Vector], undo: contextlib.ExitStack) -> Answer | None:
        subject, tape = self._subject, self._tape
        if call.kind == "tangent":
            return self._tangents(call, vectors, undo)
        leaves = self._marked(subject.lend(self._fresh(vectors[0], call), call, undo), call)
        x = [leaves[i] for i in subject.varied]
        arguments = self._arguments(leaves)
        if call.situation == "watched":
            return self._watched(arguments, x, vectors[1], call, undo)
        if call.situation == "poisoned":
            poisoning = tape.poisoning()
            if poisoning is None:
                return None
            undo.enter_context(poisoning)
        try:
            outputs = self._forward(arguments, call, undo)
        except RuntimeError as error:
            # The function takes a gradient itself, so its inputs must have one.
            if call.situation == "subset" and "require grad" in str(error):
                return None
            raise
        y = list(outputs.values())
        if call.kind == "values":
            if self.strangers is None:
                self.strangers = tape.strangers(y, x)
            # If no output has a derivative, they have lost it by mistake.
            live = [tape.wants_gradient(tensor) for tensor in y]
            parts = [
                subject.part(name, tensor, is_differentiable=is_live or not any(live))
                for (name, tensor), is_live in zip(outputs.items(), live)
            ]
            return Answer(subject.joined(y, y), parts)
        u = self._cotangents(vectors[1], y, packed=call.situation != "like-output")
        if call.kind == "second":
            return self._second(x, y, u, subject.split(vectors[2], subject.likes(), call.widening))
        if call.situation == "poisoned":
            values = [tensor.detach().clone() for tensor in y]
            return Answer(subject.joined(tape.pull_back(y, x, u) + values, subject.likes() + y))
        writes = []
        if call.situation in _LAYOUTS:
            u = [tape.laid_out(cotangent, call.situation) for cotangent in u]
            if u[0] is None:
                return None
            u = [cotangent.contiguous() for cotangent in u] if call.packed else u
        elif call.situation == "absent" and any(call.chosen):
            y = [tensor if is_used else None for tensor, is_used in zip(y, call.chosen)]
        elif call.situation == "absent":
            y = list(map(tape.blocked, y))
            if y[0] is None:
                return None
        elif call.situation == "second-backward":
            tape.pull_back(y, x, self._cotangents(vectors[1], y), again=True)
        elif call.situation == "two-forwards":
            watch = _Watch(tape, outputs)
            # Its graph must live through the backward pass of the first.
            outputs = self._another_forward(leaves, vectors[2], call, undo)
            writes = watch.writes(_EARLIER_OUTPUT, even_if_told=True)
        return Answer(subject.joined(tape.pull_back(y, x, u), subject.likes()), writes=writes)

    def _cotangents(self, vector: Vector, y: Tensors, packed: bool = True) -> Tensors:
        """Unless they are packed, they have the strides of the outputs."""
        likes = [tensor.detach() for tensor in y]
        return self._subject.split(vector, [one.contiguous() for one in likes] if packed else likes)

    def _another_forward(
        self, leaves: Tensors, other: Vector, call: Call, undo: contextlib.ExitStack
    ) -> dict[str, Tensor]:
        """A module keeps its parameters, as it does for the next batch."""
        tensors = self._marked(self._fresh(other, call), call)
        for i, slot in enumerate(self._subject.slots):
            tensors[i] = leaves[i] if slot.is_state else tensors[i]
        try:
            return self._forward(self._arguments(tensors), call._replace(seed=call.seed ^ 1), undo)
        except Exception:
            # The other inputs are outside its domain.
            return {}

    def _watched(
        self, arguments: Tensors, x: Tensors, u: Vector, call: Call, undo: contextlib.ExitStack
    ) -> Answer:
        subject, tape = self._subject, self._tape
        slots = list(enumerate(subject.slots))
        inputs = {s.name: arguments[i] for i, s in slots if i in subject.varied or not s.is_state}
        # The forward pass may update floating constants, such as the statistics of a norm.
        fixed = {
            name: tensor
            for name, tensor in inputs.items()
            if tape.wants_gradient(tensor) or not tape.dtype(tensor)
        }
        in_forward = _Watch(tape, fixed)
        outputs = self._forward(arguments, call, undo)
        writes = in_forward.writes(_INPUT)
        y = list(outputs.values())
        cotangents = self._cotangents(u, y, call.packed)
        of_cotangents = _Watch(tape, dict(zip(outputs, cotangents)))
        in_backward = _Watch(tape, {**inputs, **outputs})
        gradients = subject.joined(tape.pull_back(y, x, cotangents), subject.likes())
        writes += of_cotangents.writes(_COTANGENT, even_if_told=True) + in_backward.writes(_SAVED)
        return Answer(gradients, writes=writes)

    def _second(self, x: Tensors, y: Tensors, u: Tensors, w: Tensors) -> Answer:
        tape = self._tape
        gradients = tape.pull_back(y, x, list(map(tape.leaf, u)), create_graph=True)
        given = [i for i, gradient in enumerate(gradients) if gradient is not None]
        # Any gradient but a zero depends on its cotangent.
        if not any(tape.wants_gradient(gradients[i]) for i in given):
            first = self._subject.joined(gradients, self._subject.likes())
            if len(first) and tape.arithmetic.largest(first) > 0:
                raise NotImplementedError("the backward pass records nothing for autograd")
        for i in given:
            gradients[i], w[i] = tape.dense(gradients[i]), tape.dense(w[i])
        found = tape.pull_back(gradients, x + u, w)
        return Answer(self._subject.joined(found, self._subject.likes() + u))

    def _tangents(
        self, call: Call, vectors: list[Vector], undo: contextlib.ExitStack
    ) -> Answer | None:
        """What is not passed cannot get a tangent, so it gets NaN, which shows if it is used."""
        subject = self._subject
        spoiled = self._fresh(vectors[0] * math.nan, call)
        tensors = self._fresh(vectors[0], call)
        lent = subject.lend(spoiled, call, undo)

        def function(x: Tensors) -> Tensors:
            given = dict(zip(subject.varied, x))
            arguments = [given.get(i, tensor) for i, tensor in enumerate(lent)]
            return list(self._forward(arguments, call, undo).values())

        v = subject.split(vectors[1], subject.likes(), call.widening)
        found = self._tape.tangents(function, [tensors[i] for i in subject.varied], v)
        return None if found is None else Answer(subject.joined(found, found))


def passes_of(subject: Subject) -> Passes:
    framework = subject.framework
    if isinstance(framework, TapeFramework):
        return TapePasses(subject, framework)
    return TracedPasses(subject)
