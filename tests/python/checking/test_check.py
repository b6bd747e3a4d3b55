"""`gradfuzz.check`. How a verdict is reached is tested in tests/oracles/black_box_test.cpp."""

import collections
import os
import pickle
import runpy
import subprocess
import sys

import pytest
import torch

from client import ROOT
from custom_ops import custom, failure
from gradfuzz import InconclusiveWarning, check


def test_the_example_catches_its_wrong_second_derivative(capsys):
    runpy.run_path(str(ROOT / "examples/python/wrong_second_derivative.py"), run_name="__main__")
    assert "wrong second derivative (order 2)\n  d2(output at [" in capsys.readouterr().out


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16])
def test_a_layer_is_judged_in_float64_whatever_its_type(dtype):
    x, weight = torch.randn(3, 4, dtype=dtype), torch.randn(4, 2, dtype=dtype)
    result = check(lambda x, weight: (x @ weight).tanh().softmax(-1), x, weight)
    assert (result.dtype, result.kinks, result.compared) == ("f64", 0, 20 + 20 + 6)
    assert torch.finfo(dtype).eps < result.resolution < max(1e-6, 1000 * torch.finfo(dtype).eps)


@pytest.mark.parametrize("widen", [True, False])
@pytest.mark.parametrize(
    ("function", "points", "kinks"),
    [
        (torch.tanh, [12.0], 0),
        (torch.tanh, [20.0], 0),
        (torch.expm1, [-40.0], 0),
        (torch.relu, [0.0, 1.0, -1.0, 0.0], 2),
        (torch.abs, [0.0], 1),
        (torch.median, [0.0, 0.0, 0.0], 3),
        (torch.log, [1e-9, 4.0], 0),
    ],
)
def test_rounding_and_kinks_raise_no_alarm(function, points, kinks, widen):
    assert check(function, torch.tensor(points), widen=widen).kinks == kinks


def test_a_failure_names_the_nested_input_and_output_and_both_values():
    slip = torch.tensor([[1.0, 1.0], [1.5, 1.0]])
    square = custom(torch.square, lambda x, u: 2 * x * u * slip)
    pair = collections.namedtuple("pair", "loss rest")

    def function(scale, weights):
        return pair(weights["b"].sum(), {"count": 3, "w": scale * square(weights["w"])})

    error = failure(function, 2, {"b": torch.ones(2), "w": torch.full((2, 2), 3.0)})
    assert str(error).startswith(
        "wrong derivative (order 1)\n"
        "  d(output[1]['w'] at [1, 0]) / d(input 1['w'] at [1, 0])\n"
        "  is 18, and should be 12, where input 1['w'] at [1, 0] is 3."
    )
    mismatch = pickle.loads(pickle.dumps(error)).result.mismatch
    assert mismatch[:4] == (1, ("output[1]['w']", (1, 0)), (("input 1['w']", (1, 0)),), 18)


def test_a_function_that_closes_over_float32_is_judged_in_float32():
    layers = torch.nn.Sequential(torch.nn.Linear(6, 8), torch.nn.GELU(), torch.nn.Linear(8, 3))
    x = torch.randn(4, 6)
    assert check(lambda x: layers(x), x).dtype == "f32"
    slightly_off = custom(torch.sin, lambda x, u: 1.01 * x.cos() * u)
    assert "differences in f32" in str(failure(lambda x: layers(slightly_off(x)), x))
    assert all(parameter.grad is None for parameter in layers.parameters())


def test_only_marked_or_named_inputs_are_differentiated():
    def function(x, y, rows):
        return (x * y.detach())[rows]

    x, y, rows = torch.randn(3), torch.randn(3), torch.tensor([2, 0])
    assert "input 1" in str(failure(function, x, y, rows))
    assert check(function, x, y, rows, wrt=0)
    with torch.no_grad():
        assert check(function, x.requires_grad_(), y, rows)


