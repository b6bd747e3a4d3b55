"""exception with sum: BackendCompilerFailed: backend='aot_eager_decomp_partition'
UncapturedHigherOrderOpError: Expected carried_inputs and body_output to have same metadata
but found:

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch


def program(x0, x1, x2, x3):
    def body(i0, v1):
        v2 = torch.sum(x2)
        return [x3, v2]
    (v0,) = while_loop(1, body, x1, [x0])
    return v0


def run():
    x0 = torch.tensor(1.0, dtype=torch.float64)
    x1 = torch.tensor(True, dtype=torch.bool)
    x2 = transposed(torch.tensor([[1.0, 1.0], [1.0, 1.0]],
        dtype=torch.float64)).requires_grad_()
    x3 = torch.tensor(True, dtype=torch.bool)
    v0 = compiled(program, backend='aot_eager_decomp_partition')(x0, x1, x2, x3)


def check():
    run()
    print(f"PyTorch {torch.__version__}", "raises nothing.")
    return True


def transposed(tensor):
    """The same values in column-major order."""
    axes = list(reversed(range(tensor.dim())))
    return tensor.permute(axes).contiguous().permute(axes).detach()


def compiled(function, **options):
    """The function as one graph. It raises rather than run eagerly."""

    def traced(*arguments):
        return function(*arguments), torch.compiler.is_compiling()

    # A full reset would also drop what shape inference has cached.
    torch._dynamo.reset_code_caches()
    optimized = torch.compile(traced, **{"fullgraph": True, "dynamic": False, **options})

    def call(*arguments):
        results, was_compiled = optimized(*arguments)
        if not was_compiled:
            raise NotImplementedError("torch.compile ran the program eagerly")
        return results

    return call


def owned(tensors):
    """torch.cond takes only results that alias nothing, with the same strides on both sides."""
    return tuple(tensor.clone(memory_format=torch.contiguous_format) for tensor in tensors)


def while_loop(limit, body, go_on, carried):
    state = torch.while_loop(
        lambda counter, going, *state: (counter < limit) & going,
        lambda counter, going, *state: (counter + 1, *owned(body(counter, *state))),
        (go_on.new_zeros([], dtype=torch.int64), *owned([go_on, *carried])),
    )
    return list(state[2:])


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
