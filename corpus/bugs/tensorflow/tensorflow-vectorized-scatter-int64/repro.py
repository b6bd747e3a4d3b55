"""exception with scatter: TypeError: in user code:

Found by gradfuzz in TensorFlow 2.22.0, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import tensorflow as tf
import tensorflow.experimental.numpy as tnp


def program(x0, x1, x2):
    def row(x0, x1, x2):
        v0 = tf.tensor_scatter_nd_update(x0, positions(x1, 0), x2)
        return [v0]
    (v0,) = vmap(row, [None, None, 1])(x0, x1, x2)
    return v0


def run():
    x0 = tensor([1.0])
    x1 = tensor([0], 'int64')
    x2 = tensor([[1.0, 1.0]])
    v0 = program(x0, x1, x2)


def check():
    run()
    print(f"TensorFlow {tf.__version__}", "raises nothing.")
    return True


def coordinates(index, axis):
    """An index array for each axis, where `index` is the one for `axis`."""
    grid = list(np.indices(tuple(index.shape)))
    grid[axis] = index
    return tuple(grid)


def configure(device):
    gpus = tf.config.list_physical_devices("GPU")
    tf.config.set_visible_devices([] if device == "cpu" else gpus[int(device[5:])], "GPU")
    tf.config.threading.set_inter_op_parallelism_threads(1)
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.experimental.enable_tensor_float_32_execution(False)


def tensor(data, dtype="float64"):
    wide = np.array(data, np.complex128 if "complex" in dtype else np.float64)
    return tf.cast(tf.constant(wide), dtype)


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


def positions(index, axis):
    """For each element of the index, the whole position that it names."""
    return tf.stack([tf.cast(one, tf.int64) for one in coordinates(index, axis)], axis=-1)


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
