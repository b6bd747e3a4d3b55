"""wrong-value with prod: v0 is 0.9697265625, and should be 1.19514534557465

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import torch


def program(x0):
    v0 = torch.prod(x0)
    return v0


def run():
    x0 = torch.tensor(uniform([3264], 427345, 0.99609375, 1.00390625).astype(np.float32),
        dtype=torch.float16)
    v0 = program(x0)
    return v0


def check():
    result = run()
    got = 0.0 if result is None else elements(result)[0]
    right = 1.1951453455746457
    print(f"PyTorch {torch.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 0.0023506075797169964


def elements(tensor):
    return [float(x) for x in tensor.detach().cpu().clone().flatten().tolist()]


def uniform(shape, seed, low, high, gap=0.0):
    samples = np.random.RandomState(seed).random_sample(shape)
    return low + (high - low) * samples + np.copysign(gap, samples - 0.5)


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
