"""wrong-value with cross_entropy: v0 is inf, and should be 4.15888308335967

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import torch
import torch.nn.functional as F


def program(x0, x1):
    v0 = F.cross_entropy(x0, x1, weight=None, ignore_index=-100, label_smoothing=1.0)
    return v0


def run():
    x0 = torch.tensor(np.full([247, 64], 1.0).astype(np.float32), dtype=torch.float16)
    x1 = torch.tensor(np.floor((64.0 * np.random.RandomState(291212).random_sample([247]))),
        dtype=torch.int64)
    v0 = program(x0, x1)
    return v0


def check():
    result = run()
    got = 0.0 if result is None else elements(result)[0]
    right = 4.15888308335967
    print(f"PyTorch {torch.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 0.024595880520649697


def elements(tensor):
    return [float(x) for x in tensor.detach().cpu().clone().flatten().tolist()]


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
