import numpy as np
import torch

from ...adapter import Function, Tensor, Tensors


def configure(device: str) -> None:
    torch.set_num_threads(1)


def tensor(data: object, dtype: str = "float64") -> Tensor:
    return torch.tensor(np.array(data, np.float64)).to(getattr(torch, dtype))


def to_numpy(x: Tensor) -> Tensor:
    return x.detach().double().numpy()


def vjp(function: Function, primals: Tensors, cotangents: Tensors) -> Tensors:
    return list(torch.func.vjp(function, *primals)[1](cotangents))
