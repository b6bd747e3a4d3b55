"""crash: the worker was killed by signal 11 (Segmentation fault)

Found by gradfuzz in PyTorch 2.14.1, on lazy:0.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import faulthandler
import os
import subprocess
import sys


def preload_text(file_name, text):
    """Runs a copy of a file, as a module."""
    import linecache
    import types

    name = f"gradfuzz_preload_{len(sys.modules)}"
    module = sys.modules[name] = types.ModuleType(name)
    path = module.__file__ = f"{name}/{file_name}"
    # Tracebacks and compilers look for the source there.
    linecache.cache[path] = (len(text), None, [f"{line}\n" for line in text.split("\n")], path)
    exec(compile(text, path, "exec", dont_inherit=True), vars(module))


os.environ['TORCH_ALLOW_TF32_CUBLAS_OVERRIDE'] = '0'
preload_text(
    'lazy_device.py',
    '"""A preload that gives any build of PyTorch a second device, as a vendor\'s plug-in would.\n'
    '\n'
    'gradfuzz fuzz --engine torch --device lazy --preload examples/python/lazy_device.py\n'
    '"""\n'
    '\n'
    'import torch._lazy.ts_backend\n'
    '\n'
    'torch._lazy.ts_backend.init()\n'
)

import torch
from torch.autograd import forward_ad


def program(x0):
    pass


def run():
    x0 = torch.tensor(1.0, dtype=torch.float64).to('lazy:0').requires_grad_()
    u0 = torch.tensor(1.0, dtype=torch.float64).to('lazy:0')
    program(x0)

    def function(x0):
        program(x0)
        return [x0]

    (g0,) = jvp(function, [x0], tangents=[u0])
    return [elements(y) for y in [x0, g0] if y is not None]


def check():
    return survives(run, seconds=20.0)


def turn_off_tf32():
    """PyTorch raises where its old flags and its new fp32_precision disagree, so both are set."""
    torch.set_float32_matmul_precision("highest")
    # Unlike torch.backends, these work after torch.testing has frozen the flags.
    torch._C._set_cudnn_allow_tf32(False)
    if getattr(torch.backends.mkldnn, "allow_tf32", None):
        torch._C._set_onednn_allow_tf32(False)
    if hasattr(torch.backends, "fp32_precision"):
        for backend in ("cuda", "mkldnn"):
            for op in ("all", "matmul", "conv", "rnn"):
                torch._C._set_fp32_precision_setter(backend, op, "ieee")


def configure(device):
    kind, _, index = device.partition(":")
    if index and hasattr(getattr(torch, kind, None), "set_device"):
        getattr(torch, kind).set_device(int(index))
    torch.set_num_threads(1)
    turn_off_tf32()
    torch.backends.cudnn.benchmark = False
    torch.backends.cudnn.deterministic = True


def jvp(function, primals, tangents):
    """The tangents of the function's results, by forward mode."""
    with forward_ad.dual_level():
        results = function(*map(forward_ad.make_dual, primals, tangents))
        return [None if y is None else forward_ad.unpack_dual(y).tangent for y in results]


def elements(tensor):
    return [float(x) for x in tensor.detach().cpu().clone().flatten().tolist()]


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
    configure('lazy:0')
    sys.exit(0 if all(check() for _ in range(12)) else 1)
