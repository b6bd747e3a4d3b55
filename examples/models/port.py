"""Dumps a PyTorch network, and two ports of it to NumPy.

python port.py
gradfuzz compare original.npz transposed.npz --transposed '*.weight*'    # names fc2.weight
gradfuzz compare original.npz float16.npz --transposed '*.weight*'       # calls it rounding

A port stores each weight as [in, out], where PyTorch has [out, in]. The first one's converter
transposes a weight only if its shape does not fit, and so misses the square one.
"""

from __future__ import annotations

import numpy as np
import torch

WIDTHS = {"fc1": (48, 128), "fc2": (128, 128), "fc3": (128, 10)}


def dump_original(x: np.ndarray, cotangent: np.ndarray) -> dict[str, np.ndarray]:
    """In the order of computing: the forward pass, and then the backward pass."""
    tensors = {}
    h = torch.tensor(x)
    for name, widths in WIDTHS.items():
        weight = tensors[f"{name}.weight"] = torch.nn.Linear(*widths).weight
        h = tensors[name] = torch.relu(torch.nn.functional.linear(h, weight))
        h.retain_grad()
    h.backward(torch.tensor(cotangent))
    gradients = {f"{name}.grad": tensors[name].grad for name in reversed(tensors)}
    return {name: tensor.detach().numpy() for name, tensor in {**tensors, **gradients}.items()}


def dump_port(
    x: np.ndarray, cotangent: np.ndarray, weights: dict[str, np.ndarray], dtype: type
) -> dict[str, np.ndarray]:
    tensors, operands = {}, {}
    h = x.astype(dtype)
    for name, weight in weights.items():
        operands[name] = h
        tensors[f"{name}.weight"] = weight.astype(dtype)
        h = tensors[name] = np.maximum(h @ tensors[f"{name}.weight"], 0)
    gradient = cotangent.astype(dtype)
    for name in reversed(weights):
        tensors[f"{name}.grad"] = gradient
        gradient = gradient * (tensors[name] > 0)
        tensors[f"{name}.weight.grad"] = operands[name].T @ gradient
        gradient = gradient @ tensors[f"{name}.weight"].T
    return tensors


if __name__ == "__main__":
    torch.manual_seed(0)
    x, cotangent = torch.randn(64, 48).numpy(), torch.randn(64, 10).numpy()
    original = dump_original(x, cotangent)
    np.savez("original.npz", **original)

    weights = {name: original[f"{name}.weight"] for name in WIDTHS}
    careless = {name: w if w.shape == WIDTHS[name] else w.T for name, w in weights.items()}
    np.savez("transposed.npz", **dump_port(x, cotangent, careless, np.float32))
    careful = {name: w.T for name, w in weights.items()}
    np.savez("float16.npz", **dump_port(x, cotangent, careful, np.float16))
