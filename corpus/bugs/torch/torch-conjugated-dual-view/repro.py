"""exception with unsqueeze: RuntimeError: !this_view_meta->has_fw_view() INTERNAL ASSERT
FAILED at '/home/conda/feedstock_root/build_artifacts/libtorch_1791585345187/work/torch/csrc
/autograd/autograd_meta.cpp':257, please report

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch


def program(x0):
    v0 = x0.unsqueeze(0)
    return v0


def run():
    x0 = conjugated(torch.tensor(1.0+1.0j, dtype=torch.complex128))
    u0 = torch.tensor(1.0+1.0j, dtype=torch.complex128)
    v0 = program(x0)

    def function(x0):
        v0 = program(x0)
        return [v0]

    (g0,) = jvp(function, [x0], tangents=[u0])


def check():
    run()
    print(f"PyTorch {torch.__version__}", "raises nothing.")
    return True


def conjugated(tensor):
    """The same values, as a lazily conjugated view."""
    return tensor.conj_physical().conj().detach()


def jvp(function, primals, tangents):
    return list(torch.func.jvp(function, tuple(primals), tuple(tangents))[1])


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
