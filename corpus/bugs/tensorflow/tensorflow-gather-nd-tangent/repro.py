"""exception with gather: AttributeError: 'IndexedSlices' object has no attribute '_id'

Found by gradfuzz in TensorFlow 2.22.0, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import tensorflow as tf


def program(x0, x1):
    v0 = tf.gather_nd(x0, positions(x1, 0))
    return v0


def run():
    x0 = tensor([1.0])
    x1 = tensor([0], 'int64')
    u0 = tensor([1.0])
    v0 = program(x0, x1)

    def function(x0):
        v0 = program(x0, x1)
        return [v0]

    (g0,) = jvp(function, [x0], tangents=[u0])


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
    return tf.cast(tf.constant(np.array(data, np.float64)), dtype)


def dense(derivatives, like):
    """Zeros for None, and a tensor for IndexedSlices."""
    pairs = zip(derivatives, like)
    return [tf.zeros_like(x) if d is None else tf.convert_to_tensor(d) for d, x in pairs]


def jvp(function, primals, tangents):
    with tf.autodiff.ForwardAccumulator(primals, tangents) as accumulator:
        results = function(*primals)
    return dense(accumulator.jvp(results), results)


def positions(index, axis):
    """For each element of the index, the whole position that it names."""
    return tf.stack([tf.cast(one, tf.int64) for one in coordinates(index, axis)], axis=-1)


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
