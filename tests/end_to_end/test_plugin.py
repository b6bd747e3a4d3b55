"""`fuzz --plugin`: ops that have no definition, inside random programs."""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path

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

    def reproduce():
        script = [sys.executable, "-I", summary["findings"][0]["repro"]]
        return subprocess.run(script, cwd=tmp_path, capture_output=True, text=True)

    done = reproduce()
    assert (done.returncode, done.stderr) == (1, "")
    assert "Finite differences give" in done.stdout
    plugin.write_text(source.replace("return grad", "gate = torch.sigmoid(x); return grad"))
    assert reproduce().returncode == 0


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
        ({"shapes": "n"}, "'<lambda>' cannot name an op"),
    ],
)
def test_a_declaration_is_checked(arguments, words):
    with pytest.raises(ValueError, match=words):
        op(**arguments)(lambda x: x)
