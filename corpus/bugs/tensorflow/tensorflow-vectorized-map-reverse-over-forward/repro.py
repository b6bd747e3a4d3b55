"""exception with clone: InternalError: Recorded operation '__forward___forward_f_323_355'
returned too few gradients. Expected 2 but received 3

Found by gradfuzz in TensorFlow 2.22.0, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import tensorflow as tf
import tensorflow.experimental.numpy as tnp


def program(x0):
    def row(x0):
        v0 = tf.identity(x0)
        return [v0]
    (v0,) = vmap(row, [1])(x0)
    return v0


def run():
    x0 = tensor([[1.0, 1.0]])
    u0 = tensor([[1.0, 1.0]])
    u1 = tensor([[1.0], [1.0]])
    v0 = program(x0)

    def function(x0):
        v0 = program(x0)
        return [v0]

    (g0,) = jvp(function, [x0], tangents=[u0])

    def function(x0):
        def function(x0):
            v0 = program(x0)
            return [v0]

        (g0,) = jvp(function, [x0], tangents=[u0])
        return [g0]

    (g1,) = vjp(function, [x0], cotangents=[u1])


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


def vmap(function, axes):
    """tf.vectorized_map maps axis 0 of all that it is given, so a closure holds the rest."""

    def mapped(*arguments):
        def of_row(row):
            return function(*[row.get(k, x) for k, x in enumerate(arguments)])

        rows = {
            k: tnp.moveaxis(x, axis, 0)
            for k, (x, axis) in enumerate(zip(arguments, axes))
            if axis is not None
        }
        return list(tf.vectorized_map(tf.autograph.experimental.do_not_convert(of_row), rows))

    return mapped


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
