"""TensorFlow calls that are not ops. The worker runs them, and a reproducer copies some."""

from __future__ import annotations

import numpy as np
import tensorflow as tf

from ...adapter import Function, Tensor, Tensors


def configure(device: str) -> None:
    gpus = tf.config.list_physical_devices("GPU")
    tf.config.set_visible_devices([] if device == "cpu" else gpus[int(device[5:])], "GPU")
    tf.config.threading.set_inter_op_parallelism_threads(1)
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.experimental.enable_tensor_float_32_execution(False)


def tensor(data: object, dtype: str = "float64") -> Tensor:
    return tf.cast(tf.constant(np.array(data, np.float64)), dtype)


def to_numpy(x: Tensor) -> Tensor:
    return np.asarray(x.numpy()).astype(np.float64)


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
    """tf.recompute_grad, which takes only real arguments."""

    def of_reals(*reals: Tensor) -> Tensors:
        rest = iter(reals)
        return region(*[next(rest) if x.dtype.is_floating else x for x in arguments])

    return list(tf.recompute_grad(of_reals)(*[x for x in arguments if x.dtype.is_floating]))
