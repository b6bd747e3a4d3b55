"""exception with tanh: AssertionError:

Found by gradfuzz in TensorFlow 2.22.0, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import tensorflow as tf


def program(x0, x1, x2):
    def control(x0, x2, x1):
        def then():
            return [x2]
        def otherwise():
            v1 = tf.math.tanh(x1)
            return [v1]
        (v0,) = branch(x0, then, otherwise)
        return [v0]
    (v0,) = traced(control)(x0, x2, x1)
    return v0


def run():
    x0 = tensor(False, 'bool')
    x1 = tensor(1.0)
    x2 = tensor(1.0)
    u0 = tensor(1.0)
    v0 = program(x0, x1, x2)

    def function(x1):
        v0 = program(x0, x1, x2)
        return [v0]

    (g0,) = vjp(function, [x1], cotangents=[u0])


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
    return tf.cast(tf.constant(np.array(data, np.float64)), dtype)


def dense(derivatives, like):
    """Zeros for None, and a tensor for IndexedSlices."""
    pairs = zip(derivatives, like)
    return [tf.zeros_like(x) if d is None else tf.convert_to_tensor(d) for d, x in pairs]


def vjp(function, primals, cotangents):
    with tf.GradientTape() as tape:
        tape.watch(primals)
        results = [tf.identity(result) for result in function(*primals)]
    return dense(tape.gradient(results, primals, cotangents), primals)


def traced(function):
    """Outside a graph, tf.cond and tf.while_loop are only Python's own control flow."""
    in_graph = tf.function(function, autograph=False)
    return in_graph


def branch(condition, then, otherwise):
    return list(tf.nest.flatten(tf.cond(condition, then, otherwise)))


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
