"""`gradfuzz.gradcheck`, `gradgradcheck` and `pytest --gradfuzz`."""

import os
import subprocess
import sys

import pytest
import torch
from torch.autograd.gradcheck import GradcheckError

from client import ROOT
from custom_ops import custom, scaled
from gradfuzz import GradientError, gradcheck, gradgradcheck


@pytest.fixture
def x():
    return torch.randn(2, 3, dtype=torch.float64, requires_grad=True)


def test_it_takes_the_options_and_raises_the_error_of_pytorch(x):
    options = {"eps": 1e-4, "nondet_tol": 1e-8, "fast_mode": True, "check_forward_ad": True}
    assert gradcheck(torch.mul, (x, x.detach() + 1), check_batched_grad=True, **options) is True
    assert gradcheck(torch.sin, x.detach().float().requires_grad_()) is True
    with pytest.raises(GradcheckError) as caught:
        gradcheck(scaled, [x, 1.0001])
    assert isinstance(caught.value, GradientError)
    assert gradcheck(scaled, (x, 1.02), raise_exception=False) is False
    assert gradcheck(scaled, (x, 1.02), rtol=0.05)
    with pytest.raises(TypeError, match="tolerance"):
        gradcheck(torch.sin, x, tolerance=1)
    with pytest.raises(ValueError, match="at least one input tensor to require gradient"):
        gradcheck(torch.sin, x.detach())
    with pytest.raises(KeyError):
        gradcheck(lambda x: {}[0], x)
    with pytest.raises(NotImplementedError, match="jvp"):
        gradcheck(scaled, (x, 1), check_forward_ad=True)


def test_pytorch_decides_what_gradfuzz_cannot(x):
    assert gradcheck(lambda x, unused: x.sin(), (x, x.detach().clone().requires_grad_()))
    derived = 2 * x
    with pytest.raises(GradcheckError):
        gradcheck(lambda _: scaled(derived, 2), derived)


def test_second_derivatives(x):
    assert gradgradcheck(torch.sin, x)
    assert gradgradcheck(torch.mul, (x, 2), torch.ones_like(x).requires_grad_())
    frozen = custom(torch.sin, lambda x, u: x.detach().cos() * u)
    assert gradcheck(frozen, x)
    with pytest.raises(GradientError):
        gradgradcheck(frozen, x)


SUITE = """
import torch
from conftest import gradcheck

class Overwriting(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: 2 * x)
    backward = staticmethod(lambda ctx, u: 2 * u.as_strided(u.shape, (3, 1)))

x = torch.randn(2, 3, dtype=torch.float64, requires_grad=True)

def test_right():
    assert torch.autograd.gradgradcheck(torch.sin, (x,))

def test_wrong():
    assert gradcheck(Overwriting.apply, (x,))
"""


@pytest.mark.parametrize(
    ("flags", "printed"),
    [([], ["2 passed"]), (["--gradfuzz"], ["is transposed", "gradfuzz: 1 failed, 1 passed"])],
)
def test_the_flag_replaces_gradcheck_in_a_suite(tmp_path, flags, printed):
    (tmp_path / "conftest.py").write_text("from torch.autograd import gradcheck\n")
    (tmp_path / "test_suite.py").write_text(SUITE)
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "gradfuzz.pytest_plugin", *flags],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(ROOT / "python")},
        capture_output=True,
        text=True,
    )
    assert all(words in done.stdout for words in printed), done.stdout + done.stderr
