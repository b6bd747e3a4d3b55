"""Turns TF32 off in PyTorch for a while, and gives the user's settings back."""

from __future__ import annotations

import contextlib
from typing import Iterator

import torch

from ..engines.torch.calls import turn_off_tf32

_PARENTS = (("generic", "all"), ("cuda", "all"), ("mkldnn", "all"))
_OPS = [(backend, op) for backend in ("cuda", "mkldnn") for op in ("matmul", "conv", "rnn")]


def _take_precisions() -> dict[tuple[str, str], str]:
    """Each fp32_precision as it was set. One that is "none" reads as its parent, so all are reset.

    They are left such that the old matmul precision can be read, and the old flag of cuDNN if true.
    """
    if not hasattr(torch.backends, "fp32_precision"):
        return {}
    get, put = torch._C._get_fp32_precision_getter, torch._C._set_fp32_precision_setter
    effective = {key: get(*key) for key in (*_PARENTS, *_OPS)}
    own = {}
    for key, value in effective.items():
        own[key] = value if get(*key) == value else "none"
        put(*key, "none")
    put("cuda", "conv", "tf32")
    put("cuda", "rnn", "tf32")
    return own


def _cudnn_flag() -> bool:
    try:
        return bool(torch.backends.cudnn.allow_tf32)
    except RuntimeError:
        # It disagrees with the precisions, which are "tf32".
        return False


@contextlib.contextmanager
def full_precision() -> Iterator[None]:
    precisions = _take_precisions()
    matmul, cudnn = torch.get_float32_matmul_precision(), _cudnn_flag()
    onednn = getattr(torch.backends.mkldnn, "allow_tf32", None)
    try:
        turn_off_tf32()
        yield
    finally:
        # The old flags come first, as setting one overwrites some precisions.
        torch.set_float32_matmul_precision(matmul)
        torch._C._set_cudnn_allow_tf32(cudnn)
        if onednn:
            torch._C._set_onednn_allow_tf32(True)
        for key, value in precisions.items():
            torch._C._set_fp32_precision_setter(*key, value)
