"""Reproducers are executed here. Most run in this process, which saves importing PyTorch."""

from __future__ import annotations

import math
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path
from typing import Any, Callable, Tuple

import pytest
import torch

from cases import (
    EXAMPLES,
    GRAD,
    GRAD_WITH_GRAPH,
    Json,
    call,
    case,
    claim,
    cube,
    leaf,
    query,
    tensor,
    update,
)
from client import Client

Reproduce = Callable[[Json, Json], Tuple[int, str]]

SINE = case([leaf("x0", 0.5)], [call("v1", "sin", "x0")], "v1", [GRAD])


@pytest.fixture
def reproduce(worker: Client, tmp_path: Path, capfd: pytest.CaptureFixture[str]) -> Reproduce:
    """Gives the exit status of a reproducer, and what it printed."""

    def run(subject: Json, about: Json) -> tuple[int, str]:
        answer = worker.reproducer(subject, about)
        script = tmp_path / answer["file_name"]
        script.write_text(answer["source"])
        with pytest.raises(SystemExit) as ending:
            runpy.run_path(str(script), run_name="__main__")
        return ending.value.code, "".join(capfd.readouterr())

    return run


def plant(folder: Path, body: str) -> str:
    """Returns a PYTHONPATH under which torch.sin runs `body`."""
    (folder / "sitecustomize.py").write_text(
        f"import os, time, torch\ndef sin(x):\n    {body}\ntorch.sin = sin\n"
    )
    return str(folder)


def derivation(program: Json, *terms: Json, rewritten: bool = False) -> Json:
    bare = {**program, "seeds": [], "queries": []}
    return {"program": bare, "rewritten": rewritten, "terms": list(terms)}


def term(weight: float, *moves: Json) -> Json:
    return {
        "weights": [{"output": 0, "dtype": "f64", "shape": [], "data": [weight]}],
        "moves": [{"step": 0.1, "inputs": [move]} for move in moves],
    }


def derived_value(printed: str) -> float:
    return float(re.findall(r"Finite differences give (\S+)", printed)[0])


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(reproduce: Reproduce, name: str) -> None:
    subject, answer = EXAMPLES[name]
    values = answer or [0]
    about = claim("element", subject=subject["queries"][-1]["results"][-1], element=len(values) - 1)
    assert reproduce(subject, {**about, "expected": values[-1]})[0] == 0
    assert reproduce(subject, {**about, "expected": values[-1] + 1e-8})[0] == 1


def test_reproducers_of_generated_cases_get_what_the_worker_got(
    worker: Client, reproduce: Reproduce, generated: list[Any]
) -> None:
    compared = 0
    for subject in generated:
        answers = zip(subject["queries"], worker.run(subject)["queries"])
        found = [
            (name, result["data"])
            for asked, answer in answers
            for name, result in zip(asked.get("results", []), answer.get("results", []))
            if result and result["data"] and math.isfinite(result["data"][-1])
        ]
        for name, data in found[-1:]:
            about = claim("element", subject=name, element=len(data) - 1, expected=data[-1])
            assert reproduce(subject, {**about, "tolerance": 0})[0] == 0, subject
            compared += 1
    assert compared > 100


def test_it_stands_alone_and_passes_once_the_bug_is_fixed(worker: Client, tmp_path: Path) -> None:
    how = derivation(SINE, term(1, tensor("x0", 1)))
    about = claim("element", subject="g0", expected=math.cos(0.5), derivation=how)
    (tmp_path / "repro.py").write_text(worker.reproducer(SINE, about)["source"])

    def run(**environment: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [sys.executable, "repro.py"],
            cwd=tmp_path,
            env={**os.environ, **environment},
            capture_output=True,
            text=True,
            check=False,
        )

    broken = run(PYTHONPATH=plant(tmp_path, "return x.sin().detach() + (x - x.detach())"))
    assert broken.returncode == 1
    assert f"gives 1.0\nThe right value is {math.cos(0.5)}" in broken.stdout
    assert derived_value(broken.stdout) == pytest.approx(math.cos(0.5), rel=1e-12)
    assert run().returncode == 0


def test_a_second_derivative_is_derived_as_a_sum_of_terms(reproduce: Reproduce) -> None:
    subject = cube(GRAD_WITH_GRAPH, query("g1", "grad", "g0 v1", "x0", "u1 u0"))
    unit = tensor("x0", 1)
    how = derivation(subject, term(1, tensor("x0", 10), unit), term(1, unit))
    status, printed = reproduce(
        subject, claim("element", subject="g1", expected=132, derivation=how)
    )
    assert status == 0
    assert derived_value(printed) == pytest.approx(132, rel=1e-10)


