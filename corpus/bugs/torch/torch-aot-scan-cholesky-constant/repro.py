"""exception with cholesky, mul, sum: BackendCompilerFailed:
backend='aot_eager_decomp_partition'  AssertionError: Unexpected fake buffer
_tensor_constant0 Enable TORCH_FAKE_TENSOR_DEBUG=1 to get creation stack traces on fake
tensors.

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch


def program(x0, x1, x2):
    def body(i0, v1):
        v2 = torch.linalg.cholesky(x1)
        v3 = torch.mul(v2, x2)
        v4 = torch.sum(v3)
        return [v4]
    (v0,) = for_loop(1, body, [x0])
    return v0


def run():
    x0 = torch.tensor(1.0, dtype=torch.float64)
    x1 = torch.tensor([[1.0]], dtype=torch.float64)
    x2 = torch.tensor(1.0, dtype=torch.float64, requires_grad=True)
    v0 = compiled(program, backend='aot_eager_decomp_partition')(x0, x1, x2)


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


def for_loop(trips, body, carried):
    def step(state, counter):
        return list(owned(body(counter, *state))), []

    # A scan needs a step and a state.
    if trips == 0 or not carried:
        return carried
    counters = torch.arange(trips, device=carried[0].device)
    return list(torch._higher_order_ops.scan(step, list(owned(carried)), counters)[0])


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
