"""The device `single`: a vendor's renamed privateuse1 that, as MPS does, refuses float64.

Each of its tensors wraps one on the CPU, whose kernels it uses. It needs PyTorch 2.9.
"""

import torch
from torch.utils import backend_registration
from torch.utils._pytree import tree_leaves, tree_map

backend_registration._setup_privateuseone_for_python_backend(rename="single")
DEVICE = torch.device("single:0")
aten = torch.ops.aten


class Single(torch.Tensor):
    @staticmethod
    def __new__(cls, host):
        if host.dtype == torch.float64:
            raise NotImplementedError("the device single has no float64")
        layout = {"strides": host.stride(), "storage_offset": host.storage_offset()}
        tensor = cls._make_wrapper_subclass(
            cls, host.shape, dtype=host.dtype, device=DEVICE, **layout
        )
        tensor.host = host
        return tensor

    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        given = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        if any(x.dtype == torch.float64 and x.dim() > 0 for x in given):
            raise NotImplementedError("the device single has no float64")
        results = op(*tree_map(on_host, args), **tree_map(on_host, kwargs))
        if kwargs.get("device", DEVICE).type == "cpu":
            return results
        # An op that writes to an operand returns that very tensor.
        same = {id(on_host(x)): x for x in given} if op._schema.is_mutable else {}

        def on_device(y):
            if not isinstance(y, torch.Tensor):
                return y
            return same[id(y)] if id(y) in same else Single(y)

        return tree_map(on_device, results)


def on_host(x):
    if isinstance(x, torch.device):
        return torch.device("cpu")
    return x.host if isinstance(x, Single) else x


def factory(op):
    def make(*args, **kwargs):
        return Single(op(*args, **{**kwargs, "device": "cpu"}))

    return make


library = torch.library.Library("aten", "IMPL")
for op in (
    *(aten.empty.memory_format, aten.empty_strided.default),
    *(aten.arange.default, aten.arange.start, aten.arange.start_step),
    *(aten.eye.default, aten.eye.m, aten.linspace.default),
):
    library.impl(op, factory(op), "PrivateUse1")
# A CPU tensor of zeros with no storage would reach the kernels unchecked.
library.impl("_efficientzerotensor", factory(aten.zeros.default), "PrivateUse1")
