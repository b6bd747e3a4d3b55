"""`gradfuzz.fuzz`."""

import json

import pytest
import torch

from custom_ops import custom
from gradfuzz import GradientError, InconclusiveWarning, fuzz

TYPES = {"dtype": [torch.float32, torch.bfloat16]}
# The count of trials ends each search, so that a slow machine gives the same result.
QUICK = {"order": 1, "time": 600, "reference": torch.sin, "allow": "contract"}


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def inputs(rows, width, dtype=torch.float32, scale=0.5):
    return (scale * torch.randn(rows, width)).to(dtype).requires_grad_()


def sine(is_lost):
    def backward(x, u):
        return torch.where(is_lost(x, torch.arange(x.shape[1])), 0, x.cos() * u)

    return custom(torch.sin, backward)


def tail(x, column):
    return (column >= 128) & (x.dtype == torch.bfloat16) & (x.shape[1] % 128 != 0)


def failure(*arguments, **options):
    with pytest.raises(GradientError) as caught:
        fuzz(*arguments, **{**QUICK, "trials": 100, **options})
    return caught.value.result


def test_a_failure_is_shrunk_to_its_boundary_saved_and_tried_first(tmp_path, capsys):
    result = failure(sine(tail), inputs, vary=TYPES)
    assert result.arguments == {"rows": 1, "width": 129, "dtype": torch.bfloat16}
    assert "fails at width=129, passes at 128" in result.message
    assert "fails at dtype=torch.bfloat16, passes at torch.float32" in result.message
    assert "shrinking a failure" in capsys.readouterr().err
    (file,) = (tmp_path / ".gradfuzz").iterdir()
    assert json.loads(file.read_text())["arguments"]["width"] == "129"
    assert result.trials > 1
    assert failure(sine(tail), inputs, vary=TYPES, seed=5).trials == 1

    file.write_text("{")
    with pytest.warns(UserWarning, match=file.name):
        assert fuzz(sine(tail), inputs, trials=1, **QUICK)


def test_a_right_function_passes_with_its_counts(tmp_path):
    state = torch.get_rng_state()
    result = fuzz(torch.sin, inputs, vary={**TYPES, "rows": range(2, 9, 2)}, trials=12, **QUICK)
    assert (result.outcome, result.trials, result.refused) == ("pass", 12, 0)
    assert "up to rows=" in result.message
    assert torch.equal(state, torch.get_rng_state())
    assert not list(tmp_path.iterdir())


def test_a_refusal_is_counted_and_a_slip_is_a_failure():
    def choosy(x):
        if x.shape[1] % 8:
            raise ValueError("the width must be a multiple of 8")
        return sine(lambda x, column: column >= 64)(x)

    result = failure(choosy, inputs)
    assert result.refused > 0
    assert "fails at width=72, passes at 64" in result.message
    slipping = failure(lambda x: x.sin() * torch.ones(min(x.shape[1], 32)), inputs)
    assert "fails at width=33, passes at 32" in slipping.message
    with pytest.warns(InconclusiveWarning, match="every trial was refused.*multiple of 8"):
        assert not fuzz(choosy, inputs, vary={"width": [3]}, trials=3, **QUICK)


def test_a_slip_that_a_library_wraps_in_its_own_error_is_no_refusal():
    library = {"__name__": "triton.runtime"}
    wrapper = "def run(f):\n try: return f()\n except Exception as e: raise RuntimeError(e) from e"
    exec(wrapper, library)

    def kernel(x):
        return library["run"](lambda: x.sin() * [1][x.shape[1] // 17])

    assert "fails at width=17, passes at 16" in failure(kernel, inputs).message


def test_the_contract_is_checked_too():
    def backward(x, u):
        return u.mul_(x.cos()) if x.shape[0] > 16 else u * x.cos()

    result = failure(custom(torch.sin, backward), inputs, allow=())
    assert (result.situation, result.arguments["rows"]) == ("writes-cotangent", 17)


def test_what_was_never_checked_is_no_pass():
    raw = custom(torch.sin, lambda x, u: (x.cos() * u).detach())
    with pytest.warns(InconclusiveWarning, match="(?s)order 1 agree.*no second derivative"):
        assert fuzz(raw, inputs, trials=2, **{**QUICK, "order": 2}).order == 1
    with pytest.warns(InconclusiveWarning, match="no trial with scale=nan passed"):
        fuzz(torch.sin, inputs, vary={"scale": [1, torch.nan]}, trials=5, **QUICK)
    with pytest.warns(InconclusiveWarning, match="ended before a trial with dtype=torch.bfloat16"):
        fuzz(torch.sin, inputs, vary=TYPES, trials=1, **QUICK)
    with pytest.warns(InconclusiveWarning, match="time ran out"):
        fuzz(torch.sin, inputs, time=1e-9)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"vary": {"hight": [1]}}, ValueError, "'hight', and the parameters .* rows, width"),
        ({"vary": {"dtype": torch.float16}}, TypeError, "must be a list or a range"),
        ({"vary": {"rows": []}}, ValueError, "is empty"),
        ({"time": 0}, ValueError, "time is 0"),
        ({"allow": ["anything"]}, ValueError, "not one of"),
    ],
)
def test_wrong_usage_is_named(options, error, message):
    with pytest.raises(error, match=message):
        fuzz(torch.sin, inputs, **options)
