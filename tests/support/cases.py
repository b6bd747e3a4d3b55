"""Short ways to write cases and claims, and examples whose answers are worked out by hand."""

from __future__ import annotations

from typing import Any, Dict, NamedTuple

Json = Dict[str, Any]


def tensor(name: str, data: Any, shape: list[int] | None = None, **fields: Any) -> Json:
    if not isinstance(data, list):
        data, shape = [data], []
    shape = [len(data)] if shape is None else shape
    return {"name": name, "dtype": "f64", "shape": shape, "data": data, **fields}


def leaf(name: str, data: Any, shape: list[int] | None = None, **fields: Any) -> Json:
    return tensor(name, data, shape, grad=True, **fields)


def call(results: str, op: str, operands: str, **attributes: Any) -> Json:
    """With no results, the call is in place."""
    form = {"results": results.split()} if results else {"in_place": True}
    return {**form, "op": op, "operands": operands.split(), "attributes": attributes}


def block(statements: list[Json], yields: str, **fields: Any) -> Json:
    return {"statements": statements, "yield": yields.split(), **fields}


def query(results: str, kind: str, of: str, wrt: str, seeds: str, **flags: bool) -> Json:
    return {
        "query": kind,
        "of": of.split(),
        "wrt": wrt.split(),
        "tangents" if kind == "jvp" else "cotangents": seeds.split(),
        "results": results.split(),
        **flags,
    }


def update(target: str, delta: str) -> Json:
    return {"query": "update", "target": target, "delta": delta}


def case(
    inputs: list[Json],
    statements: list[Json],
    outputs: str,
    queries: list[Json] | None = None,
    seeds: list[Json] | None = None,
) -> Json:
    """Unless it is given others, it has the 0-d seeds u0 = 1 and u1 = 10."""
    return {
        "format": "gradfuzz-case",
        "version": 1,
        "inputs": inputs,
        "statements": statements,
        "outputs": outputs.split(),
        "seeds": [tensor("u0", 1), tensor("u1", 10)] if seeds is None else seeds,
        "queries": queries or [],
    }


def claim(check: str, **fields: Any) -> Json:
    return {
        "check": check,
        "summary": "Something is wrong",
        "element": 0,
        "expected": 0,
        "tolerance": 1e-9,
        "shape": [],
        "dtype": "f64",
        "seconds": 60,
        "runs": 1,
        **fields,
    }


def cube(*queries: Json, seeds: list[Json] | None = None) -> Json:
    """v1 = x0 ** 3 at 2, by way of v0 = x0 ** 2. The input x1 is not used."""
    statements = [call("v0", "square", "x0"), call("v1", "mul", "v0 x0")]
    return case([leaf("x0", 2), leaf("x1", 5)], statements, "v1", list(queries), seeds)


class Example(NamedTuple):
    case: Json
    answer: list[float] | None
    """The last result of the last query."""


GRAD = query("g0", "grad", "v1", "x0", "u0")
GRAD_WITH_GRAPH = {**GRAD, "keep_graph": True, "create_graph": True}
JVP = query("g0", "jvp", "v1", "x0", "u0")


def _branch(at: float) -> Json:
    """x0 ** 2 above 1, else -x0."""
    choice = {
        "results": ["v1"],
        "if": "v0",
        "then": block([call("v2", "square", "x0")], "v2"),
        "else": block([call("v3", "neg", "x0")], "v3"),
    }
    return case(
        [leaf("x0", at), tensor("x1", 1)], [call("v0", "gt", "x0 x1"), choice], "v1", [GRAD]
    )


def _squaring(start: float, limit: int) -> Json:
    """Squares x0 while it is below 10."""
    steps = [call("v3", "square", "v2"), call("v4", "lt", "v3 x1")]
    body = block(steps, "v3", index="i0", carried=["v2"], **{"continue": "v4"})
    loop = {"results": ["v1"], "while": "v0", "limit": limit, "initial": ["x0"], "body": body}
    inputs = [leaf("x0", start), tensor("x1", 10)]
    return case(inputs, [call("v0", "lt", "x0 x1"), loop], "v1", [GRAD])