def test_inputs_keep_their_strides_and_survive_a_write():
    def wrong_if_strided(x, u):
        return u * (2 if x.is_contiguous() else 3)

    double = custom(lambda x: 2 * x, wrong_if_strided)
    x = torch.randn(3, 4)
    assert check(double, x)
    assert check(double, x[0].expand(2, 4))
    assert failure(double, x[:, ::2]).result.mismatch.actual == 3
    before = x.clone()
    assert check(lambda x, y: x.mul_(y.add_(1)), x, x[0], wrt=0)
    assert torch.equal(x, before)


def test_without_a_second_derivative_the_first_is_still_reported():
    class Once(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: 2 * x)
        backward = staticmethod(torch.autograd.function.once_differentiable(lambda ctx, u: 2 * u))

    raw = custom(torch.sin, lambda x, u: (x.cos() * u).detach())
    for function, why in ((Once.apply, "once_differentiable"), (raw, "records nothing")):
        with pytest.warns(InconclusiveWarning, match=f"no second derivative.*{why}"):
            result = check(function, torch.randn(2))
        assert (bool(result), result.order) == (False, 1)
        assert result.message.startswith("derivatives to order 1 agree with finite differences")
        assert check(function, torch.randn(2), order=1)


def test_a_second_derivative_that_is_wrong_at_one_special_value_fails():
    def half_angle_cosine(v):
        squared = v.square().sum()
        angle = torch.where(squared > 0, squared, 1.0).sqrt()
        return torch.where(squared > 0, (angle / 2).cos(), 1.0)

    mismatch = failure(half_angle_cosine, torch.zeros(3)).result.mismatch
    assert (mismatch.order, mismatch.actual, mismatch.expected) == (2, 0, pytest.approx(-0.25))
    assert check(half_angle_cosine, torch.ones(3))


def test_the_error_of_a_function_that_raises_is_the_cause():
    error = failure(custom(torch.sin, lambda x, u: {}["slope"]), torch.randn(2))
    assert "the backward pass failed: KeyError" in str(error)
    assert isinstance(error.__cause__, KeyError)


@pytest.mark.parametrize(
    ("inputs", "options", "error", "message"),
    [
        ([1.5], {}, TypeError, "no input is a tensor"),
        ([torch.arange(3)], {}, TypeError, "no input is a tensor of float64"),
        ([torch.ones(1).to(torch.float8_e5m2).requires_grad_()], {}, TypeError, "is float8_e5m2"),
        ([torch.ones(1)], {"allow": ["second"]}, ValueError, '"second", which is not one of'),
        ([torch.ones(1)], {"reference": 1}, TypeError, "the reference is a int"),
        ([torch.ones(1)], {"rtol": -1}, ValueError, "rtol is -1"),
        ([torch.ones(1)], {"wrt": [1]}, ValueError, "wrt names input 1"),
        ([torch.ones(1)], {"order": 3}, ValueError, "must be 1 or 2"),
    ],
)
def test_wrong_usage_is_named(inputs, options, error, message):
    with pytest.raises(error, match=message):
        check(torch.sin, *inputs, **options)


def test_a_core_that_dies_is_reported(tmp_path, monkeypatch):
    broken = tmp_path / "gradfuzz"
    broken.write_text("#!/bin/sh\necho out of order >&2\nexit 3\n")
    broken.chmod(0o755)
    monkeypatch.setenv("GRADFUZZ", str(broken))
    with pytest.raises(RuntimeError, match="status 3: out of order"):
        check(torch.sin, torch.ones(1))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
def test_inputs_stay_on_their_gpu(gpus_shown):
    weight = torch.randn(3, 3, device="cuda")
    assert check(lambda x: (x * weight).tanh(), torch.randn(3, 3, device="cuda"))


