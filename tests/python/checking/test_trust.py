"""A pass of `gradfuzz.check` means that something was checked, and a failure is the function's."""

import dataclasses

import pytest
import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint

from custom_ops import custom, failure, scaled
from gradfuzz import InconclusiveWarning, check
from gradfuzz.checking import session

TYPES = [torch.float64, torch.float32, torch.float16, torch.bfloat16]
NARROWEST = [torch.float16, torch.bfloat16]


def one_element(g):
    wrong = g.clone()
    wrong.view(-1)[g.abs().argmax()] *= -1
    return wrong


FAULTS = {"zero": torch.zeros_like, "doubled": lambda g: 2 * g, "one element": one_element}


@pytest.fixture(params=["sent", "kept"])
def _vectors(request, monkeypatch):
    """Large vectors stay in Python, and small ones can be made to."""
    if request.param == "kept":
        monkeypatch.setattr(session, "MOST_SENT", 0)


@pytest.mark.usefixtures("_vectors")
@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("inside", [torch.float32, torch.bfloat16])
def test_a_kernel_that_computes_in_another_type(dtype, inside):
    def cube(fault):
        return custom(
            lambda x: (x.to(inside) ** 3).to(x.dtype),
            lambda x, u: fault(3 * x.to(inside) ** 2 * u.to(inside)).to(x.dtype),
        )

    x = torch.randn(2, 16).to(dtype)
    assert check(cube(torch.clone), x, order=1)
    for fault in FAULTS.values():
        assert failure(cube(fault), x, order=1).result.mismatch.order == 1


@pytest.mark.parametrize("dtype", NARROWEST)
def test_a_kernel_that_has_only_a_16_bit_type(dtype):
    def silu(fault):
        def forward(x):
            assert x.dtype == dtype
            return F.silu(x)

        return custom(forward, lambda x, u: fault(torch.ops.aten.silu_backward(u, x)))

    x = torch.randn(4, 32).to(dtype)
    assert check(silu(torch.clone), x, order=1).resolution > 0.1
    failure(silu(torch.zeros_like), x, order=1)
    failure(silu(lambda g: 2 * g), x, order=1)
    overflowing = silu(lambda g: g.index_fill(1, torch.tensor([5]), torch.inf))
    assert failure(overflowing, x, order=1).result.mismatch.actual == torch.inf


@pytest.mark.parametrize("dtype", TYPES[1:])
def test_the_resolution_holds_for_an_error_in_the_users_type_alone(dtype):
    def sine(fault):
        return custom(torch.sin, lambda x, u: (fault if x.dtype == dtype else abs)(1) * x.cos() * u)

    x = torch.randn(4, 32).to(dtype)
    resolution = check(sine(abs), x, order=1).resolution
    for factor in (1 + resolution, 0, 30, torch.inf):
        assert "is off only in" in str(failure(sine(lambda _, c=factor: c), x, order=1))


def test_a_loss_whose_gradient_is_zero_in_16_bits_alone_fails():
    def loss(x):
        return (scaled(x, 0) if x.dtype == torch.bfloat16 else x).square().sum()

    failure(loss, torch.randn(8, 64).bfloat16(), order=1)


@pytest.mark.parametrize("accumulator", [None, torch.bfloat16, torch.float32])
@pytest.mark.parametrize("reference", [None, torch.mul])
def test_a_long_sum_in_16_bits_fails(accumulator, reference):
    def backward(x, w, u):
        wide = torch.promote_types(x.dtype, torch.float32)
        total = torch.zeros_like(w, dtype=accumulator or w.dtype)
        for rows in (x.to(wide) * u).view(-1, 4, len(w)).sum(1):
            total += rows
        return u * w, total.to(w.dtype)

    inputs = torch.randn(16384, 32).bfloat16(), torch.randn(32).bfloat16()
    options = {"order": 1, "reference": reference, "allow": "contract"}
    if accumulator == torch.float32:
        assert check(custom(torch.mul, backward), *inputs, **options)
    else:
        assert "input 1" in str(failure(custom(torch.mul, backward), *inputs, **options))


