"""wrong-second-derivative with cumprod: g1[2] is 0, and should be 1

Found by gradfuzz in TensorFlow 2.22.0, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import itertools
import math
import sys

import numpy as np
import tensorflow as tf


def inputs():
    x0 = tensor([0.0, 1.0, 0.0])
    return x0


def program(x0):
    v0 = tf.math.cumprod(x0, axis=0)
    return v0


def run():
    x0 = inputs()
    u0 = tensor([1.0, 1.0, 1.0])
    u1 = tensor([1.0, 1.0, 1.0])

    def function(x0):
        v0 = program(x0)
        return [v0]

    (g0,) = vjp(function, [x0], cotangents=[u0])

    def function(x0):
        def function(x0):
            v0 = program(x0)
            return [v0]

        (g0,) = vjp(function, [x0], cotangents=[u0])
        return [g0]

    (g1,) = vjp(function, [x0], cotangents=[u1])
    return g1


def moved(s, t):
    """A weighted sum of the outputs, at inputs that are moved a little."""
    x0 = inputs()
    x0 = x0 + s * tensor([0.0, 0.0, 1.0])
    x0 = x0 + t * tensor([1.0, 1.0, 1.0])
    v0 = program(x0)
    return dot(to_numpy(v0).ravel().view(float).tolist(), [1.0, 1.0, 1.0])


def check():
    result = run()
    got = 0.0 if result is None else to_numpy(result).ravel().view(float).tolist()[2]
    right = 1.0
    print(f"TensorFlow {tf.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    print("Finite differences give", derivative(moved, 0.25, 0.25))
    return abs(got - right) <= 3.4678926397192008e-12


def configure(device):
    gpus = tf.config.list_physical_devices("GPU")
    tf.config.set_visible_devices([] if device == "cpu" else gpus[int(device[5:])], "GPU")
    tf.config.threading.set_inter_op_parallelism_threads(1)
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.experimental.enable_tensor_float_32_execution(False)


def tensor(data, dtype="float64"):
    wide = np.array(data, np.complex128 if "complex" in dtype else np.float64)
    return tf.cast(tf.constant(wide), dtype)


def to_numpy(x):
    return np.asarray(x.numpy()).astype(np.complex128 if x.dtype.is_complex else np.float64)


def dense(derivatives, like):
    """Zeros for None, and a tensor for IndexedSlices."""
    pairs = zip(derivatives, like)
    return [tf.zeros_like(x) if d is None else tf.convert_to_tensor(d) for d, x in pairs]


def vjp(function, primals, cotangents):
    with tf.GradientTape() as tape:
        tape.watch(primals)
        results = [tf.identity(result) for result in function(*primals)]
    return dense(tape.gradient(results, primals, cotangents), primals)


def dot(values, weights):
    return math.fsum(value * weight for value, weight in zip(values, weights) if weight != 0)


def derivative(function, *steps):
    """At 0, once in each argument: central differences, with Richardson extrapolation."""
    table = []
    for scale in (1, 1 / 2, 1 / 4, 1 / 8):
        corners = itertools.product(*[(scale * step, -scale * step) for step in steps])
        table.append(math.fsum(function(*at) / math.prod(2 * h for h in at) for at in corners))
    for gain in (4, 16, 64):
        table = [(gain * fine - coarse) / (gain - 1) for coarse, fine in zip(table, table[1:])]
    return table[0]


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
