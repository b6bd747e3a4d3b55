"""exception with ctc_loss: InvalidArgumentError: cannot compute Mul as input #1(zero-based)
was expected to be a double tensor but is a float tensor [Op:Mul] name:

Found by gradfuzz in TensorFlow 2.22.0, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import tensorflow as tf


def program(x0, x1):
    v0 = ctc_loss(x0, x1, [1, 1, 1], [0, 0, 0], 0, 'mean')
    return v0


def run():
    x0 = tensor([[[1.0], [1.0], [1.0]]])
    x1 = tensor([[0], [0], [0]], 'int64')
    v0 = program(x0, x1)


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


def reduced(each, reduction):
    if reduction == "none":
        return each
    return tf.reduce_mean(each) if reduction == "mean" else tf.reduce_sum(each)


def ctc_loss(logits, targets, steps, lengths, blank, reduction):
    each = tf.nn.ctc_loss(targets, logits, lengths, steps, blank_index=blank)
    return reduced(each / [max(n, 1) for n in lengths] if reduction == "mean" else each, reduction)


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
