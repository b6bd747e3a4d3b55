"""A worker is told that a right number is wrong, and its snippet has to print that number."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest

from cases import (
    EXAMPLES,
    GRAD,
    GRAD_WITH_GRAPH,
    call,
    case,
    claim,
    cube,
    leaf,
    query,
    tensor,
    update,
)
from client import HELLO, Client
from gradfuzz.folding import Operand, folded
from gradfuzz.snippet.inlining import inlined

SINE = case([leaf("x0", 0.0)], [call("v1", "sin", "x0")], "v1", [GRAD])
NOT_SHOWN = {"failure": "the short form of the case was run, and did not show the same defect"}


def about_last(subject: Any, values: list[float], shape: list[int]) -> Any:
    name = subject["queries"][-1]["results"][-1]
    return claim("element", subject=name, element=len(values) - 1, shape=shape, expected=-77)


def test_it_is_what_a_person_would_write(worker: Client) -> None:
    queries = [GRAD_WITH_GRAPH, query("g1", "grad", "g0", "x0", "u0")]
    subject = case([leaf("x0", 0)], [call("v1", "exp", "x0")], "v1", queries)
    assert worker.snippet(subject, claim("element", subject="g1", expected=0.5), engine=1) == {
        "source": "import torch\n\n"
        "x = torch.tensor(0.0, dtype=torch.float64, requires_grad=True)\n"
        "y = torch.exp(x)\n"
        "g0, = torch.autograd.grad(y, x, create_graph=True)\n"
        "g1, = torch.autograd.grad(g0, x)\n"
        "print(g1.item())  # should be 0.5\n",
        "output": "1.0\n",
    }


@pytest.mark.parametrize("name", [name for name in EXAMPLES if EXAMPLES[name].answer])
def test_example(worker: Client, name: str) -> None:
    subject, values = EXAMPLES[name]
    shape = worker.run(subject)["queries"][-1]["results"][-1]["shape"]
    answer = worker.snippet(subject, about_last(subject, values, shape), engine=values[-1])
    assert float(answer.get("output", "nan")) == pytest.approx(values[-1]), answer


def _ways_of_running() -> dict[str, tuple[Any, str]]:
    ones = [tensor("u0", [1.0] * 16), tensor("u1", [2.0] * 16)]
    x = leaf("x0", [0.25 * i for i in range(16)])

    def of(statement: Any, *inputs: Any, **fields: Any) -> Any:
        return {**case([x, *inputs], [statement], "v1", [GRAD], ones), "version": 2, **fields}

    sine = call("v1", "sin", "x0")
    rows = [{**GRAD, "keep_graph": True}, query("g1", "grad", "v1", "x0", "u1")]
    dropout = call("v1", "dropout", "x0 x1", p=0.5, train=True)
    return {
        "vmap": (of({**sine, "vmap": [0]}), "torch.vmap("),
        "autocast": (of({**sine, "autocast": ["bf16"]}), "autocast("),
        "random": (of(dropout, tensor("x1", [1.0] * 16), random_seed=7), "torch.manual_seed(7)"),
        "batched": (of(sine, queries=rows, styles=["batched-directions"]), "batched(query, "),
    }


@pytest.mark.parametrize("way", _ways_of_running())
def test_it_runs_the_program_in_the_same_way(worker: Client, way: str) -> None:
    subject, words = _ways_of_running()[way]
    values = worker.run(subject)["queries"][-1]["results"][-1]["data"]
    answer = worker.snippet(subject, about_last(subject, values, [16]), engine=values[-1])
    assert words in answer.get("source", ""), answer
    assert float(answer["output"]) == pytest.approx(values[-1])


@pytest.mark.parametrize("layout", ["contiguous", "strided", "broadcast", "conjugated"])
def test_a_complex_input(worker: Client, layout: str) -> None:
    z = leaf("x0", [3, 4, 3, 4], [2], dtype="c128", layout=layout)
    subject = case([z], [call("v0", "abs", "x0")], "v0")
    answer = worker.snippet(subject, claim("element", subject="v0", shape=[2]), engine=5)
    assert answer.get("output") == "5.0\n", answer


@pytest.mark.parametrize("given", [0.9, "nan", None])
def test_another_number_is_not_the_defect(worker: Client, given: Any) -> None:
    assert worker.snippet(SINE, claim("element", subject="g0"), engine=given) == NOT_SHOWN


def test_no_gradient(worker: Client) -> None:
    subject = cube(query("g0", "grad", "v1", "x1", "u0"))
    assert worker.snippet(subject, claim("element", subject="g0", expected=3))["output"] == "None\n"


def test_an_output_in_no_graph(worker: Client) -> None:
    subject = case([leaf("x0", 1)], [call("v1", "detach", "x0")], "v1", [GRAD])
    answer = worker.snippet(subject, claim("element", subject="g0", expected=1))
    assert answer["source"].endswith("print(y.requires_grad)  # should be True\n")
    assert answer["output"] == "False\n"


def test_only_the_same_shape_counts(worker: Client) -> None:
    about = claim("shape", subject="g0", shape=[3])
    answer = worker.snippet(SINE, about, message="g0 is f64[], and should be f64[3]")
    assert answer["output"] == "torch.Size([])\n"
    assert worker.snippet(SINE, about, message="g0 is f64[2], and should be f64[3]") == NOT_SHOWN


def test_only_the_same_exception_counts(worker: Client) -> None:
    subject = cube(update("x0", "u1"), GRAD)
    message = worker.run(subject)["queries"][-1]["message"]
    answer = worker.snippet(subject, claim("completes"), message=message)
    assert answer["output"].startswith("RuntimeError: one of the variables needed")
    assert "with torch.no_grad():\n    x.add_(u)\n" in answer["source"]
    assert worker.snippet(subject, claim("completes"), message="RuntimeError: other") == NOT_SHOWN


def test_a_hang_is_not_shown_by_a_run_that_ends(worker: Client) -> None:
    assert worker.snippet(SINE, claim("survives"), kind="hang") == NOT_SHOWN


def test_a_crash_takes_its_preload_along_and_spares_the_worker(tmp_path: Path) -> None:
    preload = tmp_path / "crash.py"
    preload.write_text("import os, torch\ntorch.sin = lambda x: os.kill(os.getpid(), 9)\n")
    with Client() as client:
        client.ask({**HELLO, "options": {"preload": str(preload)}})
        message = "the worker was killed by signal 9 (Killed)"
        answer = client.snippet(SINE, claim("survives"), kind="crash", message=message)
        assert client.run(cube(GRAD))["status"] == "ok"
    assert answer["output"].startswith("(killed by signal 9")
    assert str(tmp_path) not in answer["source"]
    assert subprocess.run([sys.executable, "-c", answer["source"]]).returncode == -9


def test_a_run_is_stopped_at_its_time_limit(worker: Client) -> None:
    body = {"index": "i0", "carried": [], "statements": [], "yield": []}
    endless = {"for": 10**12, "initial": [], "body": body}
    subject = case([tensor("x0", 1)], [endless, call("v0", "sin", "x0")], "v0")
    answer = worker.snippet(subject, claim("survives", seconds=0.1), kind="hang")
    assert answer["output"] == "(still running after 0.1 s)\n"


def test_defaults_and_constant_choices_are_left_out(worker: Client) -> None:
    attention = call("v0", "scaled_dot_product_attention", "x0 x0 x0", is_causal=False, scale=0.0)
    attention["operands"] += [None, None]
    subject = case([tensor("x0", [2], [1, 1, 1, 1])], [attention], "v0")
    about = claim("element", subject="v0", shape=[1, 1, 1, 1])
    assert "attn_mask=None, is_causal" in worker.reproducer(subject, about)["source"]
    source = worker.snippet(subject, about, engine=2)["source"]
    assert "y = F.scaled_dot_product_attention(x, x, x)\n" in source


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("f(None if x0 is None else x0, not False, 0.0 or None)", "f(x0, True, None)"),
        ("f(*[x0, x0], -1 % x0.ndim, 1 / 6, 'é')", "f(x0, x0, 1, 1 / 6, 'é')"),
        ("(x0 if True else f()).g[(x0,)]({'a': f, 'b': g}['b'])", "x0.g[x0](g)"),
        ("x0[(slice(None),) * 1 + (x0,)]", "x0[:, x0]"),
        ("f(1 if x0 else 2, x0 == 1, 1.0 * x0)", "f(1 if x0 else 2, x0 == 1, 1.0 * x0)"),
    ],
)
def test_folding(text: str, result: str) -> None:
    assert folded(text, {"x0": Operand("x0", [2, 3])}) == result


def test_a_function_is_inlined_if_it_is_an_expression() -> None:
    definitions = {
        "shift": "def shift(x, by=None):\n    if by is None:\n        return x\n    return x + by",
        "pair": "def pair(x):\n    return f(x), x",
        "loop": "def loop(x):\n    for _ in x:\n        x = x + 1\n    return x",
    }
    text = "shift(x0, 2).sum() * shift(loop(x0))"
    assert inlined(text, definitions, {"x0": Operand("x0")}) == "(x0 + 2).sum() * loop(x0)"
    assert inlined("g(*pair(x0))", definitions, {}) == "g(f(x0), x0)"
