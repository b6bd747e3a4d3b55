"""`fuzz --plugin`: ops that have no definition, inside random programs."""

from __future__ import annotations

import json
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from client import ROOT
from gradfuzz import CaseBuilder, op

PLUGINS = Path(__file__).parent / "plugins"
TORCH = ["--engine", "torch", "--python", sys.executable]


def fuzz(run, plugin, ops, cases, *options, status):
    arguments = ["--plugin", plugin, "--ops", ops, "--cases", str(cases), "--seed", "1"]
    return run("fuzz", *arguments, "--jobs", "1", "--no-mutants", "--json", *options, status=status)


def kinds(summary):
    return {(finding["kind"], *finding["ops"]) for finding in summary["findings"]}


def test_correct_ops_raise_no_alarm(run, tmp_path):
    ops = "Mish,bias_act,squash,surprise,attend,middle,Cube,faint_swish,mul,transpose"
    summary = fuzz(run, PLUGINS / "right_torch.py", ops, 60, *TORCH, "--audit", "0", status=0)
    assert summary["unsupported"] == 0
    assert summary["passed"] > 0.85 * summary["cases"]
    (record,) = (tmp_path / "gradfuzz-out" / "support").iterdir()
    forms = {form for group in json.loads(record.read_text())["groups"] for form in group["forms"]}
    assert "mul" in forms
    assert "Mish" not in forms


def test_the_example_has_a_wrong_second_derivative_that_a_script_shows(run, tmp_path):
    plugin = tmp_path / "my 'ops.py"
    source = (ROOT / "examples/python/my_ops.py").read_text()
    plugin.write_text(source)
    summary = fuzz(
        run, plugin, "Swish", 30, *TORCH, "--statements", "2", "--max-failures", "1", status=1
    )
    assert kinds(summary) == {("wrong-second-derivative", "Swish")}
    assert "corner" in {finding["severity"] for finding in summary["findings"]}

    def reproduce():
        script = [sys.executable, "-I", summary["findings"][0]["repro"]]
        return subprocess.run(script, cwd=tmp_path, capture_output=True, text=True)

    done = reproduce()
    assert (done.returncode, done.stderr) == (1, "")
    assert "Finite differences give" in done.stdout
    plugin.write_text(source.replace("return grad", "gate = torch.sigmoid(x); return grad"))
    assert reproduce().returncode == 0


def test_right_kernels_raise_no_alarm_in_their_own_types(run):
    ops = "RMSNorm,LinearCrossEntropy,Attention"
    summary = fuzz(
        run, PLUGINS / "kernels.py", ops, 30, "--size", "small", *TORCH, "--audit", "0", status=0
    )
    assert summary["unsupported"] == 0
    assert summary["passed"] > 0.85 * summary["cases"]
    for name in ops.split(","):
        assert set(summary["coverage"]["ops"][name]) == {"f32", "f16", "bf16"}


def kernel_case(op, dtype, rows, width=3, size=2, **attributes):
    """One call, and a gradient in each real operand. With few elements, it is a small case."""

    def given(name, shape, low=-size, high=size, **fields):
        seed = sum(map(ord, name))
        tensor = {"name": name, "dtype": dtype, "shape": shape, **fields}
        kind = "whole" if name == "labels" else "uniform"
        if rows * width > 8:
            recipe = {"distribution": kind, "seed": seed, "low": low, "high": high}
            return {**tensor, "recipe": recipe}
        data = np.random.RandomState(seed).randint(8 * low, 8 * high, math.prod(shape)) / 8
        return {**tensor, "data": (data.astype(int) if name == "labels" else data).tolist()}

    shapes = {
        "RMSNorm": [[rows, width], [width]],
        "LinearCrossEntropy": [[rows, width], [3, width]],
    }
    inputs = [
        given(f"x{k}", shape, grad=True)
        for k, shape in enumerate(shapes.get(op, [[rows, width]] * 3))
    ]
    wrt = [one["name"] for one in inputs]
    has_labels = op == "LinearCrossEntropy"
    inputs += [given("labels", [rows], 0, 3, dtype="i64")] * has_labels
    results = ["y", "total"] if op == "Attention" else ["y"]
    call = {"results": results, "op": op, "operands": [one["name"] for one in inputs]}
    query = {"query": "grad", "of": results, "wrt": wrt, "results": [f"of_{x}" for x in wrt]}
    seeds = [given("u", [] if has_labels else [rows, width], 1, 2), given("u1", [rows])]
    seeds = seeds[: len(results)]
    return {
        "format": "gradfuzz-case",
        "version": 2,
        "inputs": inputs,
        "statements": [{**call, "attributes": attributes}],
        "outputs": results,
        "seeds": seeds,
        "queries": [{**query, "cotangents": [seed["name"] for seed in seeds]}],
    }


