"""ATen calls as our ops. Most are matched by the names in their schema; the rest have a rule.

A mapping need not reject what it does not cover, as each use is checked against the real call.
"""

from __future__ import annotations

import math
import re
from typing import Any, Callable, NamedTuple

import torch

from .builder import Builder, NoMappingError, Value, dtype_name


class Aten(NamedTuple):
    """One call, with its arguments by the names and in the order of its schema."""

    name: str
    arguments: dict[str, Any]
    shape: list[int]
    """Of its first result."""

    def get(self, key: str | int) -> Any:
        return self.arguments.get(key) if isinstance(key, str) else [*self.arguments.values()][key]


Rule = Callable[[Builder, Aten], Any]
_RULES: dict[str, Rule] = {}

_OTHER_NAMES = {
    "native_layer_norm": "layer_norm",
    "native_group_norm": "group_norm",
    **dict.fromkeys(("alias", "lift_fresh_copy"), "clone"),
    "mm": "matmul",
    "safe_softmax": "softmax",
    "log_sigmoid": "logsigmoid",
    "constant_pad_nd": "pad",
    "cross_entropy_loss": "cross_entropy",
    "nll_loss_nd": "nll_loss",
    "max_pool2d_with_indices": "max_pool2d",
    "max_pool3d_with_indices": "max_pool3d",
    "weight_norm_interface": "weight_norm",
    "inverse": "inv",
    "concat": "cat",
    "unsafe_split": "split",
    "and": "logical_and",
    "bitwise_and": "logical_and",
    "bitwise_not": "logical_not",
    "or": "logical_or",
    "bitwise_or": "logical_or",
}
_OTHER_ATTRIBUTES = {"pad": "padding", "shift": "shifts", "dim": "dims"}
_REDUCTIONS = ("none", "mean", "sum")


def translate(builder: Builder, call: Aten) -> Any:
    """The Value of the first result, or a list of Values. Raises anything if it cannot."""
    name = re.sub(r"^(linalg|special)_", "", call.name).strip("_")
    call = call._replace(name=_OTHER_NAMES.get(name, name))
    rule = _RULES.get(call.name, _by_schema)
    weight, own = call.arguments.get("weight"), builder.dtype
    if "_norm" not in call.name or not isinstance(weight, Value) or weight.tensor.dtype == own:
        return rule(builder, call)
    # Under autocast a norm has 16-bit activations, and computes in the type of its weights.
    builder.dtype = torch.promote_types(own, weight.tensor.dtype)
    result = rule(builder, call)
    return builder.cast(result if isinstance(result, Value) else result[0], own)


def _by_schema(b: Builder, call: Aten, **chosen: Any) -> Any:
    if call.name not in b.ops:
        raise NoMappingError(call.name)
    spec = b.ops[call.name]
    rest = dict(call.arguments)
    attributes = {}
    for name, kind in spec["attributes"].items():
        value = rest.pop(name if name in rest else _OTHER_ATTRIBUTES.get(name, name), None)
        attributes[name] = chosen[name] if name in chosen else _attribute(call, name, kind, value)
    if spec["variadic"]:
        return b.call_many(call.name, call.get("tensors"), attributes)
    names = [operand["name"] for operand in spec["operands"]]
    unnamed = iter([value for key, value in rest.items() if key not in names])
    operands = [rest[name] if name in rest else next(unnamed, None) for name in names]
    return b.call_many(call.name, operands, attributes)


def _attribute(call: Aten, name: str, kind: str, value: Any) -> Any:
    if name == "reduction" and isinstance(value, int):
        return _REDUCTIONS[value]
    if kind != "integers":
        is_list_of_one = isinstance(value, (list, tuple)) and len(value) == 1
        return value[0] if is_list_of_one else value
    if name == "dim" and value in (None, []):
        return list(range(call.get(0).rank)) if call.get("keepdim") else []
    if name == "stride" and not value:
        value = call.get("kernel_size")
    items = list(value) if isinstance(value, (list, tuple)) else [value]
    axes = re.search(r"(\d)d$", call.name)
    return items * int(axes[1]) if axes and len(items) == 1 else items


def _rule(*names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(names, rule))
        return rule

    return register


@_rule("view", "unsafe_view", "reshape", "view_as", "reshape_as", "squeeze")
def _reshape(b: Builder, call: Aten) -> Any:
    return b.call("reshape", call.get(0), shape=call.shape)


