"""Each Python engine but `torch`, against the real framework.

`./run test` runs a short form for the frameworks that it installs; `./run test engines` runs all.
"""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from cases import GRAD, call, case, leaf, query, tensor, update
from client import ROOT
from gradfuzz.engines import ENGINES

CORPUS = ROOT / "corpus"


class Engine(NamedTuple):
    name: str
    cases: int
    own_calls: tuple[str, ...]
    """What reproducers of a branch, two loops and a checkpoint must show between them."""
    is_quick: bool = False
    python: str = ""


EXPECTED = [
    Engine("paddle", 300, ("paddle.grad(", "recompute("), True),
    Engine("paddle-static", 48, ("nn.cond(", "nn.while_loop(", "static.gradients("), True),
    Engine("jax", 100, ("lax.cond(", "lax.scan(", "jax.checkpoint(", "jax.vjp("), True),
    Engine("jax-jit", 100, ("lax.cond(", "lax.scan(", ".compile()"), True),
    Engine("torch-func", 600, ("torch.func.vjp(",), True),
    Engine("torch-compile", 24, ("torch.cond(", '"fullgraph": True', "use_reentrant=False")),
    Engine("torch-aot", 40, ("torch.cond(", "aot_eager_decomp_partition"), True),
    Engine("tensorflow", 100, ("tf.cond(", "tf.while_loop(", "tf.recompute_grad(")),
    Engine("tinygrad", 30, (".gradient(",)),
    Engine("mlx", 1000, ("mx.vjp(", "mx.checkpoint(")),
]


@pytest.fixture
def in_full(request):
    return request.config.getoption("--every-engine")


@pytest.fixture(params=[name for name in ENGINES if name != "torch"])
def engine(request, gradfuzz, in_full):
    engine = {expected.name: expected for expected in EXPECTED}[request.param]
    if not engine.is_quick and not in_full:
        pytest.skip("only in `./run test engines`")
    record = gradfuzz.parents[1] / "share/gradfuzz/interpreters" / engine.name.partition("-")[0]
    assert record.exists(), f"run `./run python {engine.name}`"
    return engine._replace(python=record.read_text().strip())


def status_of(engine: Engine, script: Path) -> int:
    done = subprocess.run([engine.python, "-I", script], capture_output=True, text=True)
    assert "NameError" not in done.stderr, done.stderr
    return done.returncode


def test_a_seeded_campaign_compares_most_cases_and_finds_only_known_bugs(run, engine):
    # With mutants, each new entry of the corpus would change the cases.
    budget = ["--cases", str(engine.cases), "--no-mutants", "--size", "small"]
    # A share of a few programs would be left to chance.
    budget += ["--value-sets", "2"] * (engine.cases <= 100)
    summary = run("fuzz", "--engine", engine.name, *budget, "--json")
    assert summary["cases"] == engine.cases
    # A quarter of the cases of an engine that compiles update an input, and most are refused.
    refused = summary["refusals"]
    assert refused <= 0.25 * engine.cases
    assert summary["passed"] - refused + summary["failed"] >= 0.8 * (engine.cases - refused)
    assert summary["oracle_faults"] == 0
    # A known bug that reads freed memory may be flaky, so the status is not what tells.
    assert [one["title"] for one in summary["findings"] if "corpus_entry" not in one] == []


def test_the_adapter_conforms(run, engine, in_full):
    slow = engine.name == "torch-compile" or (
        engine.name.startswith(("jax", "torch-aot")) and not in_full
    )
    ops = ["--ops", "gelu,conv1d,avg_pool2d,scatter"] if slow else []
    assert run("conform", "--engine", engine.name, *ops, "--json")["ok"] > 10


def test_the_corpus_replays_as_recorded(run, engine):
    entries = run("corpus", "--engine", engine.name, "--json")["entries"]
    assert {entry["status"] for entry in entries} == {"known", "expected"}


def test_the_reproducers_in_the_corpus_fail_with_only_the_framework(run, engine, in_full):
    version = run("engines", "--engine", engine.name, "--json")["engines"][0]["version"]
    failure = {"engine": engine.name, "version": version, "outcome": "fail"}.items()
    scripts = [
        script
        for script in sorted(CORPUS.glob(f"bugs/{engine.name.partition('-')[0]}/*/repro.py"))
        if any(
            failure <= expected.items()
            for expected in json.loads(script.with_name("entry.json").read_text())["expected"]
        )
    ]
    assert scripts
    for script in scripts if in_full else scripts[:2]:
        assert status_of(engine, script) == 1, script


def test_reproducers_show_the_frameworks_own_calls_and_run(run, engine, tmp_path, in_full):
    if engine.name in ("torch-func", "torch-aot", "paddle-static") and not in_full:
        pytest.skip("only in `./run test engines`")
    sources = ""
    has_c128 = engine.name not in ("paddle-static", "tinygrad", "mlx")
    for file in sorted(CORPUS.glob("conformance/*.json"))[16 : 21 if has_c128 else 20]:
        written = run("repro", file, "--engine", engine.name, "--json")
        sources += written["source"]
        (tmp_path / "repro.py").write_text(written["source"])
        assert status_of(engine, tmp_path / "repro.py") == (written["outcome"] == "fail"), file
    assert [own for own in engine.own_calls if own not in sources] == []


