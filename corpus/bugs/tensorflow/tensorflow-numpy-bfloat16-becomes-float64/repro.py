"""wrong-shape with deg2rad: v0 is f64[], and should be bf16[]

Found by gradfuzz in TensorFlow 2.22.0, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import tensorflow as tf
import tensorflow.experimental.numpy as tnp


def program(x0):
    v0 = tnp.deg2rad(x0)
    return v0


def run():
    x0 = tensor(1.0, 'bfloat16')
    v0 = program(x0)
    return v0


def check():
    result = run()
    right = [], tensor(0, 'bfloat16').dtype
    got = right if result is None else (list(result.shape), result.dtype)
    print(f"TensorFlow {tf.__version__}", "gives", *got)
    print("The right shape and type are", *right)
    return got == right


def configure(device):
    gpus = tf.config.list_physical_devices("GPU")
    tf.config.set_visible_devices([] if device == "cpu" else gpus[int(device[5:])], "GPU")
    tf.config.threading.set_inter_op_parallelism_threads(1)
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.experimental.enable_tensor_float_32_execution(False)


def tensor(data, dtype="float64"):
    wide = np.array(data, np.complex128 if "complex" in dtype else np.float64)
    return tf.cast(tf.constant(wide), dtype)


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
