from __future__ import annotations

import json
import math

import pytest

from gradfuzz.builder import CaseBuilder, CaseError


@pytest.fixture
def b(gradfuzz, monkeypatch):
    monkeypatch.setenv("GRADFUZZ", str(gradfuzz))
    return CaseBuilder("by hand")


def test_every_kind_of_statement_makes_a_case_that_passes(b, run, tmp_path):
    x, bound = b.input([[0.5, -1.25], [2, 0.75]], layout="transposed"), b.input(9, grad=False)
    y = b.call("clone", x)
    b.write("mul_scalar", b.call("select", y, dim=0, index=1), other=3)
    (y,) = b.loop(2, lambda i, row: b.call("mul", row, b.call("select_at", x, i, dim=0)), y)

    def is_small(value):
        return b.call("lt", b.call("sum", value, dim=[]), bound)

    def trip(_, value):
        doubled = b.call("add", value, value)
        return is_small(doubled), doubled

    (y,) = b.while_loop(is_small(y), 3, trip, y)
    (y,) = b.branch(is_small(y), lambda: b.call("sin", y), lambda: b.call("cos", y))
    (g,) = b.grad(b.call("sum", y, dim=[0]), x, create_graph=True)
    b.backward(g, x)
    b.update(x, b.tangent([[1, 1], [1, 1]]))
    b.save(tmp_path / "case.json")

    assert run("check", "case.json", "--json")["passed"] == 1
    seeds = json.loads((tmp_path / "case.json").read_text())["seeds"]
    assert [seed["shape"] for seed in seeds] == [[2], [2, 2], [2, 2]]
    assert len(set(seeds[1]["data"])) == 4


def test_a_wrong_gradient_is_a_false_verdict(b):
    x = b.input(1)
    b.grad([b.call("clone", x), b.call("clone", x)], x)
    assert b.check()
    verdict = b.check("native", "--fault", "pruned-diamond")
    assert not verdict
    assert (verdict.outcome, verdict.details["defect"]["kind"]) == ("fail", "wrong-derivative")
    assert "should be 2" in verdict.summary


def test_forward_mode_has_a_tangent_for_each_input(b):
    x = b.input([1, 2, 3])
    b.jvp(b.call("sum", x, dim=[]), x)
    assert "jvp(of=[v0], wrt=[x0], tangents=[u0])" in b.show()
    assert b.check().outcome == "unsupported"


@pytest.mark.parametrize(
    ("dtype", "tenth"),
    [("f32", 0.10000000149011612), ("f16", 0.0999755859375), ("bf16", 0.10009765625)],
)
def test_data_is_rounded_to_its_type_and_cotangents_follow(b, dtype, tenth):
    x = b.input([0.1, -0.0, -math.inf], dtype=dtype)
    b.grad(b.call("neg", x), x)
    b.show()
    case = json.loads(b.to_json())
    assert case["inputs"][0]["data"] == [tenth, "-0", "-inf"]
    assert case["seeds"][0]["dtype"] == dtype


def test_an_invalid_case_names_the_statement_and_is_not_saved(b, tmp_path):
    b.output(b.call("matmul", b.input([[1, 2]]), b.input([[1, 2]])))
    with pytest.raises(CaseError, match=r"^statements\[0\]: matmul"):
        b.save(tmp_path / "case.json")
    assert not (tmp_path / "case.json").exists()


def test_only_its_own_values_are_operands(b):
    with pytest.raises(CaseError, match="another CaseBuilder"):
        b.call("sin", CaseBuilder().input(1))
    with pytest.raises(TypeError, match="expected a Value"):
        b.call("sin", 1.0)
    with pytest.raises(TypeError, match="use `branch`"):
        bool(b.input(1))