@pytest.fixture
def check(run, tmp_path):
    def printed(subject, engine, status=0):
        file = tmp_path / "case.json"
        file.write_text(json.dumps(subject))
        return run("check", file, "--engine", engine, status=status).stdout

    return printed


def test_a_mask_may_be_a_result_of_a_vmap_with_gradients_for_each_row(check):
    inputs = [leaf("x0", [1, 2]), tensor("x1", 1.5)]
    statements = [
        {**call("v0", "lt", "x0 x1"), "vmap": [0, None]},
        {**call("v1", "where", "v0 x0 x1"), "vmap": [0, 0, None]},
    ]
    subject = case(inputs, statements, "v1", [GRAD], [tensor("u0", [1, 1])])
    assert "1 passed" in check({**subject, "version": 2, "styles": ["per-sample"]}, "jax")


def test_gradients_for_each_row_may_be_refused_after_an_update_of_any_operand(check):
    inputs = [tensor("x0", 1), leaf("x1", 1), tensor("x2", [2])]
    statements = [
        {**call("v0", "lt", "x0 x2"), "vmap": [None, 0]},
        {**call("v1", "where", "v0 x1 x1"), "vmap": [0, None, None]},
    ]
    queries = [update("x0", "u1"), query("g0", "grad", "v1", "x1", "u0")]
    subject = case(inputs, statements, "v1", queries, [tensor("u0", [1]), tensor("u1", 5)])
    assert "1 passed" in check({**subject, "version": 2, "styles": ["per-sample"]}, "torch")


def test_a_copy_under_vmap_may_have_rows_in_its_source_alone(check):
    statements = [{**call("v0", "copy", "x0 x1"), "vmap": [None, 0]}]
    inputs = [leaf("x0", 1), leaf("x1", [2, 3])]
    asked = query("g0", "grad", "v0", "x1", "u0")
    subject = case(inputs, statements, "v0", [asked], [tensor("u0", [1, 2])])
    assert "1 passed" in check({**subject, "version": 2}, "torch")


def test_a_slice_of_all_of_a_tensor_is_another_value_in_a_static_graph(check):
    whole = call("v0", "slice", "x0", dim=0, start=0, end=1, step=1)
    asked = query("g0", "grad", "x0", "v0", "u0")
    subject = case([leaf("x0", [1])], [whole], "x0", [asked], [tensor("u0", [1])])
    assert "1 passed" in check(subject, "paddle-static")


def test_paddles_renorm_keeps_the_gradient_of_a_tiny_element(check):
    shrunk = call("v0", "renorm", "x0", p=3, dim=0, maxnorm=1)
    inputs, seeds = [leaf("x0", [-1e-30, 2], [1, 2])], [tensor("u0", [0, 2], [1, 2])]
    subject = case(inputs, [shrunk], "v0", [query("g0", "grad", "v0", "x0", "u0")], seeds)
    assert "1 passed" in check(subject, "paddle")


def test_a_type_that_jax_declines_is_no_finding(check):
    inputs = [tensor("x0", [1, 1], [], dtype="c128"), tensor("x1", 3, dtype="i64")]
    subject = case(inputs, [call("v0", "ldexp", "x0 x1")], "v0", seeds=[])
    assert "1 unsupported" in check({**subject, "version": 2}, "jax", status=3)


def test_a_bug_of_the_first_call_alone_is_reduced_as_far_as_any(run, tmp_path):
    numbers = [0, -1.62, -1.575, 0, -1.652, -1.62, 0, 0, 3, 2, 0, 0.792]
    matrices = leaf("x0", numbers * 2, [2, 2, 3], dtype="c128")
    cotangent = tensor("u0", numbers * 2, [2, 3, 2], dtype="c128")
    asked = query("g0", "grad", "v0", "x0", "u0")
    subject = case([matrices], [call("v0", "pinv", "x0")], "v0", [asked], [cotangent])
    (tmp_path / "case.json").write_text(json.dumps({**subject, "version": 2}))
    reduced = run("reduce", "case.json", "--engine", "torch-aot", "--json")
    assert reduced["title"] == "wrong-value in pinv (c128)"
    assert "{1+1j, 1+1j}" in run("show", reduced["case"]).stdout


def test_a_gpu_that_is_not_there_is_an_error(run, engine):
    arguments = ["--engine", engine.name, "--device", "cuda:99", "--cases", "1"]
    assert "there is no device cuda:99" in run("fuzz", *arguments, status=3).stderr


def test_a_missing_framework_gets_the_command_that_mends_it(run):
    done = run("fuzz", "--engine", "paddle-static", "--python", sys.executable, status=3)
    assert "-m pip install paddlepaddle`" in done.stderr
    assert "./run python paddle-static" in done.stderr


def test_torch_compile_does_not_pass_by_running_eagerly(run, monkeypatch):
    monkeypatch.setenv("TORCHDYNAMO_DISABLE", "1")
    file = CORPUS / "conformance" / "04-reverse.json"
    (result,) = run("check", file, "--engine", "torch-compile", "--json", status=3)["results"]
    assert "ran the program eagerly" in result["reason"]


def test_kinks_shows_each_engines_choice(run):
    kinks = run("kinks", "--engine", "libtorch,jax-jit", "--json")["kinks"]
    slopes = {kink["title"]: kink["slopes"] for kink in kinks}
    assert slopes["abs(0)"] == {"libtorch": [0], "jax-jit": [1]}
    assert slopes["amax([1, 1])"]["libtorch"] == [0.5, 0.5]
