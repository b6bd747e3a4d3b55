"""wrong-value with ctc_loss: v0[1] is 708.396418532264, and should be 748

Found by gradfuzz in Paddle 3.3.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import paddle


def program(x0, x1):
    v0 = ctc_loss(x0, x1, [1, 1], [0, 1], blank=0, reduction='none')
    return v0


def run():
    x0 = tensor([[[2.0, 2.0, 2.0], [2.0, 2.0, 750.0]]])
    x1 = tensor([[1], [1]], 'int64')
    v0 = program(x0, x1)
    return v0


def check():
    result = run()
    got = 0.0 if result is None else to_numpy(result).ravel().view(float).tolist()[1]
    right = 748.0
    print(f"Paddle {paddle.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 3.7297276380740736e-11


def configure(device):
    paddle.set_device(device.replace("cuda", "gpu"))
    # Paddle's own handler would turn a crash into a long report.
    paddle.disable_signal_handler()


def tensor(data, dtype="float64"):
    if "complex" in dtype:
        return paddle.to_tensor(np.array(data, dtype))
    doubles = paddle.to_tensor(np.array(data, np.float64))
    return doubles if dtype == "float64" else doubles.astype(dtype)


def to_numpy(x):
    x = x.detach()
    if x.is_complex():
        return x.numpy().astype(np.complex128)
    return (x if x.dtype == paddle.float64 else x.astype("float64")).numpy()


def ctc_loss(logits, targets, *lengths, **options):
    """Paddle's takes logits, whatever the name of its parameter says."""
    import ctypes
    import glob

    # Its library must use Paddle's OpenMP runtime. With conda's as well, no thread can end.
    for library in glob.glob(glob.escape(paddle.__path__[0]) + "/libs/libiomp5.so"):
        ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
    sizes = [paddle.to_tensor(length) for length in lengths]
    return paddle.nn.functional.ctc_loss(logits, targets.astype("int32"), *sizes, **options)


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
