#!/usr/bin/env python3
"""Measures large cases: their cost, the faults that they find, and their false alarms."""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Callable

from command import BIN, gradfuzz

TYPES = ("f64", "f32", "f16", "bf16")
# An op, its attributes, and the shapes of its operands and its result at `rows` thousand elements.
Shapes = Callable[[int], "list[list[int]]"]
CALLS: dict[str, tuple[dict[str, Any], Shapes]] = {
    "mul": ({}, lambda rows: [[rows, 1000]] * 3),
    "gelu": ({}, lambda rows: [[rows, 1000]] * 2),
    "softmax": ({"dim": -1}, lambda rows: [[rows, 1000]] * 2),
    "logcumsumexp": ({"dim": -1}, lambda rows: [[rows, 1000]] * 2),
    "matmul": ({}, lambda rows: [[rows, 1000], [1000, 1000], [rows, 1000]]),
}


def write_case(file: Path, op: str, rows: int) -> Path:
    attributes, shapes = CALLS[op]
    tensors = [
        {"shape": shape, "recipe": {"distribution": "uniform", "seed": i, "low": -1, "high": 1}}
        for i, shape in enumerate(shapes(rows))
    ]
    names = [f"x{i}" for i in range(len(tensors) - 1)]
    query = {"query": "grad", "of": ["y"], "wrt": names, "cotangents": ["u"]}
    case = {
        "format": "gradfuzz-case",
        "version": 2,
        "inputs": [{"name": name, "grad": True, **one} for name, one in zip(names, tensors)],
        "statements": [{"results": ["y"], "op": op, "operands": names, "attributes": attributes}],
        "outputs": ["y"],
        "seeds": [{"name": "u", **tensors[-1]}],
        "queries": [{**query, "results": [f"g{name}" for name in names]}],
    }
    file.write_text(json.dumps(case))
    return file


def seconds_of(run: Callable[[], object], times: int) -> float:
    def once() -> float:
        start = time.perf_counter()
        run()
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(times))


def bare_seconds(op: str, rows: int, times: int) -> float:
    import torch

    torch.set_num_threads(1)
    attributes, shapes = CALLS[op]
    *operands, cotangent = (torch.rand(shape, dtype=torch.float64) for shape in shapes(rows))
    leaves = [x.requires_grad_() for x in operands]
    call = getattr(torch, op, None) or getattr(torch.nn.functional, op)
    return seconds_of(
        lambda: torch.autograd.grad(call(*leaves, **attributes), leaves, cotangent), times
    )


def judged_seconds(folder: Path, op: str, rows: int, copies: int) -> float:
    """Of one more case, so without the workers' start."""

    def check(count: int) -> None:
        files = [write_case(folder / f"{i}.json", op, rows) for i in range(count)]
        assert gradfuzz("check", *files, "--engine", "libtorch")["passed"] == count

    return (seconds_of(lambda: check(copies + 1), 1) - seconds_of(lambda: check(1), 1)) / copies


def resident_bytes(pid: int) -> int:
    """Of a process and its descendants."""
    try:
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        children = "".join(one.read_text() for one in Path(f"/proc/{pid}/task").glob("*/children"))
    except OSError:
        return 0
    own = pages * os.sysconf("SC_PAGE_SIZE")
    return own + sum(resident_bytes(int(child)) for child in children.split())


def peak_memory(file: Path) -> str:
    command = [BIN / "gradfuzz", "check", file, "--engine", "libtorch"]
    process, peak = subprocess.Popen(command, stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        peak = max(peak, resident_bytes(process.pid))
        time.sleep(0.01)
    return f"{peak / 1e9:.1f} GB" if process.returncode == 0 else "not judged"


def cost(_: argparse.Namespace, folder: Path) -> None:
    print("| op | bare | judged | ratio | ten times, bare | ten times, judged | memory |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: |")
    for op in CALLS:
        bare, judged = bare_seconds(op, 1000, 9), judged_seconds(folder, op, 1000, 20)
        growth = judged_seconds(folder, op, 10_000, 2) / judged
        peak = peak_memory(write_case(folder / "huge.json", op, 16_000))
        print(
            f"| `{op}` | {1000 * bare:.0f} ms | {1000 * judged:.0f} ms | {judged / bare:.1f} "
            f"| {bare_seconds(op, 10_000, 3) / bare:.0f} times | {growth:.0f} times | {peak} |",
            flush=True,
        )


def faults(options: argparse.Namespace, folder: Path) -> None:
    worker = BIN / "gradfuzz-native-worker"
    print("| fault | seconds | boundary |\n| --- | ---: | --- |")
    for line in subprocess.check_output([worker, "--list-large-faults"], text=True).splitlines():
        name, dtype, op, _ = line.split("\t")
        start = time.perf_counter()
        findings = gradfuzz(
            *("fuzz", "--fault", name, "--ops", op, "--dtype", dtype, "--size", "large"),
            *(
                "--time",
                "60s",
                "--reduce-time",
                "10m",
                "--max-failures",
                "1",
                "--seed",
                options.seed,
            ),
            *("--out", folder / name),
        )["findings"]
        boundaries = [
            f"{one['what']} at {one['fails_at']:,}"
            for finding in findings[:1]
            for one in finding["boundaries"]
        ]
        found = "; ".join(boundaries) if findings else "NOT FOUND"
        print(f"| `{name}` | {time.perf_counter() - start:.0f} | {found} |", flush=True)


def alarms(options: argparse.Namespace, folder: Path) -> None:
    for dtype in options.types or TYPES:
        summary = gradfuzz(
            *("fuzz", "--engine", "libtorch", "--size", "large", "--dtype", dtype),
            *("--cases", options.cases, "--seed", options.seed, "--out", folder / dtype),
        )
        new = [one for one in summary["findings"] if one["status"] != "known"]
        print(
            f"{dtype}: {summary['cases']} cases in {summary['seconds']:.0f} s, "
            f"{summary['inconclusive'] / summary['cases']:.2%} inconclusive, {len(new)} new"
        )
        for one in new:
            print(f"    {one['id']}: {one['title']}", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (cost, faults, alarms)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("types", nargs="*", help="for alarms; default: all four")
    parser.add_argument("--seed", default="1")
    parser.add_argument("--cases", default="20000")
    parser.add_argument("--out", help="keeps the stores, to look at what was found")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        parts[options.part](options, Path(options.out or scratch))


if __name__ == "__main__":
    main()
