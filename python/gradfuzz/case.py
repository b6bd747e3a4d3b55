"""A case as the harness sends it: already validated, with every attribute and operand spelt out."""

from __future__ import annotations

import itertools
import math
import operator
from typing import Any, Iterator, NamedTuple, Sequence, Union

DTYPE_NAMES = {
    "f64": "float64",
    "f32": "float32",
    "f16": "float16",
    "bf16": "bfloat16",
    "i64": "int64",
    "bool": "bool",
}
COMPLEX_NAMES = {"c128": "complex128", "c64": "complex64"}
"""An adapter that has these adds them to its `dtypes`."""
TYPE_NAMES = {**DTYPE_NAMES, **COMPLEX_NAMES}
_INFINITIES = {"inf": math.inf, "-inf": -math.inf}


class Array(NamedTuple):
    dtype: str
    shape: list[int]
    data: memoryview
    """The elements as little-endian doubles in row-major order, whatever the dtype. A complex one
    is its real part and then its imaginary part."""

    def numbers(self) -> list[float]:
        return list(self.data.cast("d")) if self.data else []

    def elements(self) -> list[Any]:
        numbers = self.numbers()
        if self.dtype not in COMPLEX_NAMES:
            return numbers
        return list(map(complex, numbers[::2], numbers[1::2]))


class Given(NamedTuple):
    """An input or a direction: a cotangent, a tangent, or the delta of an update."""

    name: str
    array: Array
    layout: str = "contiguous"
    differentiated: bool = False
    order: Sequence[int] = ()
    """Only for the layout `permuted`: the axes, from the outermost in memory to the innermost."""
    recipe: dict[str, Any] | None = None
    """In a request for a reproducer or a snippet, this may stand in the place of the elements."""

    @property
    def layout_arguments(self) -> list[list[int]]:
        """What the function that makes its layout takes after the tensor."""
        return [list(self.order)] if self.layout == "permuted" else []


class Call(NamedTuple):
    results: list[str]
    op: str
    in_place: bool
    operands: list[str | None]
    attributes: dict[str, Any]
    vmap: Sequence[int | None] = ()
    """For each operand, the axis of its rows, or None if all rows share it."""
    autocast: Sequence[str] = ()
    """The regions that it is in, the outermost first: `f16`, `bf16` or `off`."""

    @property
    def gives_sequence(self) -> bool:
        """Also where it holds one tensor, as it may if the number depends on the operand."""
        return len(self.results) > 1 or self.op in (
            "split",
            "unbind",
            "unsafe_split",
            "unbind_copy",
        )


class Block(NamedTuple):
    statements: list[Statement]
    yields: list[str]


class Branch(NamedTuple):
    results: list[str]
    condition: str
    then: Block
    otherwise: Block


class Loop(NamedTuple):
    """A `while` has a condition, and its body yields the next one before the carried values."""

    results: list[str]
    condition: str | None
    trips: int
    initial: list[str]
    counter: str
    carried: list[str]
    body: Block
    checkpointed: bool = False


Statement = Union[Call, Branch, Loop]


class Query(NamedTuple):
    """An update has its target as the one `wrt`, and its delta as the one direction."""

    kind: str
    of: list[str]
    wrt: list[str]
    directions: list[str]
    results: list[str]
    keep_graph: bool = False
    create_graph: bool = False

    @property
    def seeds(self) -> list[str]:
        """The released name of `directions`, which an adapter may read."""
        return self.directions


class Case(NamedTuple):
    inputs: list[Given]
    statements: list[Statement]
    outputs: list[str]
    directions: list[Given]
    queries: list[Query]
    structure: bytes = b""
    """Equal for two cases that differ only in their values."""
    threads: int = 1
    stage: str = ""
    """One of the engine's `stages`, or empty for the whole engine."""
    styles: Sequence[str] = ()
    """How the program is compiled or batched. docs/reference/engines.md lists them."""
    random_seed: int | None = None
    """If it has a random op, the seed for the generator before each run of the program."""

    @property
    def seeds(self) -> list[Given]:
        """The released name of `directions`, which an adapter may read."""
        return self.directions

    @property
    def givens(self) -> list[Given]:
        return self.inputs + self.directions

    def inner_queries(self, outer: Query, calls: object = None) -> list[Query]:
        """What a transform must ask again, on its own run of the program with these calls."""
        records = not hasattr(calls, "vjp")
        wanted = set(outer.of)
        found = []
        for query in reversed(self.queries):
            if wanted.intersection(query.results):
                found.append(query._replace(keep_graph=True))
                # Only a query of the recorded graph needs the ones before it on that graph.
                wanted.update(query.of if query.kind != "jvp" and records else ())
        return found[::-1]

    def batch_of(self, query: Query) -> list[Query]:
        """The adjacent queries that differ from it only in their directions, if batched."""
        if "batched-directions" not in self.styles or query not in self.queries:
            return []
        asks = operator.attrgetter("kind", "of", "wrt", "create_graph")
        batches = (list(rows) for _, rows in itertools.groupby(self.queries, asks))
        batch = next(rows for rows in batches if query in rows)
        given = {direction.name for direction in self.directions}
        is_plain = query.kind in ("grad", "jvp") and not query.create_graph
        is_given = all(given.issuperset(row.directions) for row in batch)
        return batch if len(batch) > 1 and is_plain and is_given else []


