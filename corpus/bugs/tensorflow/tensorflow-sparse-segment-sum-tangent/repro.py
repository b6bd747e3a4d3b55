"""exception with sparse_embedding_bag: AttributeError: 'IndexedSlices' object has no attribute
'_id'

Found by gradfuzz in TensorFlow 2.22.0, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import tensorflow as tf


def program(x0, x1):
    v0 = sparse_bags(x1, x0, 'sum')
    return v0


def run():
    x0 = tensor([[0]], 'int64')
    x1 = tensor([[1.0]])
    u0 = tensor([[1.0]])
    v0 = program(x0, x1)

    def function(x1):
        v0 = program(x0, x1)
        return [v0]

    (g0,) = jvp(function, [x1], tangents=[u0])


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


def jvp(function, primals, tangents):
    with tf.autodiff.ForwardAccumulator(primals, tangents) as accumulator:
        results = function(*primals)
    return dense(accumulator.jvp(results), results)


def owners(lengths):
    """The segment that each row belongs to."""
    return [segment for segment, length in enumerate(lengths) for _ in range(length)]


def sparse_bags(weight, indices, mode):
    bags, size = indices.shape
    ids = tf.constant(owners([size] * bags), tf.int32)
    reduce = getattr(tf.sparse, f"segment_{mode}")
    return reduce(weight, tf.reshape(indices, [-1]), ids, bags, sparse_gradient=True)


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
