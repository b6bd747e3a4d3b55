"""Stages and styles, as a user of the command meets them."""

from __future__ import annotations

import json
import subprocess
import sys

from client import ROOT

BUGS = ROOT / "corpus/bugs/torch"
STYLES = (
    *("dynamic-shapes", "called-twice", "rolled-loops", "graph-breaks", "custom-function"),
    *("func-grad", "compiled-autograd"),
)


def test_an_eager_bug_is_reduced_and_reproduced_with_no_compiler(run, tmp_path):
    case = BUGS / "torch-as-strided-scatter-input-gradient/case.json"
    finding = run("reduce", case, "--engine", "torch-aot", "--json")
    assert finding["stage"] == "torch"
    assert "compile" not in (tmp_path / finding["repro"]).read_text()
    assert (
        "stage of the engine that shows it is `torch`" in (tmp_path / finding["report"]).read_text()
    )


def test_a_bug_before_code_generation_is_put_down_to_torch_aot(run, tmp_path):
    case = BUGS / "torch-aot-as-strided-overlap/case.json"
    finding = run("reduce", case, "--engine", "torch-compile", "--json")
    assert finding["stage"] == "torch-aot"
    script = tmp_path / finding["repro"]
    assert "aot_eager_decomp_partition" in script.read_text()
    done = subprocess.run([sys.executable, "-I", script], capture_output=True, text=True)
    assert (done.returncode, "The right value is" in done.stdout) == (1, True), done.stderr


def test_a_case_passes_in_each_style_and_so_does_its_reproducer(run, tmp_path):
    for style in STYLES:
        name = "18-for.json" if style == "rolled-loops" else "16-view.json"
        case = json.loads((ROOT / "corpus/conformance" / name).read_text())
        case["inputs"][0]["grad"] = True
        case["seeds"] = [{"name": "u", "shape": [2], "data": [0.6, -1.1]}]
        gradient = {"of": ["y"], "wrt": ["x"], "cotangents": ["u"], "results": ["g"]}
        case["queries"] = [{"query": "grad", **gradient}]
        (tmp_path / f"{style}.json").write_text(
            json.dumps({**case, "version": 2, "styles": [style]})
        )
    results = run("check", tmp_path, "--engine", "torch-aot", "--json")["results"]
    assert [result["outcome"] for result in results] == ["pass"] * len(STYLES)

    case["styles"] = ["dynamic-shapes", "called-twice", "func-grad"]
    (tmp_path / "all.json").write_text(json.dumps({**case, "version": 2}))
    source = run("repro", "all.json", "--engine", "torch-aot").stdout
    assert "called_twice(after_another_size(compiled_func_grad(program" in source
    done = subprocess.run([sys.executable, "-I", "-c", source], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_reduce_saves_what_it_has_when_its_time_is_up(run):
    arguments = ["--fault", "float32-gradient-off", "--json"]
    run(
        "gen",
        "--statements",
        "12",
        "--ops",
        "tanh",
        "--dtype",
        "f32",
        "--cases",
        "1",
        "--out",
        "long",
    )
    case = "long/case-1-000000.json"
    cut = run("reduce", case, *arguments, "--time", "0.000001")
    assert cut["statements"] > 5
    assert run("reduce", cut["case"], *arguments)["statements"] == 1