def test_planted_bugs_are_told_from_rounding(run, tmp_path):
    cases, expected = {}, {}

    def add(op, dtype, rows, width, bug, outcome, **options):
        name = f"{op}-{dtype}-{rows}-{width}-{bug}.json"
        cases[name] = kernel_case(op, dtype, rows, width, bug=f"({bug!r})", **options)
        expected[name] = outcome

    for kernel in ("RMSNorm", "LinearCrossEntropy", "Attention"):
        block = (2, 129) if kernel == "RMSNorm" else (129, 3)
        for dtype, shape, bugs in [
            ("f16", (2, 2), ["zero", "doubled", "element"]),
            ("f32", block, ["tail"]),
            ("bf16", (512 if kernel == "Attention" else 4096, 2), ["accumulator"]),
        ]:
            add(kernel, dtype, *shape, None, "pass")
            for bug in bugs:
                add(kernel, dtype, *shape, bug, "wrong-derivative")
    # The gradient in a lone key is what is left of two sums, and these logits are past float16.
    add("Attention", "bf16", 1, 256, None, "pass")
    add("LinearCrossEntropy", "f16", 4, 64, None, "inconclusive", size=256)
    # Terms of 1 / sqrt(eps) cancel in this gradient, and round the cotangent that is added to them.
    b = CaseBuilder()
    x, weight = (b.input([1], dtype="f32") for _ in range(2))
    cotangents = [b.cotangent([value], dtype="f32") for value in (1, -0.369)]
    b.grad([b.call("centered_norm", x, weight), x], x, cotangents)
    cases["norm.json"], expected["norm.json"] = json.loads(b.to_json()), "pass"
    for name, case in cases.items():
        (tmp_path / name).write_text(json.dumps(case))
    options = ["--plugin", PLUGINS / "planted.py", *TORCH, "--json"]
    results = run("check", *cases, *options, status=1)["results"]
    found = [result.get("defect", {}).get("kind", result["outcome"]) for result in results]
    assert dict(zip(cases, found)) == expected


def test_a_lost_tail_is_reduced_to_its_boundary_and_a_script_shows_it(run, tmp_path, monkeypatch):
    case = kernel_case("LinearCrossEntropy", "f32", 257, width=1, reduction="sum")
    (tmp_path / "case.json").write_text(json.dumps(case))
    monkeypatch.setenv("KERNEL_BUG", "tail")
    finding = run("reduce", "case.json", "--plugin", PLUGINS / "kernels.py", *TORCH, "--json")
    assert (
        "axis 0 of x0: fails at 129, passes at 128" in Path(tmp_path, finding["report"]).read_text()
    )
    script = [sys.executable, "-I", finding["repro"]]
    done = subprocess.run(script, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "")
    monkeypatch.delenv("KERNEL_BUG")
    assert subprocess.run(script, cwd=tmp_path, capture_output=True).returncode == 0


def test_an_op_of_a_fixed_width_is_fuzzed_in_large_cases(run):
    options = ["--plugin", PLUGINS / "planted.py", "--ops", "masked_scale", "--statements", "1"]
    done = run("fuzz", *options, *TORCH, "--cases", "2", "--seed", "1", "--jobs", "1")
    assert "op masked_scale is in no small case" in done.stderr
    assert "1 of 1 ops at first order" in done.stdout