@_rule("expand", "expand_as", "broadcast_to")
def _expand(b: Builder, call: Aten) -> Any:
    return b.call("expand", call.get(0), size=call.shape)


@_rule("t", "numpy_T")
def _reverse_axes(b: Builder, call: Aten) -> Any:
    return b.call("permute", call.get(0), dims=list(reversed(range(call.get(0).rank))))


@_rule("slice", "slice_scatter")
def _slice(b: Builder, call: Aten) -> Any:
    size = call.get(0).shape[call.get("dim")]
    start, end, _ = slice(call.get("start"), call.get("end")).indices(size)
    return _by_schema(b, call, start=start, end=end)


@_rule("split_with_sizes", "chunk", "tensor_split")
def _split(b: Builder, call: Aten) -> Any:
    whole, dim = call.get(0), call.get("dim")
    parts = getattr(torch, call.name)(whole.tensor, call.get(1), dim)
    results, start = [], 0
    for part in parts:
        results.append(
            b.call("slice", whole, dim=dim, start=start, end=start + part.shape[dim], step=1)
        )
        start += part.shape[dim]
    return results


@_rule("to", "to_copy", "type_as")
def _to(b: Builder, call: Aten) -> Any:
    if not call.get(0).tensor.is_floating_point():
        raise NoMappingError("a cast of integers")
    return b.call("to", call.get(0), dtype=dtype_name(b.dtype))


@_rule("dropout", "feature_dropout", "alpha_dropout")
def _dropout(b: Builder, call: Aten) -> Any:
    if call.get("train") and call.get("p") > 0:
        raise NoMappingError("dropout in training")
    return call.get(0)


@_rule("add", "sub", "mul", "pow")
def _arithmetic(b: Builder, call: Aten) -> Any:
    left, right = call.get(0), call.get(1)
    if isinstance(right, Value):
        return _by_schema(b, call)
    if call.name == "pow":
        return b.call("pow_scalar", left, exponent=right)
    if call.name == "mul":
        return b.call("mul_scalar", left, other=right)
    sign = 1 if call.name == "add" else -1
    return b.call("add_scalar", left, other=sign * call.get("alpha") * right)


@_rule("rsub")
def _rsub(b: Builder, call: Aten) -> Any:
    return b.call("sub", call.get(1), call.get(0), alpha=call.get("alpha"))


@_rule("clamp", "clamp_min", "clamp_max", "clip")
def _clamp(b: Builder, call: Aten) -> Any:
    result, low, high = call.get(0), call.get("min"), call.get("max")
    if not isinstance(low, Value) and not isinstance(high, Value):
        low, high = -math.inf if low is None else low, math.inf if high is None else high
        return b.call("clamp", result, min=low, max=high)
    result = result if low is None else b.call("maximum", result, low)
    return result if high is None else b.call("minimum", result, high)


@_rule("max", "min")
def _extreme(b: Builder, call: Aten) -> Any:
    if "other" in call.arguments:
        return b.call(call.name + "imum", call.get(0), call.get(1))
    if "dim" in call.arguments:
        return _by_schema(b, call)
    return b.call("a" + call.name, call.get(0), dim=[], keepdim=False)


@_rule("var", "std")
def _spread(b: Builder, call: Aten) -> Any:
    correction = call.arguments.get("correction", call.get("unbiased"))
    return _by_schema(b, call, correction=1 if correction is None else correction)


@_rule("masked_fill")
def _masked_fill(b: Builder, call: Aten) -> Any:
    if isinstance(call.get("value"), Value):
        return b.call("where", call.get("mask"), call.get("value"), call.get(0))
    return _by_schema(b, call)


@_rule("pad")
def _pad(b: Builder, call: Aten) -> Any:
    pad, mode = call.get("pad"), call.get("mode") or "constant"
    if mode == "constant":
        return b.call("pad", call.get(0), pad=pad, value=call.get("value") or 0)
    kind = "reflection" if mode == "reflect" else "replication"
    op = "circular_pad" if mode == "circular" else f"{kind}_pad{len(pad) // 2}d"
    return b.call(op, call.get(0), pad=pad)


