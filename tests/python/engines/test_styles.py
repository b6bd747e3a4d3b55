"""Each way of compiling does to the compiler what it says, and keeps the program's meaning."""

from __future__ import annotations

import pytest
import torch
from torch._dynamo.backends.debugging import aot_eager

from gradfuzz import engines
from gradfuzz.engines.torch import rolled_calls, style_calls
from gradfuzz.engines.torch.compiled_calls import compiled


class Spy:
    """A back end that notes the graphs, and the lengths that each is called with."""

    def __init__(self):
        self.graphs, self.lengths = [], []

    def __call__(self, graph, examples):
        self.graphs.append(graph.print_readable(print_output=False))
        function = aot_eager(graph, examples)

        def call(*arguments):
            self.lengths += [len(x) for x in arguments if torch.is_tensor(x) and x.dim()][:1]
            return function(*arguments)

        return call


def program(x, w):
    return (x * w).sin()


def assert_means_the_same(call, plain=program):
    def answers(function):
        x = torch.tensor([0.5, -1.5, 2.0], dtype=torch.float64, requires_grad=True)
        y = function(x, torch.tensor([3.0, 0.25, -1.0], dtype=torch.float64))
        return y, torch.autograd.grad(y, x, torch.tensor([1.0, 2.0, -4.0], dtype=torch.float64))

    torch.testing.assert_close(answers(call), answers(plain))


def test_dynamic_shapes_compile_once_at_another_size():
    spy = Spy()
    call = compiled(program, backend=spy, dynamic=True)
    assert_means_the_same(style_calls.after_another_size(call, program))
    assert (len(spy.graphs), spy.lengths) == (1, [10, 3])


def test_a_program_that_takes_no_other_size_is_called_only_at_its_own():
    def rigid(x, w):
        return program(x, w).reshape(3)

    spy = Spy()
    call = compiled(rigid, backend=spy, dynamic=True)
    assert_means_the_same(style_calls.after_another_size(call, rigid))
    assert spy.lengths == [3]


def test_three_calls_share_one_compilation():
    spy = Spy()
    assert_means_the_same(style_calls.called_twice(compiled(program, backend=spy)))
    assert (len(spy.graphs), spy.lengths) == (1, [3, 3, 3])


def test_a_later_call_that_spoils_what_an_earlier_one_saved_shows():
    saved = torch.zeros(3, dtype=torch.float64)

    def one_buffer(x, w):
        saved.data.copy_(w)
        return (x * saved).sin()

    assert_means_the_same(one_buffer)
    with pytest.raises(AssertionError):
        assert_means_the_same(style_calls.called_twice(one_buffer))


def test_a_graph_break_makes_two_graphs():
    def broken(x, w):
        y = x * w
        torch._dynamo.graph_break()
        return y.sin()

    spy = Spy()
    assert_means_the_same(style_calls.compiled_in_pieces(broken, backend=spy))
    assert len(spy.graphs) == 2


@pytest.mark.parametrize(
    ("style", "graphs", "words"),
    [
        (style_calls.compiled_custom_function, 1, "autograd_function_apply"),
        (style_calls.compiled_func_grad, 2, "_grad_increment_nesting"),
        (style_calls.compiled_autograd, 1, "SinBackward"),
    ],
)
def test_the_compiler_sees_the_gradient(style, graphs, words):
    spy = Spy()
    assert_means_the_same(style(program, backend=spy))
    assert len(spy.graphs) == graphs
    assert words in spy.graphs[-1]


def test_loops_stay_rolled():
    def looped(x, w):
        (y,) = rolled_calls.for_loop(2, lambda _, y: [program(y, w)], [x])
        return rolled_calls.while_loop(
            1, lambda _, y: [y.sum() > 9, program(y, w)], w.sum() > 0, [y]
        )[0]

    spy = Spy()
    thrice = lambda x, w: program(program(program(x, w), w), w)  # noqa: E731
    assert_means_the_same(compiled(looped, backend=spy), thrice)
    assert "higher_order.scan" in spy.graphs[0]
    assert "higher_order.while_loop" in spy.graphs[0]


def test_an_error_in_shape_inference_has_its_cause_on_the_first_line():
    with pytest.raises(RuntimeError, match="fake tensor") as raised:
        torch.compile(torch.mm, backend="eager", fullgraph=True)(torch.ones(1, 2), torch.ones(3, 1))
    message = engines.start("torch-aot", "cpu").classify(raised.value).message
    assert message.startswith("RuntimeError: a and b must have same reduction dim")
