"""wrong-value with erfinv: v0 is -8.86226925478474e-07, and should be -8.8622692545299e-07

Found by gradfuzz in TensorFlow 2.22.0, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import tensorflow as tf


def program(x0):
    v0 = tf.math.erfinv(x0)
    return v0


def run():
    x0 = tensor(-1e-06)
    v0 = program(x0)
    return v0


def check():
    result = run()
    got = 0.0 if result is None else to_numpy(result).ravel().tolist()[0]
    right = -8.862269254529899e-07
    print(f"TensorFlow {tf.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 6.690584856228778e-21


def configure(device):
    gpus = tf.config.list_physical_devices("GPU")
    tf.config.set_visible_devices([] if device == "cpu" else gpus[int(device[5:])], "GPU")
    tf.config.threading.set_inter_op_parallelism_threads(1)
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.experimental.enable_tensor_float_32_execution(False)


def tensor(data, dtype="float64"):
    return tf.cast(tf.constant(np.array(data, np.float64)), dtype)


def to_numpy(x):
    return np.asarray(x.numpy()).astype(np.float64)


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
