"""`gradfuzz.check` with a reference."""

import pytest
import torch
import torch.nn.functional as F

from custom_ops import custom, failure, scaled
from gradfuzz import InconclusiveWarning, check

TYPES = [torch.float64, torch.float32, torch.float16, torch.bfloat16]


def plain_norm(x, w):
    return x * (x.square().mean(-1, keepdim=True) + 1e-6).rsqrt() * w


def fused_norm(of_value=torch.clone, of_gradient=torch.clone):
    def backward(x, w, u):
        wide, pulled = x.float(), u.float() * w.float()
        scale = (wide.square().mean(-1, keepdim=True) + 1e-6).rsqrt()
        normed = wide * scale
        dx = scale * (pulled - normed * (pulled * normed).mean(-1, keepdim=True))
        return of_gradient(dx).to(x.dtype), (u.float() * normed).sum(0).to(w.dtype)

    return custom(lambda x, w: of_value(plain_norm(x.float(), w.float())).to(x.dtype), backward)


def flipped_last(tensor):
    wrong = tensor.clone()
    wrong[-1, tensor[-1].abs().argmax()] *= -1
    return wrong


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", [(3, 5), (200, 130)])
def test_values_and_gradients_are_held_per_element(dtype, shape):
    inputs = torch.randn(shape).to(dtype), torch.randn(shape[1]).to(dtype)
    options = {"reference": plain_norm, "order": 1}
    result = check(fused_norm(), *inputs, **options)
    assert result.compared == sum(x.numel() for x in inputs)
    for fault in (torch.zeros_like, flipped_last, lambda t: t * (1 + result.resolution)):
        value = failure(fused_norm(of_value=fault), *inputs, **options).result.mismatch
        gradient = failure(fused_norm(of_gradient=fault), *inputs, **options).result.mismatch
        assert (value.order, gradient.order, gradient.inputs[0].tensor) == (0, 1, "input 0")
        assert fault is not flipped_last or gradient.inputs[0].element[0] == shape[0] - 1


def test_a_float32_kernel_that_rounds_to_16_bits_fails():
    rounding = fused_norm(of_gradient=lambda g: g.half().float())
    error = failure(rounding, torch.randn(8, 16), torch.randn(16), reference=plain_norm, order=1)
    assert "rounds to 16 bits inside" in str(error)


def test_a_mask_lends_its_bound_to_no_other_element():
    mask = torch.full((16, 16), -1e9).triu()
    x = torch.randn(16, 16)
    assert check(lambda x: x.sin() + mask, x, reference=lambda x: x.sin() + mask)
    assert "wrong value" in str(
        failure(lambda x: x.cos() + mask, x, reference=lambda x: x.sin() + mask)
    )


def test_equal_infinities_pass_and_one_of_its_own_fails():
    def masked(x):
        return x.masked_fill(torch.eye(4, dtype=torch.bool), -torch.inf)

    x = torch.randn(4, 4).half()
    assert check(masked, x, reference=masked).unresolved == 0
    assert check(lambda x: masked(x).clamp(min=-6e4), x, reference=masked)
    for stand_in in (0, torch.nan):
        wrong = failure(lambda x, c=stand_in: masked(x).nan_to_num(neginf=c), x, reference=masked)
        assert wrong.result.mismatch.expected == -torch.inf
    error = failure(lambda x: (x + 12).exp().log(), x, reference=lambda x: x + 12)
    assert error.result.mismatch.actual == torch.inf


@pytest.mark.parametrize("dtype", TYPES)
def test_kinks_that_rounding_flips_raise_no_alarm(dtype):
    def network(x, a, b):
        return F.max_pool1d((x @ a).relu() @ b, 2)

    inputs = [torch.randn(shape).to(dtype) / 4 for shape in ((256, 32), (32, 64), (64, 16))]
    assert check(network, *inputs, reference=network, order=1)
    failure(lambda x, a, b: network(x, scaled(a, 2), b), *inputs, reference=network, order=1)


def test_the_second_derivative_and_a_detached_value_follow_the_reference():
    def straight_through(x):
        return x + (x.round() - x).detach()

    x = torch.randn(6)
    assert check(custom(torch.round, lambda x, u: u), x, reference=straight_through, order=1)
    assert check(custom(torch.sin, lambda x, u: x.cos() * u), x, reference=torch.sin).order == 2
    frozen = custom(torch.sin, lambda x, u: x.detach().cos() * u)
    assert failure(frozen, x, reference=torch.sin).result.mismatch.order == 2


@pytest.mark.parametrize("reference", [None, torch.sin])
def test_an_approximation_can_be_stated(reference):
    x = torch.randn(20, dtype=torch.float64)
    options = {"reference": reference, "order": 1}
    rough = lambda x, error: scaled(x, 1 + error * x.detach().cos()).sin()  # noqa: E731
    failure(rough, x, 0.003, **{**options, "reference": reference and (lambda x, _: x.sin())})
    assert check(lambda x: rough(x, 0.003), x, rtol=0.01, **options).resolution >= 0.01
    failure(lambda x: rough(x, 0.3), x, rtol=0.01, **options)


def test_a_reference_that_does_not_fit_is_named():
    x = torch.randn(2, 3)
    assert "has the shape [3, 2], and should have [2, 3]" in str(
        failure(torch.t, x, reference=torch.sin)
    )
    with pytest.warns(InconclusiveWarning, match="the reference raised: KeyError"):
        check(torch.sin, x, reference=lambda x: {}[0])
    with pytest.warns(InconclusiveWarning, match="has 1 floating outputs, and the reference has 2"):
        check(torch.sin, x, reference=lambda x: (x, x))


def test_a_lost_element_fails_in_a_tensor_that_is_small_beside_its_inputs():
    def softmax(x):
        return x.softmax(-1)

    x, last = torch.randn(4, 500).bfloat16(), torch.tensor([499])
    assert check(softmax, x, reference=softmax, order=1)
    lossy = custom(
        lambda x: softmax(x).index_fill(1, last, 0),
        lambda x, u: torch.ops.aten._softmax_backward_data(u, softmax(x), -1, x.dtype),
    )
    assert "wrong value" in str(failure(lossy, x, reference=softmax, order=1))


@pytest.mark.parametrize("margin", [4, 6, 8, 10])
def test_a_loss_that_is_nearly_zero_may_keep_the_rounding_of_its_logits(margin):
    def plain(x):
        return (x @ weight.to(x.dtype)).log_softmax(-1)[0].neg()

    def backward(x, u):
        logits = x @ weight
        return u * (weight @ ((logits - logits.logsumexp(-1)).exp() - torch.eye(3)[0]))

    weight = torch.randn(48, 3) / 7
    x = torch.linalg.pinv(weight.T) @ torch.tensor([12.0 + margin, 12, 11])
    for seed in range(4):
        assert check(custom(plain, backward), x, reference=plain, order=1, seed=seed)
    failure(lambda x: custom(plain, backward)(scaled(x, 2)), x, reference=plain, order=1)
