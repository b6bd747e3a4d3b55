"""exception with embedding_bag: TypeError: in user code:

Found by gradfuzz in TensorFlow 2.22.0, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import tensorflow as tf
import tensorflow.experimental.numpy as tnp


def program(x0, x1, x2):
    def row(x0, x1, x2):
        v0 = embedding_bag(x0, x1, x2, 'sum')
        return [v0]
    (v0,) = vmap(row, [None, 0, None])(x0, x1, x2)
    return v0


def run():
    x0 = tensor([[1.0]])
    x1 = tensor([[[0]], [[0]]], 'int64')
    x2 = tensor([[1.0]])
    u0 = tensor([[1.0]])
    v0 = program(x0, x1, x2)

    def function(x0):
        v0 = program(x0, x1, x2)
        return [v0]

    (g0,) = jvp(function, [x0], tangents=[u0])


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


def embedding_bag(weight, indices, factors, mode):
    ids, factors = [v if v is None else tf.RaggedTensor.from_tensor(v) for v in (indices, factors)]
    return tf.nn.embedding_lookup_sparse(weight, ids, factors, mode)


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
