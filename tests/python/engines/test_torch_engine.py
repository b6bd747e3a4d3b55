"""What the engine `torch` makes of cases."""

from __future__ import annotations

import json
import subprocess
from pathlib import Path
from typing import Any

import pytest
import torch

from cases import EXAMPLES, GRAD, JVP, call, case, cube, leaf, query, tensor, update
from client import HELLO, Client
from gradfuzz.case import Array, Given
from gradfuzz.engines.torch.eager import TorchEager


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(worker: Client, name: str) -> None:
    example = EXAMPLES[name]
    reply = worker.run(example.case)
    assert [answer["status"] for answer in reply["queries"]] == ["ok"] * len(
        example.case["queries"]
    )
    result = reply["queries"][-1]["results"][-1]
    assert (result and result["data"]) == example.answer


@pytest.mark.parametrize("layout", ["contiguous", "transposed", "strided"])
@pytest.mark.parametrize(
    ("dtype", "data"),
    [
        ("f64", [-0.0, 5e-324, 0.1, "inf", "-inf", "nan"]),
        ("f32", [-0.0, 2.0**-149, 1 + 2.0**-23, "inf", "-inf", "nan"]),
        ("f16", [-0.0, 2.0**-24, 65504, "inf", "-inf", "nan"]),
        ("bf16", [-0.0, 2.0**-126, 2.0**127, "inf", "-inf", "nan"]),
        ("i64", [0, -1, 2**53, 3, 4, 5]),
        ("bool", [1, 0, 0, 1, 1, 1]),
    ],
)
def test_elements_come_back_exactly(
    worker: Client, layout: str, dtype: str, data: list[Any]
) -> None:
    reply = worker.run(case([tensor("x0", data, [2, 3], dtype=dtype, layout=layout)], [], "x0"))
    for array in reply["outputs"][0], reply["given"][0]:
        assert (array["dtype"], array["shape"]) == (dtype, [2, 3])
        assert list(map(repr, array["data"])) == [repr(float(element)) for element in data]


@pytest.mark.parametrize(
    ("layout", "strides", "offset"),
    [
        ("contiguous", (3, 1), 0),
        ("transposed", (1, 2), 0),
        ("strided", (6, 2), 1),
        ("broadcast", (0, 0), 0),
    ],
)
def test_layout(layout: str, strides: tuple[int, int], offset: int) -> None:
    array = Array("f64", [2, 3], memoryview(bytearray(48)))
    differentiated = layout != "broadcast"
    made = TorchEager("cpu").make(Given("x0", array, layout, differentiated))
    assert (made.stride(), made.storage_offset()) == (strides, offset)
    assert (made.is_leaf, made.requires_grad) == (True, differentiated)


def test_outputs_are_read_before_an_update_and_inputs_after(worker: Client) -> None:
    view = call("v0", "unsqueeze", "x0", dim=0)
    reply = worker.run(case([leaf("x0", 2)], [view], "v0", [update("x0", "u1")]))
    assert reply["outputs"][0]["data"] == [2]
    assert [array["data"] for array in reply["given"]] == [[12], [1], [10]]


def test_a_refusal_ends_the_queries(worker: Client) -> None:
    later = query("g1", "grad", "v1", "x1", "u0")
    reply = worker.run(cube(update("x0", "u1"), {**GRAD, "keep_graph": True}, later))
    assert reply["status"] == "ok"
    assert [answer["status"] for answer in reply["queries"]] == ["ok", "refused"]


def test_forward_over_forward_is_unsupported(worker: Client) -> None:
    reply = worker.run(cube(JVP, query("g1", "jvp", "g0", "x0", "u0")))
    assert [answer["status"] for answer in reply["queries"]] == ["ok", "unsupported"]


@pytest.mark.parametrize(
    ("statement", "status", "message"),
    [
        (call("v0", "matmul", "x0 x0"), "error", "RuntimeError"),
        (call("v0", "print", "x0"), "unsupported", "no mapping for print"),
        (call("", "softmax", "x0", dim=0), "unsupported", "in-place form of softmax"),
        # As source this would be valid; as a value it is not one of gelu's choices.
        (call("v0", "gelu", "x0", approximate="'tanh'"), "error", "approximate"),
    ],
)
def test_a_program_that_fails(
    worker: Client, statement: dict[str, Any], status: str, message: str
) -> None:
    reply = worker.run(case([tensor("x0", 2)], [statement], "x0"))
    assert reply["status"] == status
    assert message in reply["message"]


@pytest.mark.parametrize(
    ("text", "status", "spoiled"),
    [
        ("Output 0 is a view and its base or another view of its base has been modified inplace",
         "refused", False),
        ("derivative for aten::hardsigmoid_backward is not implemented", "unsupported", False),
        ("\"erf_cpu\" not implemented for 'Half'", "unsupported", False),
        ("ZeroTensors are immutable", "error", False),
        ("unsupported operation: more than one element of the written-to tensor", "error", False),
        ("CUDA error: device-side assert triggered", "error", True),
    ],
)  # fmt: skip
def test_classification(text: str, status: str, spoiled: bool) -> None:
    failure = TorchEager("cpu").classify(RuntimeError(text))
    assert (failure.status, failure.spoiled) == (status, spoiled)


def test_auto_takes_a_gpu_if_there_is_one(worker: Client) -> None:
    device = worker.ask({**HELLO, "device": "auto"})["device"]
    worker.ask(HELLO)
    assert device == ("cuda:0" if torch.cuda.is_available() else "cpu")


def test_every_op_of_the_table_is_mapped(worker: Client, gradfuzz: Path) -> None:
    table = json.loads(subprocess.check_output([gradfuzz, "ops", "--json"]))["ops"]
    info = worker.ask(HELLO)
    assert set(info["ops"]) == {op["name"] for op in table}
    assert set(info["in_place_ops"]) == {op["name"] for op in table if op["in_place"]}


def test_generated_programs_run(worker: Client, generated: list[Any]) -> None:
    replies = map(worker.run, generated)
    errors = {reply["message"] for reply in replies if reply["status"] != "ok"}
    # That is torch-attention-mask-of-low-rank in the corpus.
    assert errors <= {"IndexError: Dimension specified as -2 but tensor has no dimensions"}
