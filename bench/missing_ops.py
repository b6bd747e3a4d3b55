#!/usr/bin/env python3
"""Lists the differentiable operators of PyTorch's OpInfo database that the op table lacks.

Run it with an interpreter that has PyTorch. The variants of an operator count as one.
"""

from __future__ import annotations

import argparse
import json
import re
import shlex
import subprocess
import sys

from command import BIN

# PyTorch's names for what one of our ops, at some attributes, is.
OTHER_NAMES = {
    "add": "__radd__",
    "batch_norm": "native_batch_norm _native_batch_norm_legit _batch_norm_with_update",
    "cholesky": "cholesky_ex",
    "div": "__rdiv__ true_divide",
    "expand": "broadcast_to expand_as",
    "flatten": "ravel",
    "flip": "fliplr flipud",
    "gather": "take_along_dim",
    "grid_sample": "grid_sampler_2d grid_sampler_3d",
    "group_norm": "native_group_norm",
    "index": "__getitem__",
    "interpolate": "upsample_bilinear upsample_nearest _upsample_bilinear2d_aa",
    "inv": "inv_ex",
    "layer_norm": "native_layer_norm",
    "lu_factor": "lu_factor_ex",
    "matmul": "__rmatmul__ mm",
    "mul": "__rmul__",
    "pad": "constant_pad_nd",
    "pinv": "pinverse",
    "polar_decomposition": "linalg.polar",
    "pow": "__rpow__",
    "remainder": "__rmod__",
    "repeat": "tile",
    "reshape": "reshape_as view view_as",
    "scaled_dot_product_attention": "torch.ops.aten._scaled_dot_product_flash_attention_for_cpu",
    "solve": "solve_ex",
    "sort": "msort",
    "split": "chunk",
    "sub": "__rsub__ rsub",
    "to": "bfloat16 cdouble cfloat double float half",
    "transpose": "H T mH mT t",
    "trapezoid": "trapz",
}


def bare(name: str) -> str:
    """As the op table spells it. `linalg.polar` is another function than `polar`."""
    if name in " ".join(OTHER_NAMES.values()).split():
        return name
    name = re.sub(r"^(nn\.functional|linalg|special|fft|torch\.ops\.aten)\.", "", name)
    return name.removesuffix(".default").strip("_").replace(".", "_")


def operators() -> dict[str, set[str]]:
    """Each differentiable operator, with all the names that it goes by."""
    try:
        from torch.testing._internal.common_methods_invocations import op_db
    except ModuleNotFoundError as error:
        package = str(error.name).partition(".")[0]
        raise SystemExit(
            f"PyTorch's OpInfo database needs the package {package}. Run "
            f"`{shlex.quote(sys.executable)} -m pip install {package}`"
        ) from None
    found: dict[str, set[str]] = {}
    for op in op_db:
        if op.supports_autograd:
            found.setdefault(op.name, set()).update(bare(each.name) for each in [op, *op.aliases])
    return found


def our_names() -> set[str]:
    try:
        table = subprocess.check_output([str(BIN / "gradfuzz"), "ops", "--json"])
    except FileNotFoundError:
        raise SystemExit(f"{BIN / 'gradfuzz'} is not there. Build it, or set GRADFUZZ") from None
    ops = {op["name"] for op in json.loads(table)["ops"]}
    return ops | {name for op in ops for name in OTHER_NAMES.get(op, "").split()}


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    ours, theirs = our_names(), operators()
    missing = sorted(name for name, names in theirs.items() if not names & ours)
    print("\n".join(missing))
    print(
        f"\n{len(theirs)} differentiable operators: "
        f"{len(theirs) - len(missing)} in the op table, {len(missing)} missing"
    )


if __name__ == "__main__":
    main()