@_rule("convolution")
def _convolution(b: Builder, call: Aten) -> Any:
    kind = "conv_transpose" if call.get("transposed") else "conv"
    return _by_schema(b, call._replace(name=f"{kind}{call.get('weight').rank - 2}d"))


@_rule(
    *("batch_norm", "native_batch_norm", "native_batch_norm_legit"),
    *("native_batch_norm_legit_functional", "native_batch_norm_legit_no_training"),
)
def _batch_norm(b: Builder, call: Aten) -> Any:
    statistics = [
        None if call.get("training") else call.get(f"running_{s}") for s in ("mean", "var")
    ]
    affine = call.get("weight"), call.get("bias")
    return b.call("batch_norm", call.get(0), *statistics, *affine, eps=call.get("eps"))


@_rule("group_norm")
def _group_norm(b: Builder, call: Aten) -> Any:
    return _by_schema(b, call, num_groups=call.get("num_groups") or call.get("group"))


@_rule("rms_norm")
def _rms_norm(b: Builder, call: Aten) -> Any:
    eps = call.get("eps")
    return _by_schema(b, call, eps=torch.finfo(b.dtype).eps if eps is None else eps)


@_rule(
    *(f"upsample_nearest{n}d" for n in (1, 2, 3)),
    *(f"upsample_nearest_exact{n}d" for n in (1, 2, 3)),
    *("upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d", "upsample_bicubic2d"),
    *("upsample_bilinear2d_aa", "upsample_bicubic2d_aa"),
)
def _upsample(b: Builder, call: Aten) -> Any:
    modes = ("nearest-exact", "nearest", "linear", "bicubic")
    return b.call(
        "interpolate",
        call.get(0),
        size=call.shape[2:],
        mode=next(mode for mode in modes if mode.replace("-", "_") in call.name),
        align_corners=call.get("align_corners"),
        antialias=call.name.endswith("_aa"),
    )


@_rule("grid_sampler", "grid_sampler_2d", "grid_sampler_3d")
def _grid_sample(b: Builder, call: Aten) -> Any:
    mode = ("bilinear", "nearest", "bicubic")[call.get("interpolation_mode")]
    padding = ("zeros", "border", "reflection")[call.get("padding_mode")]
    return _by_schema(b, call._replace(name="grid_sample"), mode=mode, padding_mode=padding)


@_rule("scaled_dot_product_attention")
def _attention(b: Builder, call: Aten) -> Any:
    mask = call.get("attn_mask")
    masks = (None, mask) if mask is not None and mask.tensor.dtype == torch.bool else (mask, None)
    operands = call.get("query"), call.get("key"), call.get("value"), *masks
    return b.call(
        call.name, *operands, is_causal=call.get("is_causal"), scale=call.get("scale") or 0
    )


@_rule("embedding")
def _embedding(b: Builder, call: Aten) -> Any:
    rows = b.call("embedding", call.get("weight"), call.get("indices"))
    is_padding = call.get("indices").tensor == call.get("padding_idx")
    if not is_padding.any():
        return rows
    return b.call("where", Value(is_padding.unsqueeze(-1)), b.call("detach", rows), rows)


def _positions(call: Aten) -> Value:
    """Of the elements that advanced indexing picks, in the flattened tensor."""
    whole = call.get(0).tensor
    indices = [None if index is None else index.tensor for index in call.get("indices")]
    return Value(torch.ops.aten.index(torch.arange(whole.numel()).view(whole.shape), indices))


@_rule("index", "unsafe_index")
def _index(b: Builder, call: Aten) -> Any:
    flat = b.call("reshape", call.get(0), shape=[-1])
    picked = b.call("index_select", flat, Value(_positions(call).tensor.flatten()), dim=0)
    return b.call("reshape", picked, shape=call.shape)


@_rule("index_put")
def _index_put(b: Builder, call: Aten) -> Any:
    positions = _positions(call)
    values = b.call("expand", call.get("values"), size=positions.shape)
    flat = Value(positions.tensor.flatten()), b.call("reshape", values, shape=[-1])
    return b.call("put", call.get(0), *flat, accumulate=call.get("accumulate"))


@_rule("roll")
def _roll(b: Builder, call: Aten) -> Any:
    result = call.get(0)
    for shift, dim in zip(call.get("shifts"), call.get("dims")):
        result = b.call("roll", result, shift=shift, dim=dim)
    return result