@pytest.mark.parametrize("slip", [lambda u: u + 0.01, lambda u: u.clamp(-1.5, 1.5)])
def test_a_backward_pass_that_is_not_linear_is_not_taken_for_a_coarse_one(slip):
    failure(custom(torch.sin, lambda x, u: x.cos() * slip(u)), torch.randn(64), allow="contract")


def test_inputs_are_leaves_with_their_own_type_and_strides():
    seen = []

    def function(x):
        seen.append((x.is_leaf, x.dtype, x.stride(), x.storage_offset()))
        return x.sin()

    assert check(function, torch.randn(4, 6).half()[:, 1::2].T, order=1, widen=False)
    assert set(seen) == {(True, torch.float16, (2, 6), 1)}


class Layer(torch.nn.Module):
    def __init__(self, factor):
        super().__init__()
        self.factor = factor
        self.linear, self.norm = torch.nn.Linear(3, 2), torch.nn.BatchNorm1d(2)
        self.spare = torch.nn.Parameter(torch.ones(1))

    def forward(self, x):
        return self.norm(F.linear(x, scaled(self.linear.weight, self.factor))) + self.linear.bias


def test_a_module_is_checked_with_its_real_parameters_and_left_as_it_was():
    right, wrong, x = Layer(1), Layer(2), torch.randn(5, 3, requires_grad=True)
    right.linear.bias.grad = gradient = torch.ones(2)
    before = {name: tensor.clone() for name, tensor in right.state_dict().items()}
    result = check(right, x, order=1)
    assert (result.dtype, result.compared) == ("f64", 15 + 8 + 4)
    assert "parameter spare has no effect" in result.message
    torch.testing.assert_close(right.state_dict(), before, rtol=0, atol=0)
    assert (right.linear.bias.grad is gradient, right.linear.weight.grad) == (True, None)

    assert "d(parameter linear.weight at" in str(failure(wrong, x))
    assert "d(input 0.linear.weight at" in str(failure(lambda layer, x: layer(x), wrong, x))
    assert "d(input 1 at" in str(failure(lambda x, *_: wrong(x), x, wrong.linear.weight))
    assert check(wrong, x, wrt=0)
    assert check(right, x, reference=Layer(1))
    assert "parameter linear.weight" in str(failure(wrong, x, reference=Layer(1)))


@pytest.mark.parametrize("reference", [None, lambda x, _: x.sin()])
def test_an_input_with_no_effect_is_not_checked(reference):
    x, unused = torch.randn(3), torch.randn(5)
    with pytest.warns(InconclusiveWarning, match="input 1 has no effect"):
        assert not check(lambda x, _: x.sin(), x, unused, reference=reference)
    options = {"reference": reference, "allow": "unused-input", "order": 1}
    assert check(lambda x, _: x.sin(), x, unused, **options).compared == 3
    with pytest.warns(InconclusiveWarning, match="no derivative was compared"):
        check(lambda x: 0 * x, x, allow="unused-input")


@pytest.mark.parametrize("seed", range(8))
def test_a_random_function_is_reseeded_and_does_not_drop_everything(seed):
    x, state = torch.randn(1, 1, 2, 2), torch.get_rng_state()
    assert check(F.dropout2d, x, seed=seed)
    assert torch.equal(state, torch.get_rng_state())
    failure(lambda x: F.dropout2d(scaled(x, 2)), x, seed=seed)


def test_a_mask_that_is_drawn_again_fails_and_a_generator_of_its_own_is_doubted():
    x = torch.randn(32)
    failure(custom(F.dropout, lambda x, u: F.dropout(u)), x, order=1)
    own = torch.Generator()
    with pytest.warns(InconclusiveWarning, match="other values each time"):
        check(lambda x: x * torch.rand(32, generator=own), x)


def test_our_way_of_calling_is_not_what_fails():
    x, weight = torch.randn(4, 3, requires_grad=True), torch.randn(3, requires_grad=True)
    assert check(
        lambda x: checkpoint(lambda x: (x * weight).sin(), x, use_reentrant=True), x, order=1
    )
    assert weight.grad is None
    derived = weight.exp()
    assert check(lambda x: x * derived, x)
    derived.sum().backward()

    def force(x, weight):
        return torch.autograd.grad((x * weight).sin().sum(), x, create_graph=True)

    assert check(force, x, weight)

    def accumulating(x, u):
        x.grad = 2 * u

    assert check(custom(lambda x: 2 * x, accumulating), x, order=1)


