"""Files past the limits, under caps on memory and processor time."""

from __future__ import annotations

import json
import resource
import subprocess

import pytest

X = {"name": "x", "grad": True, "shape": [1], "data": [1]}


def case(*statements, inputs=(X,)):
    fields = {"inputs": inputs, "statements": statements, "outputs": ["x"]}
    return json.dumps({"format": "gradfuzz-case", "version": 1, **fields})


def call(op, *operands, result="y", **attributes):
    return {"results": [result], "op": op, "operands": operands, "attributes": attributes}


def loops(depth, trips, *inner):
    body = {
        "index": f"i{depth}",
        "statements": [loops(depth - 1, trips, *inner)] if depth > 1 else inner,
    }
    return {"for": trips, "body": body}


WIDE = call("expand", "x", size=[1400, 1400])
PAST_A_LIMIT = {
    "nested more than 80 deep": lambda: "[" * 10_000_000,
    "past the limit of 10000 fields": lambda: json.dumps({str(i): 0 for i in range(300_000)}),
    "past the limit of 64 MiB": lambda: " " * (65 << 20),
    "blocks are nested more than 16 deep": lambda: case(loops(17, 1)),
    "0 to 10000 trips": lambda: case(loops(1, 10**12)),
    "200000 executed statements": lambda: case(loops(8, 10_000, call("sin", "x"))),
    "has 9 axes": lambda: case(inputs=[{**X, "shape": [1] * 9}]),
    "past the limit of 268435456 elements": lambda: case(inputs=[{**X, "shape": [10**6] * 3}]),
    "needs 200000000 numbers": lambda: case(inputs=[{**X, "shape": [2 * 10**8]}]),
    "past the limit of 2097152 elements": lambda: case(call("expand", "x", size=[10**6, 10**6])),
    "scalar steps": lambda: case(WIDE, call("matmul", "y", "y", result="z")),
}


def capped(gradfuzz, *arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    return subprocess.run(
        [gradfuzz, *arguments], capture_output=True, text=True, errors="replace", preexec_fn=cap
    )


@pytest.mark.parametrize("words", PAST_A_LIMIT)
def test_a_case_past_a_limit_is_refused(gradfuzz, tmp_path, words):
    file = tmp_path / "large.json"
    file.write_text(PAST_A_LIMIT[words]())
    done = capped(gradfuzz, "check", file)
    file.unlink()
    assert done.returncode == 2
    assert "large.json: " in done.stderr
    assert words in done.stderr
