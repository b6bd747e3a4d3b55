"""Options and files, as people write them."""

from __future__ import annotations

import json
import shutil
import sqlite3
from contextlib import closing

import jsonschema
import pytest

from client import ROOT, SINC
from nights import rows

BRIEF = ["--cases", "4", "--statements", "1", "--jobs", "1", "--audit", "0", "--json"]
SAVED_STORE = ROOT / "tests/fixtures/format-1/store"
SAVED_FINDING = "1f4b9ef9"


@pytest.fixture
def no_corpus(tmp_path):
    (tmp_path / "empty").mkdir()
    return ["--corpus", "empty"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (["sin, cos"], {"sin", "cos"}),
        (["sin,", "cos"], {"sin", "cos"}),
        (["torch.sin,torch.Tensor.cos,exp_"], {"sin", "cos", "exp"}),
        (["torch.nn.functional.gelu F.relu_"], {"gelu", "relu"}),
        (["torch.linalg.det,torch.special.i0"], {"det", "i0"}),
        (["aten.sin,aten::cos,torch.ops.aten.linalg_det.default"], {"sin", "cos", "det"}),
        (["F.unfold"], {"im2col"}),
    ],
)
def test_an_op_by_any_of_its_names(run, typed, meant):
    assert {op["name"] for op in run("ops", "--ops", *typed, "--json")["ops"]} == meant


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("float32", "f32"), ("torch.float", "f32"), ("half", "f16"), ("torch.bfloat16", "bf16")],
)
def test_a_type_by_any_of_its_names(run, tmp_path, typed, meant):
    (file,) = run("gen", "--ops", "sin", "--dtype", typed, "--cases", "1", "--json")["files"]
    assert json.loads((tmp_path / file).read_text())["inputs"][0]["dtype"] == meant


@pytest.mark.parametrize(
    ("typed", "seconds"),
    [("1h30m", 5400), ("90min", 5400), ("1.5h", 5400), ("1 hour 30 s", 3630), ("2d", 172800)],
)
def test_a_duration(run, tmp_path, no_corpus, typed, seconds):
    run("fuzz", "--ops", "sin", "--time", typed, *no_corpus, *BRIEF)
    assert rows(tmp_path / "gradfuzz-out", "SELECT budget FROM runs") == [(f"4 {seconds}",)]


def test_any_spelling_resumes_a_run_of_the_first_release(run, tmp_path, no_corpus):
    clean = ["--ops", "sin,cos", "--dtype", "f32,f64", "--time", "5400", "--memory", "8g"]
    typed = ["--ops", "torch.sin, cos, sin_", "--dtype", "torch.float32, double"]
    typed += ["--time", "1h30m", "--memory", "8GB"]
    first = run("fuzz", *clean, *no_corpus, *BRIEF)
    fresh = run("fuzz", *typed, *no_corpus, *BRIEF, "--out", "other")
    assert fresh["coverage"] == first["coverage"]
    with closing(sqlite3.connect(tmp_path / "gradfuzz-out/store.sqlite")) as database, database:
        database.execute(
            "UPDATE runs SET finished = 0, last_case = 7, recipe = version || ?",
            [' 1 [["f32","f64"],["sin","cos"],1,-1,true,{}]'],
        )
    resumed = run("fuzz", *typed, *no_corpus, *BRIEF)
    assert (resumed["resumed_at"], resumed["cases"]) == (4, 3)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["fuzz", "--time", "1h30"], "is not a duration"),
        (["fuzz", "--time", "30m1h"], "is not a duration"),
        (["fuzz", "--memory", "8"], "is not a size"),
        (["gen", "--dtype", "float"], "is not f64"),
        (["gen", "--ops", "torch.sine"], 'no op "torch.sine"'),
        (["gen", "--ops", "det_"], 'no op "det_"'),
        (["gen", "--ops", " , "], "--ops: its list is empty"),
        (["fuzz", "--cases", "1", "--engine", ""], "--engine: its value is empty"),
        (["gen", "--out", ""], "--out: its value is empty"),
        (["gen", "--out=", "--cases=1"], "--out: its value is empty"),
        (["check", SINC, "--python", ""], "--python: its value is empty"),
        (["merge", ""], "argument 2: its value is empty"),
    ],
)
def test_what_is_empty_or_unclear_is_refused(run, tmp_path, arguments, words):
    assert words in run(*arguments, "--json", status=2)["error"]
    assert list(tmp_path.iterdir()) == []


def test_findings_are_filtered_by_any_name_of_an_op(run, no_corpus):
    fault = ["--fault", "float32-gradient-off", "--dtype", "fp32", "--ops", "tanh"]
    found = run("fuzz", *fault, *no_corpus, *BRIEF, status=1)["findings"]
    listed = run("findings", "--ops", "cos, torch.tanh", "--json")["findings"]
    assert [one["id"] for one in listed] == [one["id"] for one in found]
    assert run("findings", "--ops", "cos", "--json")["findings"] == []
    assert 'no op "tahn"' in run("findings", "--alarms", "--ops", "tahn", status=2).stderr


@pytest.mark.parametrize(("space", "end"), [(" ", "\r"), ("\u00a0", "\r\n")])
def test_marks_from_another_editor(run, tmp_path, space, end):
    marks = shutil.copytree(SAVED_STORE, tmp_path / "gradfuzz-out") / "marks.txt"
    marks.write_bytes(f"# ours{end}{SAVED_FINDING}{space}accepted{space}soon{end}".encode())
    assert run("findings", "--json")["findings"][0]["mark"]["note"] == "soon"
    marks.write_bytes(f"# ours{end}{end}oops{end}".encode())
    assert "marks.txt: line 3" in run("findings", status=2).stderr


def test_true_and_false_are_data_of_a_bool_alone(run, tmp_path):
    schema = json.loads((ROOT / "docs/reference/case.schema.json").read_text())

    def shown(dtype, data, status=0):
        tensor = {"name": "m", "dtype": dtype, "shape": [2], "data": data}
        case = {"format": "gradfuzz-case", "version": 1, "inputs": [tensor], "outputs": ["m"]}
        (tmp_path / "case.json").write_text(json.dumps(case))
        assert jsonschema.Draft202012Validator(schema).is_valid(case) == (status == 0)
        return run("show", "case.json", status=status)

    assert shown("bool", [True, False]).stdout == shown("bool", [1, 0]).stdout
    assert "inputs[0].data[0]: expected a number" in shown("f64", [True, False], status=2).stderr


def test_the_nan_of_pythons_json_module_gets_its_remedy(run, tmp_path):
    (tmp_path / "case.json").write_text(json.dumps({"data": float("nan")}, indent=1))
    message = run("show", "case.json", status=2).stderr
    assert 'case.json: line 2: JSON has no NaN or Infinity; write "nan"' in message
