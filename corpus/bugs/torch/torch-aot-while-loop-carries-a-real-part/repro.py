"""exception with add, real: BackendCompilerFailed: backend='aot_eager_decomp_partition'
UncapturedHigherOrderOpError: Expected carried_inputs and body_output to have same metadata
but found:

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch


def program(x0, x1, x2, x3, x4, x5):
    def body(i0, v2, v3):
        v4 = torch.add(v2, x4)
        v5 = torch.real(v4)
        return [x2, v5, x5]
    v0, v1 = while_loop(1, body, x1, [x0, x3])
    return v1


def run():
    x0 = torch.tensor([1.0], dtype=torch.float64, requires_grad=True)
    x1 = torch.tensor(True, dtype=torch.bool)
    x2 = torch.tensor(True, dtype=torch.bool)
    x3 = torch.tensor(1.0, dtype=torch.float64)
    x4 = torch.tensor(1.0+1.0j, dtype=torch.complex128)
    x5 = torch.tensor(1.0, dtype=torch.float64)
    v1 = compiled(program, backend='aot_eager_decomp_partition')(x0, x1, x2, x3, x4, x5)


def check():
    run()
    print(f"PyTorch {torch.__version__}", "raises nothing.")
    return True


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
