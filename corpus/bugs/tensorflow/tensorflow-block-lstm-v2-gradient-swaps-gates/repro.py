"""wrong-derivative with lstm: g0[1] is 0.000196081949979998, and should be 0.00262998148774374

Found by gradfuzz in TensorFlow 2.22.0, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import tensorflow as tf


def program(x0, x1, x2, x3, x4, x5, x6, x7, x8, x9, x10):
    v0, v1, v2 = lstm([x0, x1, x2, x3, x4, x5, x6, x10, x9, x7, x8], True, False)
    return v0


def run():
    x0 = tensor([[[1.0], [1.0]]], 'float32')
    x1 = tensor([[[1.0], [1.0]], [[1.0], [1.0]]], 'float32')
    x2 = tensor([[[1.0], [1.0]], [[1.0], [1.0]]], 'float32')
    x3 = tensor([[1.0], [1.0], [1.0], [1.0]], 'float32')
    x4 = tensor([[1.0], [1.0], [1.0], [1.0]], 'float32')
    x5 = tensor([1.0, 1.0, 1.0, 1.0], 'float32')
    x6 = tensor([1.0, 1.0, 1.0, 1.0], 'float32')
    x7 = tensor([1.0, 1.0, 1.0, 1.0], 'float32')
    x8 = tensor([1.0, 1.0, 1.0, 1.0], 'float32')
    x9 = tensor([[1.0], [1.0], [1.0], [1.0]], 'float32')
    x10 = tensor([[1.0], [1.0], [1.0], [1.0]], 'float32')
    u0 = tensor([[[1.0, 1.0], [1.0, 1.0]]], 'float32')

    def function(x7):
        v0 = program(x0, x1, x2, x3, x4, x5, x6, x7, x8, x9, x10)
        return [v0]

    (g0,) = vjp(function, [x7], cotangents=[u0])
    return g0


def check():
    result = run()
    got = 0.0 if result is None else to_numpy(result).ravel().view(float).tolist()[1]
    right = 0.0026299814877437408
    print(f"TensorFlow {tf.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 4.505946692039223e-07


def configure(device):
    gpus = tf.config.list_physical_devices("GPU")
    tf.config.set_visible_devices([] if device == "cpu" else gpus[int(device[5:])], "GPU")
    tf.config.threading.set_inter_op_parallelism_threads(1)
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.experimental.enable_tensor_float_32_execution(False)


def tensor(data, dtype="float64"):
    wide = np.array(data, np.complex128 if "complex" in dtype else np.float64)
    return tf.cast(tf.constant(wide), dtype)


def to_numpy(x):
    return np.asarray(x.numpy()).astype(np.complex128 if x.dtype.is_complex else np.float64)


def dense(derivatives, like):
    """Zeros for None, and a tensor for IndexedSlices."""
    pairs = zip(derivatives, like)
    return [tf.zeros_like(x) if d is None else tf.convert_to_tensor(d) for d, x in pairs]


def vjp(function, primals, cotangents):
    with tf.GradientTape() as tape:
        tape.watch(primals)
        results = [tf.identity(result) for result in function(*primals)]
    return dense(tape.gradient(results, primals, cotangents), primals)


def block_lstm(x, hidden, memory, parameters):
    """One direction of one layer. It gives the hidden state and the memory after each step."""
    no_peephole = tf.zeros_like(hidden[0])
    _, memories, _, _, _, _, hiddens = tf.raw_ops.BlockLSTMV2(
        seq_len_max=x.shape[0],
        x=x,
        cs_prev=memory,
        h_prev=hidden,
        w=tf.transpose(tf.concat(parameters[:2], 1)),
        wci=no_peephole,
        wcf=no_peephole,
        wco=no_peephole,
        b=sum(parameters[2:], tf.tile(no_peephole, [4])),
    )
    return [hiddens, memories]


def lstm(operands, bidirectional, batch_first):
    x, hidden, memory, *parameters = operands
    x = tf.transpose(x, [1, 0, 2]) if batch_first else x
    each = len(parameters) // hidden.shape[0]
    sides = []
    last = []
    for k in range(hidden.shape[0]):
        step = -1 if sides else 1
        own = parameters[k * each : (k + 1) * each]
        hiddens, memories = block_lstm(x[::step], hidden[k], memory[k], own)
        sides.append(hiddens[::step])
        last.append((hiddens[-1], memories[-1]))
        if len(sides) > bidirectional:
            x, sides = tf.concat(sides, 2), []
    return [tf.transpose(x, [1, 0, 2]) if batch_first else x, *map(tf.stack, zip(*last))]


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
