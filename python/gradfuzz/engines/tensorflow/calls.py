"""TensorFlow calls that are not ops. The worker runs them, and a reproducer copies some."""

from __future__ import annotations

import numpy as np
import tensorflow as tf
import tensorflow.experimental.numpy as tnp

from ...adapter import Function, Tensor, Tensors


def configure(device: str) -> None:
    gpus = tf.config.list_physical_devices("GPU")
    tf.config.set_visible_devices([] if device == "cpu" else gpus[int(device[5:])], "GPU")
    tf.config.threading.set_inter_op_parallelism_threads(1)
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.experimental.enable_tensor_float_32_execution(False)


def tensor(data: object, dtype: str = "float64") -> Tensor:
    wide = np.array(data, np.complex128 if "complex" in dtype else np.float64)
    return tf.cast(tf.constant(wide), dtype)


def to_numpy(x: Tensor) -> Tensor:
    return np.asarray(x.numpy()).astype(np.complex128 if x.dtype.is_complex else np.float64)


def seed(number: int) -> None:
    tf.random.set_seed(number)


def dense(derivatives: Tensors, like: Tensors) -> Tensors:
    """Zeros for None, and a tensor for IndexedSlices."""
    pairs = zip(derivatives, like)
    return [tf.zeros_like(x) if d is None else tf.convert_to_tensor(d) for d, x in pairs]


def vjp(function: Function, primals: Tensors, cotangents: Tensors) -> Tensors:
    with tf.GradientTape() as tape:
        tape.watch(primals)
        results = [tf.identity(result) for result in function(*primals)]
    return dense(tape.gradient(results, primals, cotangents), primals)


def jvp(function: Function, primals: Tensors, tangents: Tensors) -> Tensors:
    with tf.autodiff.ForwardAccumulator(primals, tangents) as accumulator:
        results = function(*primals)
    return dense(accumulator.jvp(results), results)


def vmap(function: Function, axes: list[int | None]) -> Function:
    """tf.vectorized_map maps axis 0 of all that it is given, so a closure holds the rest."""

    def mapped(*arguments: Tensor) -> Tensors:
        def of_row(row: dict[int, Tensor]) -> Tensors:
            return function(*[row.get(k, x) for k, x in enumerate(arguments)])

        rows = {
            k: tnp.moveaxis(x, axis, 0)
            for k, (x, axis) in enumerate(zip(arguments, axes))
            if axis is not None
        }
        return list(tf.vectorized_map(tf.autograph.experimental.do_not_convert(of_row), rows))

    return mapped


def traced(function: Function) -> Function:
    """Outside a graph, tf.cond and tf.while_loop are only Python's own control flow."""
    in_graph: Function = tf.function(function, autograph=False)
    return in_graph


def branch(condition: Tensor, then: Function, otherwise: Function) -> Tensors:
    return list(tf.nest.flatten(tf.cond(condition, then, otherwise)))


def for_loop(trips: int, body: Function, carried: Tensors) -> Tensors:
    state = tf.while_loop(
        lambda i, *state: i < trips,
        lambda i, *state: [i + 1, *body(i, *state)],
        [tf.constant(0, tf.int64), *carried],
    )
    return list(state[1:])


def while_loop(limit: int, body: Function, go_on: Tensor, carried: Tensors) -> Tensors:
    state = tf.while_loop(
        lambda i, going, *state: (i < limit) & going,
        lambda i, going, *state: [i + 1, *body(i, *state)],
        [tf.constant(0, tf.int64), go_on, *carried],
    )
    return list(state[2:])


def checkpoint(region: Function, *arguments: Tensor) -> Tensors:
    """tf.recompute_grad, which takes only real and complex arguments."""

    def is_inexact(x: Tensor) -> bool:
        return bool(x.dtype.is_floating or x.dtype.is_complex)

    def of_inexact(*inexact: Tensor) -> Tensors:
        rest = iter(inexact)
        return region(*[next(rest) if is_inexact(x) else x for x in arguments])

    return list(tf.recompute_grad(of_inexact)(*filter(is_inexact, arguments)))