def test_differences_hold_a_detached_value(reproduce: Reproduce) -> None:
    product = call("v1", "mul", "x0 v0")
    subject = case([leaf("x0", 3)], [call("v0", "detach", "x0"), product], "v1", [GRAD])
    held = case([tensor("x0", 3), tensor("v0", 3)], [product], "v1")
    how = derivation(held, term(1, tensor("x0", 1)), rewritten=True)
    status, printed = reproduce(subject, claim("element", subject="g0", expected=3, derivation=how))
    assert status == 0
    assert derived_value(printed) == pytest.approx(3, rel=1e-12)


@pytest.mark.parametrize(
    ("value", "expected", "tolerance", "status"),
    [("nan", 0, "inf", 1), ("nan", "nan", 1, 1), ("inf", "inf", 0, 0), ("-inf", "inf", "inf", 1)],
)
def test_values_that_are_not_finite(
    reproduce: Reproduce, value: str, expected: Any, tolerance: Any, status: int
) -> None:
    subject = case([tensor("x0", value)], [call("v0", "clone", "x0")], "v0")
    about = claim("element", subject="v0", expected=expected, tolerance=tolerance)
    assert reproduce(subject, about)[0] == status


@pytest.mark.parametrize(("name", "value"), [("v1", 8), ("g0", 12)])
def test_a_later_refusal_does_not_count(reproduce: Reproduce, name: str, value: float) -> None:
    refused = query("g1", "grad", "v1", "x0", "u0")
    subject = cube({**GRAD, "keep_graph": True}, update("x0", "u1"), refused)
    assert reproduce(subject, claim("element", subject=name, expected=value))[0] == 0


def test_an_input_is_read_after_the_last_query(reproduce: Reproduce) -> None:
    about = claim("element", subject="x0", expected=12)
    assert reproduce(cube(GRAD, update("x0", "u1")), about)[0] == 0


@pytest.mark.parametrize(
    ("fields", "status"), [({}, 0), ({"shape": [1]}, 1), ({"dtype": "f32"}, 1)]
)
def test_shape(reproduce: Reproduce, fields: Json, status: int) -> None:
    assert reproduce(SINE, claim("shape", subject="g0", **fields))[0] == status


@pytest.mark.parametrize(("runs", "status"), [(2, 0), (5, 1)])
def test_one_wrong_run_shows_the_bug(
    reproduce: Reproduce, monkeypatch: pytest.MonkeyPatch, runs: int, status: int
) -> None:
    slopes = iter([1, 1, 2, 1, 1])
    monkeypatch.setattr(torch, "sin", lambda x: x * next(slopes))
    assert reproduce(SINE, claim("element", subject="g0", expected=1, runs=runs))[0] == status


def test_completes(reproduce: Reproduce) -> None:
    assert reproduce(SINE, claim("completes"))[0] == 0
    # Python exits with status 1 on an exception that nothing catches.
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        reproduce(cube(update("x0", "u1"), GRAD), claim("completes"))


@pytest.mark.parametrize(
    ("body", "seconds", "status"),
    [
        ("os.kill(os.getpid(), 9)", 60, 1),
        # It dies only in the second process.
        ("os.abort() if os.path.exists(__file__ + '.ran') else os.mkdir(__file__ + '.ran')", 60, 1),
        ("time.sleep(600)", 0.1, 1),
        # A wild access may raise as well, and is not mended for that.
        ("raise OSError('invalid dimension')", 60, 1),
        ("return x.sin()", 60, 0),
    ],
)
def test_survives(
    reproduce: Reproduce,
    monkeypatch: pytest.MonkeyPatch,
    tmp_path: Path,
    body: str,
    seconds: float,
    status: int,
) -> None:
    monkeypatch.setenv("PYTHONPATH", plant(tmp_path, body))
    assert reproduce(SINE, claim("survives", seconds=seconds, runs=2))[0] == status


def test_a_refusal_that_is_right_survives(reproduce: Reproduce) -> None:
    stale = cube(update("x0", "u1"), GRAD)
    assert reproduce(stale, claim("survives", may_refuse=True))[0] == 0


def test_it_has_only_what_the_case_needs(worker: Client) -> None:
    source = worker.reproducer(SINE, claim("element", subject="g0"))["source"]
    assert re.findall(r"^def (\w+)", source, re.M) == [
        "program",
        "run",
        "check",
        "grad",
        "elements",
    ]
    assert re.findall(r"^(?:import|from) (\S+)", source, re.M) == ["sys", "torch"]
    assert "    v1 = torch.sin(x0)\n" in source


def test_names_and_summaries_stay_data(worker: Client, reproduce: Reproduce) -> None:
    subject = case([tensor("lambda", 0)], [call("torch", "exp", "lambda")], "torch")
    summary = '"""\nraise SystemExit(7)\n""" \\x \x00'
    assert (
        reproduce(subject, claim("element", subject="torch", expected=1, summary=summary))[0] == 0
    )
    for name in ("x0=print()", "x0\n", ""):
        answer = worker.reproducer(case([tensor(name, 0)], [], "x0"), claim("completes"))
        assert "is not a name" in answer["failure"]
