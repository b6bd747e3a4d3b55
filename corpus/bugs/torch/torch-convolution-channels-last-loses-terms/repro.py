"""wrong-value with conv3d: v0[0, 0, 0, 1, 0] is 8.00155815661966e-25, and should be 2

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch
import torch.nn.functional as F


def program(x0, x1):
    v0 = F.conv3d(x0, x1, None, stride=[1, 1, 2], padding=[0, 1, 1], dilation=[1, 1, 1])
    return v0


def run():
    x0 = torch.tensor([[[[[1.0]], [[1.0]]]], [[[[1.0]], [[1.0]]]]], dtype=torch.float32)
    x1 = channels_last(torch.full([1, 1, 2, 2, 3], 1.0, dtype=torch.float32))
    v0 = program(x0, x1)
    return v0


def check():
    result = run()
    got = 0.0 if result is None else elements(result)[1]
    right = 2.0
    print(f"PyTorch {torch.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 0.0022072792053222656


def channels_last(tensor):
    """The same values, with axis 1 the innermost in memory."""
    return tensor.new_empty(tensor.movedim(1, -1).shape).movedim(-1, 1).copy_(tensor).detach()


def elements(tensor):
    return [float(x) for x in tensor.detach().cpu().clone().flatten().tolist()]


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
