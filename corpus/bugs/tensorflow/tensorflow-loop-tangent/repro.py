"""exception with sin: TypeError: `dtype` <dtype: 'variant'> is not compatible with 1 of dtype
int64.

Found by gradfuzz in TensorFlow 2.22.0, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import tensorflow as tf


TRACES = {}


def program(x0):
    def control(x0):
        def body(i0, v1):
            v2 = tf.math.sin(v1)
            return [v2]
        (v0,) = for_loop(1, body, [x0])
        return [v0]
    control = TRACES.setdefault(control.__code__, traced(control))
    (v0,) = control(x0)
    return v0


def run():
    x0 = tensor(1.0)
    u0 = tensor(1.0)
    u1 = tensor(1.0)
    v0 = program(x0)

    def function(x0):
        v0 = program(x0)
        return [v0]

    (g0,) = vjp(function, [x0], cotangents=[u0])

    def function(x0):
        v0 = program(x0)
        return [v0]

    (g1,) = jvp(function, [x0], tangents=[u1])


def check():
    run()
    print(f"TensorFlow {tf.__version__}", "raises nothing.")
    return True


def configure(device):
    gpus = tf.config.list_physical_devices("GPU")
    tf.config.set_visible_devices([] if device == "cpu" else gpus[int(device[5:])], "GPU")
    tf.config.threading.set_inter_op_parallelism_threads(1)
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.experimental.enable_tensor_float_32_execution(False)


def tensor(data, dtype="float64"):
    wide = np.array(data, np.complex128 if "complex" in dtype else np.float64)
    return tf.cast(tf.constant(wide), dtype)


def dense(derivatives, like):
    """Zeros for None, and a tensor for IndexedSlices."""
    pairs = zip(derivatives, like)
    return [tf.zeros_like(x) if d is None else tf.convert_to_tensor(d) for d, x in pairs]


def vjp(function, primals, cotangents):
    with tf.GradientTape() as tape:
        tape.watch(primals)
        results = [tf.identity(result) for result in function(*primals)]
    return dense(tape.gradient(results, primals, cotangents), primals)


def jvp(function, primals, tangents):
    with tf.autodiff.ForwardAccumulator(primals, tangents) as accumulator:
        results = function(*primals)
    return dense(accumulator.jvp(results), results)


def traced(function):
    """Outside a graph, tf.cond and tf.while_loop are only Python's own control flow."""
    in_graph = tf.function(function, autograph=False)
    return in_graph


def for_loop(trips, body, carried):
    state = tf.while_loop(
        lambda i, *state: i < trips,
        lambda i, *state: [i + 1, *body(i, *state)],
        [tf.constant(0, tf.int64), *carried],
    )
    return list(state[1:])


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
