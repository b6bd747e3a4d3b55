"""exception with ihfft, unsqueeze, neg: RuntimeError: new_fn INTERNAL ASSERT FAILED at '/home/
conda/feedstock_root/build_artifacts/libtorch_1791585345187/work/torch/csrc/autograd/variabl
e.cpp':198, please report a bug to PyTorch.

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch


def program(x0):
    v0 = torch.fft.ihfft(x0, None, dim=-1, norm='backward')
    v1 = v0.unsqueeze(0)
    v1.neg_()
    return v0


def run():
    x0 = torch.tensor([1.0], dtype=torch.float64)
    u0 = torch.tensor([1.0+1.0j], dtype=torch.complex128)
    v0 = program(x0)

    def function(x0):
        v0 = program(x0)
        return [v0]

    (g0,) = vjp(function, [x0], cotangents=[u0])


def check():
    run()
    print(f"PyTorch {torch.__version__}", "raises nothing.")
    return True


def vjp(function, primals, cotangents):
    _, pull_back = torch.func.vjp(function, *primals)
    return list(pull_back(cotangents))


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