def verdicts(run, folder, plugin, engine, cases):
    """For each op and way of asking, the kind of the defect if there is one, else the outcome."""
    for number, (name, way) in enumerate(cases):
        b = CaseBuilder()
        x = b.input(
            [[0.5, -1], [2, 0.25]], layout="transposed" if way == "strides" else "contiguous"
        )
        y, seed = b.call(name, x), b.seed([[1, -2], [3, 0.5]])
        (g,) = (
            b.jvp(y, x, seed)
            if way == "forward"
            else b.grad(y, x, seed, create_graph=way == "twice")
        )
        if way == "twice":
            b.grad(g, x, seed)
        (folder / f"{number}.json").write_text(b.to_json())
    files = [f"{number}.json" for number in range(len(cases))]
    results = run("check", *files, "--plugin", PLUGINS / plugin, *engine, "--json", status=1)[
        "results"
    ]
    return [result.get("defect", {}).get("kind", result["outcome"]) for result in results]


@pytest.mark.parametrize(
    ("plugin", "engine", "expected"),
    [
        (
            "wrong_torch.py",
            TORCH,
            {
                ("slightly_steep", "once"): "wrong-derivative",
                ("slightly_steep", "forward"): "unsupported",
                ("faint", "once"): "wrong-derivative",
                ("ignores_strides", "twice"): "pass",
                ("ignores_strides", "strides"): "wrong-value",
            },
        ),
        (
            "jax_ops.py",
            ["--engine", "jax"],
            {
                ("wave", "twice"): "pass",
                ("wave", "forward"): "unsupported",
                ("frozen_wave", "once"): "pass",
                ("frozen_wave", "twice"): "wrong-second-derivative",
            },
        ),
        (
            "paddle_ops.py",
            ["--engine", "paddle"],
            {
                ("Wave", "once"): "pass",
                ("Wave", "twice"): "pass",
                ("Backwards", "once"): "wrong-derivative",
            },
        ),
    ],
    ids=["torch", "jax", "paddle"],
)
def test_bugs_are_told_from_gaps(run, tmp_path, plugin, engine, expected):
    assert verdicts(run, tmp_path, plugin, engine, expected) == list(expected.values())


@pytest.mark.parametrize(
    ("declaration", "body", "words"),
    [
        ('"...", elementwise=True', "x / x.sum()", "declared elementwise, but element"),
        ('"n"', "x[5]", "bad.py:4: IndexError"),
        ('"n"', "x.float().sin().double()", "Give a plain implementation with reference="),
        ('"n"', "(x - 9).log()", "no case with it can be generated"),
        ("missing", "x", "bad.py:2: NameError"),
    ],
)
def test_a_bad_plugin_is_wrong_usage(run, tmp_path, declaration, body, words):
    source = f"import gradfuzz\n@gradfuzz.op({declaration})\ndef mine(x):\n    return {body}\n"
    (tmp_path / "bad.py").write_text(source)
    assert words in run("fuzz", "--plugin", "bad.py", *TORCH, status=2).stderr


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([*TORCH, "--dtype", "f64"], "op RMSNorm lacks f64, and has only f32, f16, bf16"),
        ([], "does not run in Python"),
    ],
)
def test_options_that_a_plugin_cannot_have(run, options, words):
    assert words in run("fuzz", "--plugin", PLUGINS / "kernels.py", *options, status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"shapes": "n,..."}, "of which the first may be"),
        ({"shapes": "0"}, "sizes from 1"),
        ({"shapes": []}, "at least one operand"),
        ({"shapes": ["n", "n"], "domain": ["any"]}, "2 shapes and 1 domains"),
        ({"shapes": "n", "domain": "big"}, "is not one of any"),
        ({"shapes": "n", "order": 3}, "must be 1 or 2"),
        ({"shapes": ["n", "n"], "domain": ["any", "index:v"]}, "below v, which is in no shape"),
        ({"shapes": "n", "domain": "mask"}, "needs a real operand"),
        ({"shapes": "n", "constants": [1]}, "names operand 1"),
        ({"shapes": "n", "dtypes": ["int8"]}, "is not one of f64"),
        ({"shapes": "n", "attributes": {"eps": 1e-6}}, "needs a list of its values"),
        ({"shapes": "n", "attributes": {"act": [abs]}}, "a value that no case can hold"),
        ({"shapes": "n"}, "'<lambda>' cannot name an op"),
    ],
)
def test_a_declaration_is_checked(arguments, words):
    with pytest.raises(ValueError, match=words):
        op(**arguments)(lambda x: x)
