"""exception with rfft2: ValueError: ValueError: Dimensions must be equal, but are 2 and 1 for
'{{node gradient_tape/MatMul}} = MatMul[T=DT_COMPLEX128, grad_a=false, grad_b=false,
transpose_a=false, transpose_b=false](gradien

Found by gradfuzz in TensorFlow 2.22.0, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import math
import sys

import numpy as np
import tensorflow as tf
import tensorflow.experimental.numpy as tnp


def program(x0):
    def row(x0):
        v0 = transform('rfft', x0, [1, 1], [-2, -1], 'backward')
        return [v0]
    (v0,) = vmap(row, [0])(x0)
    return v0


def run():
    x0 = tensor([[[1.0], [1.0]]])
    u0 = tensor([[[1.0], [1.0]]])
    v0 = program(x0)

    def function(x0):
        v0 = program(x0)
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


def as_complex(x):
    return x if x.dtype.is_complex else tf.complex(x, tf.zeros_like(x))


def with_lengths(x, lengths):
    """The last axes are cut short, or filled up with zeros."""
    x = x[(..., *map(slice, lengths))]
    missing = [[0, length - size] for length, size in zip(lengths, x.shape[-len(lengths) :])]
    return tf.pad(x, [[0, 0]] * (len(x.shape) - len(lengths)) + missing)


def transform(kind, x, lengths, axes, norm):
    """TensorFlow transforms the last axes, and only a real transform takes their lengths."""
    last = list(range(-len(axes), 0))
    function = getattr(tf.signal, kind + ("", "2d", "3d")[len(axes) - 1])
    x = tnp.moveaxis(x if kind == "rfft" else as_complex(x), list(axes), last)
    if "r" in kind:
        y = function(x, lengths or None)
    else:
        y = function(with_lengths(x, lengths) if lengths else x)
    count = math.prod(lengths or (x if kind == "rfft" else y).shape[-len(axes) :])
    power = {"backward": 0, "ortho": 0.5, "forward": 1}[norm] * (1 if kind[0] == "i" else -1)
    return tnp.moveaxis(y * count**power if power else y, last, list(axes))


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
