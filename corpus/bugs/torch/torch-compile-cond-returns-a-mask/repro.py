"""exception: BackendCompilerFailed: backend='inductor'  AssertionError: outs_to_grad length
(1) != tangents length (2)

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch


def program(x0, x1, x2, x3):
    def body(i0, v1):
        return [x3, x0]
    (v0,) = while_loop(1, body, x2, [x1])
    return v0


def run():
    x0 = torch.tensor(1.0, dtype=torch.float64, requires_grad=True)
    x1 = torch.tensor(1.0, dtype=torch.float64)
    x2 = torch.tensor(True, dtype=torch.bool)
    x3 = torch.tensor(True, dtype=torch.bool)
    v0 = compiled(program, x0, x1, x2, x3)(x0, x1, x2, x3)


def check():
    run()
    print(f"PyTorch {torch.__version__}", "raises nothing.")
    return True


def compiled(function, *examples, **options):
    """The function as one graph. It raises rather than run eagerly."""

    def traced(*arguments):
        return function(*arguments), torch.compiler.is_compiling()

    torch.compiler.reset()
    optimized = torch.compile(traced, fullgraph=True, dynamic=False, **options)

    def call(*arguments):
        results, was_compiled = optimized(*arguments)
        if not was_compiled:
            raise NotImplementedError("torch.compile ran the program eagerly")
        return results

    return call


def owned(tensors):
    """torch.cond takes only results that alias nothing, with the same strides on both sides."""
    return tuple(tensor.clone(memory_format=torch.contiguous_format) for tensor in tensors)


def branch(condition, then, otherwise):
    return list(torch.cond(condition, lambda: owned(then()), lambda: owned(otherwise()), ()))


def while_loop(limit, body, go_on, carried):
    """A torch.cond for each trip that the loop may make."""
    state = [go_on, *carried]
    for counter in torch.arange(limit, device=go_on.device):
        state = trip(body, counter.clone(), state)
    return state[1:]


def trip(body, counter, state):
    return branch(state[0], lambda: body(counter, *state[1:]), lambda: state)


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