def run_script(python, script):
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "python")}
    done = subprocess.run([python, "-c", script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_importing_the_package_loads_no_framework():
    loaded = run_script(sys.executable, "import gradfuzz, sys; print(*sys.modules)").split()
    assert "gradfuzz" in loaded
    assert not {"numpy", "torch", "jax", "paddle"} & set(loaded)


JAX = """
import jax, jax.numpy as jnp
x = jnp.array([0.5, 0.0, -1.0])
right = lambda p, n: {"y": jax.nn.relu(p["x"]) * jnp.sin(p["x"] + 1) ** n, "i": p["x"].argmax()}
cube = jax.custom_vjp(lambda x: x**3)
cube.defvjp(lambda x: (x**3, x), lambda x, u: (3 * x * jax.lax.stop_gradient(x) * u,))
"""
PADDLE = """
import paddle
x = paddle.to_tensor([0.5, 0.0, -1.0])
right = lambda p, n: {"y": paddle.nn.functional.relu(p["x"]) * (p["x"] + 1).sin() ** n}
class Cube(paddle.autograd.PyLayer):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3
    @staticmethod
    def backward(ctx, u):
        (x,) = ctx.saved_tensor()
        return 3 * x * x.detach() * u
cube = Cube.apply
"""
CHECKS = """
import gradfuzz
assert gradfuzz.check(right, {"x": x[:1]}, 2)
result = gradfuzz.check(right, {"x": x[1:2]}, 2, order=1)
print(result.outcome, result.dtype, result.kinks, gradfuzz.check(cube, x[:1], order=1).outcome)
try:
    gradfuzz.check(cube, x[:1])
except gradfuzz.GradientError as error:
    print(error)
"""


@pytest.mark.parametrize(
    ("name", "script"), [("jax", JAX), ("paddle", PADDLE)], ids=["jax", "paddle"]
)
def test_other_frameworks_in_float32(name, script):
    python = ROOT / ".deps" / name / "bin/python"
    if not python.exists():
        pytest.skip(f"run `./run python {name}`")
    printed = run_script(python, script + CHECKS)
    assert printed.startswith("pass f64 1 pass\nwrong second derivative (order 2)")
    assert "is 1.5, and should be 3, where input 0 at [0] is 0.5" in printed


JAX_MORE = """
import gradfuzz, jax, jax.numpy as jnp
from gradfuzz.checking import for_jax
def outcome(*arguments, **options):
    try:
        return gradfuzz.check(*arguments, order=1, **options).outcome
    except gradfuzz.GradientError as error:
        return error.result.situation or error.result.mismatch.inputs[0].tensor
def square(slope):
    f = jax.custom_vjp(lambda z: z * z)
    f.defvjp(lambda z: (z * z, z), lambda z, u: (slope(z) * u,))
    return lambda a, z: a * f(z)
a, z = jnp.array([0.5, 2.0]), jnp.array([1 + 2j, -0.5j])
def verdicts():
    right, wrong = square(lambda z: 2 * z), square(lambda z: 2 * z.conj())
    plain = lambda a, z: a * z**2
    print(outcome(right, a, z), outcome(wrong, a, z)[:7], end=" ")
    print(outcome(right, a, z, reference=plain), outcome(wrong, a, z, reference=plain)[:7])
verdicts()
for_jax.Jax.arithmetic = for_jax.JaxArithmetic(jax.devices()[0])
verdicts()
"""
PADDLE_MORE = """
import gradfuzz, paddle
class Doubled(paddle.autograd.PyLayer):
    forward = staticmethod(lambda ctx, x: x.clone())
    backward = staticmethod(lambda ctx, u: 2 * u)
layer, x = paddle.nn.Linear(3, 2), paddle.randn([4, 3])
before = layer.weight.numpy()
print(gradfuzz.check(layer, x, order=1).compared, (layer.weight.numpy() == before).all())
z = paddle.complex(x, x * 2 + 1)
print(gradfuzz.check(lambda z: z * z, z, order=1, reference=lambda z: z * z * 1).outcome)
try:
    gradfuzz.check(lambda x, w: x @ Doubled.apply(layer.weight), x, layer.weight, order=1)
except gradfuzz.GradientError as error:
    print(error.result.mismatch.inputs[0].tensor)
"""


@pytest.mark.parametrize(
    ("name", "script", "printed"),
    [
        ("jax", JAX_MORE, "pass input 1 pass input 1\n" * 2),
        ("paddle", PADDLE_MORE, "20 True\npass\ninput 1\n"),
    ],
    ids=["jax", "paddle"],
)
def test_complex_inputs_references_and_parameters_in_other_frameworks(name, script, printed):
    python = ROOT / ".deps" / name / "bin/python"
    if not python.exists():
        pytest.skip(f"run `./run python {name}`")
    assert run_script(python, script) == printed