def _swapping() -> Json:
    """Three times, a, b = b, a * x0[i]. From 1, 1 that leaves b = x0[0] * x0[2]."""
    steps = [call("v4", "select_at", "x0 i0", dim=0), call("v5", "mul", "v2 v4")]
    body = block(steps, "v3 v5", index="i0", carried=["v2", "v3"])
    loop = {"results": ["v0", "v1"], "for": 3, "initial": ["x1", "x1"], "body": body}
    return case([leaf("x0", [2, 3, 5]), tensor("x1", 1)], [loop], "v1", [GRAD])


def _weighted_sum(x: Json, weights: Json) -> Json:
    statements = [call("v0", "mul", "x0 x1"), call("v1", "sum", "v0", dim=[], keepdim=False)]
    return case([x, weights], statements, "v1", [GRAD])


EXAMPLES = {
    "grad": Example(cube(GRAD), [12]),
    "unused input": Example(cube(query("g0", "grad", "v1", "x1", "u0")), None),
    "intermediate": Example(cube(query("g0 g1", "grad", "v1", "x0 v0", "u1")), [20]),
    "backward accumulates, also where it was not asked": Example(
        cube(
            query("g0", "backward", "v1", "x1", "u0", keep_graph=True),
            query("g1", "backward", "v1", "x0", "u1"),
        ),
        [132],
    ),
    "forward": Example(cube(query("g0", "jvp", "v1", "x0", "u1")), [120]),
    "reverse over reverse": Example(
        cube(GRAD_WITH_GRAPH, query("g1", "grad", "g0", "x0", "u1")), [120]
    ),
    "penalty": Example(cube(GRAD_WITH_GRAPH, query("g1", "grad", "g0", "x0", "g0")), [144]),
    "forward over reverse": Example(cube(GRAD, query("g1", "jvp", "g0", "x0", "u1")), [120]),
    "reverse over forward": Example(cube(JVP, query("g1", "grad", "g0", "x0", "u1")), [120]),
    "in the cotangent": Example(
        cube(
            GRAD_WITH_GRAPH,
            query("g1", "grad", "g0", "u0", "u1"),
            seeds=[leaf("u0", 7), tensor("u1", 10)],
        ),
        [120],
    ),
    "derivative of no gradient": Example(
        cube(
            query("g0", "grad", "v1", "x1", "u0", keep_graph=True, create_graph=True),
            query("g1", "grad", "g0", "x0", "u1"),
        ),
        None,
    ),
    "update that spoils nothing": Example(cube(update("x1", "u1"), GRAD), [12]),
    "then": Example(_branch(3), [6]),
    "else": Example(_branch(0.5), [-1]),
    "while": Example(_squaring(2, limit=5), [32]),
    "while at its limit": Example(_squaring(2, limit=1), [4]),
    "while with no trip": Example(_squaring(11, limit=5), [1]),
    "for": Example(_swapping(), [5, 0, 2]),
    "write through a view": Example(
        case(
            [leaf("x0", [1, 2, 3, 4, 5, 6], [2, 3])],
            [
                call("v0", "clone", "x0"),
                call("v2", "slice", "v0", dim=-1, start=0, end=3, step=2),
                call("", "mul_scalar", "v2", other=-3.0),
                call("v3", "split", "v0", split_size=2, dim=0),
                call("v1", "sum", "v3", dim=[], keepdim=False),
            ],
            "v1",
            [GRAD],
        ),
        [-3, 1, -3, -3, 1, -3],
    ),
    "infinite attribute": Example(
        case(
            [leaf("x0", [1, -4, 2])],
            [call("v1", "vector_norm", "x0", dim=[], keepdim=False, ord="inf")],
            "v1",
            [GRAD],
        ),
        [0, -1, 0],
    ),
    "transposed and strided": Example(
        _weighted_sum(
            leaf("x0", [0] * 6, [2, 3], layout="strided"),
            tensor("x1", [1, 2, 3, 4, 5, 6], [2, 3], layout="transposed"),
        ),
        [1, 2, 3, 4, 5, 6],
    ),
    "broadcast": Example(
        _weighted_sum(leaf("x0", [1, 2]), tensor("x1", [3] * 4, [2, 2], layout="broadcast")), [6, 6]
    ),
    "empty": Example(_weighted_sum(leaf("x0", 2), tensor("x1", [], [0, 3])), [0]),
}