def _blocks_of(statement: Statement) -> list[Block]:
    if isinstance(statement, Branch):
        return [statement.then, statement.otherwise]
    return [statement.body] if isinstance(statement, Loop) else []


def walk(statements: list[Statement]) -> Iterator[Statement]:
    """At any depth."""
    for statement in statements:
        yield statement
        for block in _blocks_of(statement):
            yield from walk(block.statements)


def names_used(block: Block) -> Iterator[str | None]:
    yield from block.yields
    for statement in block.statements:
        yield from statement.operands if isinstance(statement, Call) else [statement.condition]
        if isinstance(statement, Loop):
            yield from statement.initial
        for inner in _blocks_of(statement):
            yield from names_used(inner)


def free_names(block: Block, parameters: Sequence[str] = ()) -> list[str]:
    """What the block uses from outside itself."""
    own = set(parameters)
    for statement in walk(block.statements):
        own.update(statement.results)
        if isinstance(statement, Loop):
            own.update([statement.counter, *statement.carried])
    return [name for name in dict.fromkeys(names_used(block)) if name and name not in own]


def read_array(json: Any, blob: memoryview) -> Array:
    start = 8 * json["offset"]
    end = start + (16 if json["dtype"] in COMPLEX_NAMES else 8) * math.prod(json["shape"])
    if not 0 <= start <= end <= len(blob):
        raise ValueError("an array lies outside the elements that were sent")
    return Array(json["dtype"], json["shape"], blob[start:end])


def write_array(array: Array, blob: bytearray) -> dict[str, Any]:
    offset = len(blob) // 8
    blob += array.data
    return {"dtype": array.dtype, "shape": array.shape, "offset": offset}


def _read_given(json: Any, blob: memoryview) -> Given:
    recipe = json.get("recipe")
    return Given(
        json["name"],
        Array(json["dtype"], json["shape"], blob[:0]) if recipe else read_array(json, blob),
        json.get("layout", "contiguous"),
        json.get("grad", False),
        json.get("order", ()),
        recipe,
    )


def _read_block(json: Any) -> Block:
    following = [json["continue"]] if "continue" in json else []
    return Block([_read_statement(item) for item in json["statements"]], following + json["yield"])


def _read_statement(json: Any) -> Statement:
    results = json.get("results", [])
    if "op" in json:
        attributes = json.get("attributes", {})
        for name, value in attributes.items():
            if isinstance(value, str):
                attributes[name] = _INFINITIES.get(value, value)
        regions = json.get("vmap", ()), json.get("autocast", ())
        return Call(
            results, json["op"], json.get("in_place", False), json["operands"], attributes, *regions
        )
    if "if" in json:
        return Branch(results, json["if"], _read_block(json["then"]), _read_block(json["else"]))
    body = json["body"]
    return Loop(
        results,
        json.get("while"),
        json["limit" if "while" in json else "for"],
        json["initial"],
        body["index"],
        body["carried"],
        _read_block(body),
        json.get("checkpoint", False),
    )


def _read_query(json: Any) -> Query:
    kind = json["query"]
    if kind == "update":
        return Query(kind, [], [json["target"]], [json["delta"]], [])
    if kind not in ("grad", "backward", "jvp"):
        raise ValueError(f"unknown query {kind!r}")
    return Query(
        kind,
        json["of"],
        json["wrt"],
        json["tangents" if kind == "jvp" else "cotangents"],
        json["results"],
        json.get("keep_graph", False),
        json.get("create_graph", False),
    )


def read_case(json: Any, blob: memoryview, structure: bytes = b"") -> Case:
    return Case(
        [_read_given(item, blob) for item in json["inputs"]],
        [_read_statement(item) for item in json["statements"]],
        json["outputs"],
        [_read_given(item, blob) for item in json["seeds"]],
        [_read_query(item) for item in json["queries"]],
        structure,
        json.get("threads", 1),
        json.get("stage", ""),
        tuple(json.get("styles", ())),
        json.get("random_seed"),
    )
