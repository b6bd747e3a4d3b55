"""exception with im2col: InvalidArgumentError: data.shape = [2,0] does not start with
segment_ids.shape = [1] [Op:UnsortedSegmentSum] name:

Found by gradfuzz in TensorFlow 2.22.0, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import math
import sys

import numpy as np
import tensorflow as tf


def program(x0):
    v0 = im2col(x0, [1, 1], [1, 1], [0, 0], [1, 1])
    return v0


def run():
    x0 = tensor(np.zeros([0, 2, 1, 1]))
    u0 = tensor(np.zeros([0, 2, 1]))
    v0 = program(x0)

    def function(x0):
        v0 = program(x0)
        return [v0]

    (g0,) = vjp(function, [x0], cotangents=[u0])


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


def as_images(x):
    """With two or three spatial axes and the channels last, the one layout that the CPU has."""
    x = x[:, :, None] if len(x.shape) == 3 else x
    return tf.transpose(x, [0, *range(2, len(x.shape)), 1])


def from_images(images, rank):
    x = tf.transpose(images, [0, len(images.shape) - 1, *range(1, len(images.shape) - 1)])
    return x[:, :, 0] if rank == 3 else x


def regrouped(x, groups):
    """TensorFlow has the channel as the faster axis within a block, and PyTorch as the slower."""
    blocks = tf.reshape(x, [x.shape[0], groups, x.shape[1] // groups, *x.shape[2:]])
    return tf.reshape(tf.transpose(blocks, [0, 2, 1, 3, 4]), x.shape)


def im2col(x, kernel, dilation, padding, stride):
    images = tf.pad(as_images(x), [[width, width] for width in [0, *padding, 0]])
    window = [[1, *sizes, 1] for sizes in (kernel, stride, dilation)]
    y = regrouped(
        from_images(tf.image.extract_patches(images, *window, "VALID"), 4), math.prod(kernel)
    )
    return tf.reshape(y, [*y.shape[:2], math.prod(y.shape[2:])])


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