def test_a_compiled_function_passes_after_an_ordinary_backward_pass():
    compiled = torch.compile(lambda x: (x @ x.T).sin().softmax(-1), backend="aot_eager")
    x = torch.randn(3, 3, dtype=torch.float64, requires_grad=True)
    compiled(x).sum().backward()
    assert check(compiled, x, order=1)


@pytest.mark.usefixtures("_vectors")
@pytest.mark.parametrize(
    ("function", "make"),
    [
        (torch.fft.fft, lambda: torch.randn(5)),
        (torch.abs, lambda: torch.randn(3, dtype=torch.cfloat)),
        (torch.sin, lambda: torch.randn(3, dtype=torch.cdouble).conj()),
        (lambda w: F.embedding(torch.tensor([1, 1, 3]), w, sparse=True), lambda: torch.randn(4, 2)),
        (lambda a: a.to_dense().sin(), lambda: torch.randn(3, 4).relu().to_sparse()),
        (
            lambda a: a @ torch.ones(4, 2).to(a.dtype),
            lambda: torch.randn(3, 4).relu().to_sparse_csr(),
        ),
        (lambda x: x.to_sparse(), lambda: torch.randn(3, 4)),
        (lambda x: torch.native_layer_norm(x, [4], None, None, 1e-5), lambda: torch.randn(3, 4)),
    ],
)
def test_complex_and_sparse_tensors_and_outputs_with_no_derivative(function, make):
    x = make()
    assert check(function, x, order=1)

    def wrong(x):
        y = function(x)
        return scaled((y[0] if isinstance(y, tuple) else y).to_dense(), 1.02)

    failure(wrong, x, order=1)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("reference", [None, torch.sin])
def test_only_samples_of_a_large_tensor_reach_the_core(device, reference, monkeypatch, request):
    if device == "cuda":
        if not torch.cuda.is_available():
            pytest.skip("there is no CUDA device")
        request.getfixturevalue("gpus_shown")
    sent, send = [], session.send
    monkeypatch.setattr(session, "send", lambda *all: sent.append(all[2:]) or send(*all))
    x = torch.randn(200, 300, device=device)
    assert check(torch.sin, x, reference=reference, order=1)
    failure(lambda x: scaled(x, 2).sin(), x, reference=reference, order=1)
    assert 0 < max(len(blob[0]) for blob in sent if blob) <= 8 * 2048


def test_a_missing_conjugate_is_named_by_the_part():
    square = custom(torch.square, lambda z, u: 2 * z * u)
    assert ".imag at [0]" in str(failure(square, torch.tensor([1 + 2j])))


@pytest.mark.parametrize("dtype", TYPES[:2])
def test_one_wrong_element_among_many_is_located_in_few_calls(dtype):
    x, calls = torch.randn(300, 400, dtype=dtype), []
    slip = torch.ones_like(x)
    slip[123, 45], x[123, 45] = 0, 0.25

    def sine(x):
        calls.append(1)
        return scaled(x, slip).sin()

    mismatch = failure(sine, x, order=1, widen=False).result.mismatch
    assert (mismatch.inputs[0].element, mismatch.output.element) == ((123, 45), (123, 45))
    assert len(calls) < 60


def test_a_dataclass_is_looked_into_and_a_closed_over_parameter_is_mentioned():
    @dataclasses.dataclass(frozen=True)
    class Pair:
        a: torch.Tensor
        b: torch.Tensor

    pair, weight = Pair(torch.randn(2), torch.randn(2)), torch.randn(2, requires_grad=True)
    assert "not checked: 1 tensors" in check(lambda p: Pair(p.a * weight, p.b.sin()), pair).message
    assert "d(output['b'] at" in str(failure(lambda p: Pair(p.a, scaled(p.b, 2)), pair))
