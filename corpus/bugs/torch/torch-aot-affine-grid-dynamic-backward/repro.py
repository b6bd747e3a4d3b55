"""exception with affine_grid: RuntimeError: /home/conda/feedstock_root/build_artifacts/libtorc
h_1791585345187/work/build/aten/src/ATen/RegisterCompositeImplicitAutograd_0.cpp:2113:
SymIntArrayRef expected to contain only concrete

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch
import torch.nn.functional as F


def program(x0):
    v0 = F.affine_grid(x0, [1, 1, 1, 2], align_corners=False)
    return v0


def run():
    x0 = torch.full([1, 2, 3], 1.0, dtype=torch.float64, requires_grad=True)
    u0 = torch.tensor([[[[1.0, 1.0], [1.0, 1.0]]]], dtype=torch.float64)
    v0 = after_another_size(compiled_autograd(program, backend='aot_eager_decomp_partition', dynamic=True), program)(x0)
    (g0,) = grad([v0], [x0], cotangents=[u0])


def check():
    run()
    print(f"PyTorch {torch.__version__}", "raises nothing.")
    return True


def grad(outputs, inputs, cotangents, keep_graph=False, create_graph=False):
    """torch.autograd.grad, with None where nothing is connected."""
    pairs = [(y, u) for y, u in zip(outputs, cotangents) if y is not None and y.requires_grad]
    xs = [x for x in inputs if x.requires_grad]
    if not pairs or not xs:
        return [None] * len(inputs)
    ys, us = zip(*pairs)
    found = iter(torch.autograd.grad(ys, xs, us, keep_graph, create_graph, allow_unused=True))
    return [next(found) if x.requires_grad else None for x in inputs]


def listed(results):
    return [] if results is None else list(results) if isinstance(results, tuple) else [results]


def unlisted(results):
    return results[0] if len(results) == 1 else tuple(results)


def with_backward(program, gradients):
    """As an autograd.Function that saves the inputs, and takes its gradients from `gradients`."""

    class Custom(torch.autograd.Function):  # type: ignore[misc]
        @staticmethod
        def forward(context, *inputs):
            context.save_for_backward(*inputs)
            return tuple(y.clone() for y in listed(program(*inputs)))

        @staticmethod
        def backward(context, *cotangents):
            inputs = [x.detach() for x in context.saved_tensors]
            wanted = [place for place, needs in enumerate(context.needs_input_grad) if needs]
            found = dict(zip(wanted, gradients(inputs, wanted, [u.detach() for u in cotangents])))
            return tuple(found.get(place) for place in range(len(inputs)))

    return lambda *inputs: unlisted(Custom.apply(*inputs))


def compiled_autograd(program, **options):
    """The program runs eagerly, and the backward pass that autograd records for it is compiled."""
    torch.compiler.reset()
    dynamic = options.pop("dynamic", False)

    def gradients(inputs, wanted, cotangents):
        leaves = [inputs[place].requires_grad_() for place in wanted]
        with torch.enable_grad():
            outputs = listed(program(*inputs))
        compiler = torch.compile(fullgraph=True, **options)
        with torch._dynamo.compiled_autograd._enable(compiler, dynamic=dynamic):
            return grad(outputs, leaves, cotangents)

    return with_backward(program, gradients)


def lengthened(x, length):
    """With 7 more elements on each axis of that length, and the axes in the same order."""
    longer = x.detach()
    for axis in range(x.dim()):
        if x.shape[axis] == length:
            longer = longer.index_select(axis, torch.arange(length + 7, device=x.device) % length)
    other = torch.empty_permuted(longer.shape, x.dim_order(), dtype=x.dtype, device=x.device)
    return other.copy_(longer).requires_grad_(x.requires_grad)


def after_another_size(call, program):
    """The first call is with longer inputs, if the program takes any, so that it is compiled at
    another size than it runs at."""
    is_first = [True]

    def second(*inputs):
        lengths = {length for x in inputs for length in x.shape if length > 1 and is_first}
        is_first.clear()
        for length in sorted(lengths, reverse=True):
            others = [lengthened(x, length) for x in inputs]
            try:
                program(*others)
            except Exception:
                continue
            call(*others)
            break
        return call(*inputs)

    return second


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
