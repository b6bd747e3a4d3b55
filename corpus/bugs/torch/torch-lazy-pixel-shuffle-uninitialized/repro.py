"""wrong-value with pixel_shuffle: v0[0, 0, 0, 0] is 4.64200981971649e-310, and should be 1

Found by gradfuzz in PyTorch 2.14.1, on lazy:0.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import os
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
import torch.nn.functional as F


def program(x0):
    v0 = F.pixel_shuffle(x0, 1)
    return v0


def run():
    x0 = torch.tensor([[[[1.0]]]], dtype=torch.float64).to('lazy:0')
    v0 = program(x0)
    return v0


def check():
    result = run()
    got = 0.0 if result is None else elements(result)[0]
    right = 1.0
    print(f"PyTorch {torch.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 2.2250738585072014e-308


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


def elements(tensor):
    return [float(x) for x in tensor.detach().cpu().clone().flatten().tolist()]


if __name__ == "__main__":
    configure('lazy:0')
    sys.exit(0 if check() else 1)
