"""The calls of `torch-func` that are not ops."""

from __future__ import annotations

import torch

from ...adapter import Function, Tensors
from .calls import autocast, batched, elements, per_sample, seed, use_threads, vmap


def vjp(function: Function, primals: Tensors, cotangents: Tensors) -> Tensors:
    _, pull_back = torch.func.vjp(function, *primals)
    return list(pull_back(cotangents))


def jvp(function: Function, primals: Tensors, tangents: Tensors) -> Tensors:
    return list(torch.func.jvp(function, tuple(primals), tuple(tangents))[1])
