"""The manual's schema accepts what gradfuzz reads and writes, and rejects what it rejects."""

from __future__ import annotations

import copy
import json
import re
import subprocess
from pathlib import Path
from typing import Any

import jsonschema
import pytest

from cases import EXAMPLES
from client import ROOT

SCHEMA = json.loads((ROOT / "docs/reference/case.schema.json").read_text())
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)
CORPUS = sorted((ROOT / "corpus").rglob("case.json"))


def accepts(gradfuzz: Path, case: Any, folder: Path) -> bool:
    file = folder / "case.json"
    file.write_text(json.dumps(case))
    status = subprocess.run([gradfuzz, "show", file], check=False).returncode
    assert status in (0, 2)
    return status == 0


def test_the_schema_is_one() -> None:
    VALIDATOR.check_schema(SCHEMA)


def test_corpus() -> None:
    assert len(CORPUS) >= 5
    for file in CORPUS:
        VALIDATOR.validate(json.loads(file.read_text()))


def test_generated_cases(generated: list[Any]) -> None:
    for case in generated:
        VALIDATOR.validate(case)


def test_generated_large_cases(run, tmp_path) -> None:
    for file in run("gen", "--size", "large", "--cases", "200", "--json")["files"]:
        VALIDATOR.validate(json.loads((tmp_path / file).read_text()))


def test_the_examples_of_the_tests_and_the_docs(gradfuzz: Path, tmp_path: Path) -> None:
    page = (ROOT / "docs/reference/cases.md").read_text()
    documented = re.findall(r"```json\n(.*?)```", page, re.S)
    for case in [json.loads(documented[0]), *(example.case for example in EXAMPLES.values())]:
        VALIDATOR.validate(case)
        assert accepts(gradfuzz, case, tmp_path)


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("format", "other"),
        ("version", 3),
        ("comment", "an unknown field"),
        ("outputs", []),
        ("inputs/0/name", "0x"),
        ("inputs/0/dtype", "c32"),
        ("inputs/0/dtype", "i64"),
        ("inputs/0/layout", "broadcast"),
        ("inputs/0/shape", [-1]),
        ("inputs/0/shape", [1] * 9),
        ("inputs/0/data", ["NaN"]),
        ("inputs/0/data", [[2]]),
        ("statements/0", {"results": ["v0"]}),
        ("statements/0/results", []),
        ("statements/0/if", "x0"),
        ("statements/1/limit", 10001),
        ("statements/1/body", {"index": "i0", "carried": ["v2"], "yield": ["v2"]}),
        ("statements/1/body/statements/0/in_place", True),
        ("queries/0/query", "hessian"),
        ("queries/0/query", "jvp"),
        ("queries/0/wrt", ["x0", "x0"]),
    ],
)
def test_a_broken_case(gradfuzz: Path, tmp_path: Path, path: str, value: Any) -> None:
    case = place = copy.deepcopy(EXAMPLES["while"].case)
    *steps, last = [int(step) if step.isdigit() else step for step in path.split("/")]
    for step in steps:
        place = place[step]
    place[last] = value
    assert not VALIDATOR.is_valid(case)
    assert not accepts(gradfuzz, case, tmp_path)
