"""crash with lstm: the worker was killed by signal 11 (Segmentation fault)

Found by gradfuzz in Paddle 3.3.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import faulthandler
import subprocess
import sys

import numpy as np
import paddle


def program(x0, x1, x2, x3, x4):
    v0, v1, v2 = network(paddle.nn.LSTM, [x0, x1, x4, x2, x3], num_layers=1, direction='forward', time_major=True)
    return v2


def run():
    x0 = tensor([[[1.0]]])
    x1 = tensor([[[1.0, 1.0]]])
    x2 = tensor([[1.0], [1.0], [1.0], [1.0], [1.0], [1.0], [1.0], [1.0]])
    x3 = tensor([[1.0, 1.0], [1.0, 1.0], [1.0, 1.0], [1.0, 1.0], [1.0, 1.0], [1.0, 1.0],
        [1.0, 1.0], [1.0, 1.0]])
    x4 = tensor([[[1.0, 1.0]]])
    v2 = program(x0, x1, x2, x3, x4)


def check():
    return survives(run, seconds=20.0)


def configure(device):
    paddle.set_device(device.replace("cuda", "gpu"))
    # Paddle's own handler would turn a crash into a long report.
    paddle.disable_signal_handler()


def tensor(data, dtype="float64"):
    if "complex" in dtype:
        return paddle.to_tensor(np.array(data, dtype))
    doubles = paddle.to_tensor(np.array(data, np.float64))
    return doubles if dtype == "float64" else doubles.astype(dtype)


def network(kind, operands, **options):
    """Its fused kernel takes all matrices and then all biases."""
    x, *states = [operand for operand in operands if len(operand.shape) == 3]
    matrices = [operand for operand in operands if len(operand.shape) == 2]
    biases = [operand for operand in operands if len(operand.shape) == 1]
    if not biases:
        options.update(bias_ih_attr=False, bias_hh_attr=False)
    with paddle.static.program_guard(paddle.static.Program(), paddle.static.Program()):
        layer = kind(x.shape[2], states[0].shape[2], **options)
    vars(layer).update(_all_weights=matrices + biases, _dropout_state=paddle.zeros([0], "uint8"))
    y, last = layer(x, states)
    return [y, *last] if len(states) > 1 else [y, last]


def survives(function, seconds):
    """Calls the function in a new process, which must not die, hang or raise."""
    orderly = 42
    if sys.argv[1:] != ["child"]:
        status = subprocess.run([sys.executable, sys.argv[0], "child"]).returncode
        print("It ended in good order." if status == orderly else f"It died, with status {status}.")
        return status == orderly
    faulthandler.enable()
    faulthandler.dump_traceback_later(seconds, exit=True)
    function()
    faulthandler.cancel_dump_traceback_later()
    sys.exit(orderly)


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if all(check() for _ in range(12)) else 1)
