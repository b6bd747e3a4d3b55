"""exception with reflection_pad3d: TypeError: in user code:

Found by gradfuzz in TensorFlow 2.22.0, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import tensorflow as tf
import tensorflow.experimental.numpy as tnp


def program(x0):
    def row(x0):
        v0 = tf.pad(x0, pad_widths(len(x0.shape), [0, 0, 0, 0, 0, 0]), 'REFLECT')
        return [v0]
    (v0,) = vmap(row, [0])(x0)
    return v0


def run():
    x0 = tensor([[[[[[1.0]]]]], [[[[[1.0]]]]]])
    u0 = tensor([[[[[[1.0]]]]], [[[[[1.0]]]]]])
    v0 = program(x0)

    def function(x0):
        v0 = program(x0)
        return [v0]

    (g0,) = jvp(function, [x0], tangents=[u0])


def check():
    run()
    print(f"TensorFlow {tf.__version__}", "raises nothing.")
    return True


def pad_widths(rank, pad):
    """A pair for each axis, from pairs for the last axes that are listed from the end."""
    pairs = list(zip(pad[::2], pad[1::2]))[::-1]
    return [(0, 0)] * (rank - len(pairs)) + pairs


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
