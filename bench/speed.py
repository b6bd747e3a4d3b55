#!/usr/bin/env python3
"""Measures gradfuzz beside gradcheck, the bare engine and NNSmith, and how it scales.

Times are processor seconds on one core, but for `jobs`, which needs two idle cores, and on a GPU.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Callable, NamedTuple

from command import BIN, planted_faults

HERE = Path(__file__).parent
GRADFUZZ = BIN / "gradfuzz"
TWELVE = ["--statements", "12", "--seed", "1"]
CORES = os.sched_getaffinity(0)


class Measured(NamedTuple):
    output: str
    processor: float
    wall: float
    megabytes: float


def measure(*command: Any, cores: int = 1) -> Measured:
    os.sched_setaffinity(0, sorted(CORES)[-cores:])
    start = time.perf_counter()
    child = subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    )
    output = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        raise SystemExit(f"{command} failed: {output}")
    return Measured(
        output, usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss / 1000
    )


def row(name: str, value: str, target: str = "") -> None:
    print(f"| {name} | {value} | {target} |", flush=True)


def campaign(options: Any, engine: str, cases: int, jobs: int) -> Measured:
    """The whole command: start-up, probing, oracles and reduction too."""
    with tempfile.TemporaryDirectory() as out:
        arguments = [
            "--engine",
            engine,
            "--device",
            options.device,
            "--cases",
            cases,
            "--jobs",
            jobs,
            "--out",
            out,
        ]
        return measure(
            GRADFUZZ,
            "fuzz",
            *TWELVE,
            *arguments,
            "--size",
            "small",
            "--no-mutants",
            "--candidates",
            0,
            cores=jobs,
        )


def rivals(options: Any, folder: Path) -> None:
    on_cpu = options.device == "cpu"
    # Several workers keep a GPU busy while each waits for its own kernels.
    jobs = 1 if on_cpu else 4
    measure(GRADFUZZ, "gen", *TWELVE, "--engine", "libtorch", "--cases", 2000, "--out", folder)
    theirs = json.loads(
        measure(options.python, HERE / "rivals.py", folder, options.device, 450).output
    )
    fast, default = theirs["fast"]["seconds"], theirs["default"]["seconds"]
    bare = float(
        measure(
            BIN / "gradfuzz-libtorch-worker",
            "--time",
            options.device,
            *sorted(folder.glob("*.json")),
        ).output
    )
    ours = {}
    for engine, cases in (("libtorch", options.cases), ("torch", options.cases // 2)):
        run = campaign(options, engine, cases, jobs)
        ours[engine] = (run.processor if on_cpu else run.wall) / cases
        row(f"a case on `{engine}`", f"{1000 * ours[engine]:.2f} ms")
    row(
        "bare LibTorch, and bare PyTorch",
        f"{1000 * bare:.2f} and {1000 * theirs['bare torch']['seconds']:.2f} ms",
    )
    row(
        "`gradcheck` in fast and in default mode",
        f"{1000 * fast:.1f} and {1000 * default:.0f} ms; it accepts {theirs['fast']['share']:.0%}",
    )
    for words, share in theirs["fast"]["reasons"].items():
        row(f"fast mode rejects a case with: {words}", f"{share:.1%}")
    row("`libtorch` against fast mode", f"{fast / ours['libtorch']:.1f} times as fast", "20")
    row("`libtorch` against default mode", f"{default / ours['libtorch']:.0f} times as fast", "80")
    row("`torch` against fast mode", f"{fast / ours['torch']:.1f} times as fast", "4")
    row("`libtorch` against the bare engine", f"{ours['libtorch'] / bare:.1f} times the time", "2")
    program, other = (
        float(measure(BIN / "gradfuzz-time-generator", 5000, 12).output),
        theirs["nnsmith"]["seconds"],
    )
    row(
        "generating, against NNSmith",
        f"{1000 * program:.2f} and {1000 * other:.0f} ms: {other / program:.0f} times as fast",
        "100",
    )


def jobs(options: Any, _folder: Path) -> None:
    one, two = (campaign(options, "libtorch", options.cases, count).wall for count in (1, 2))
    row("2 jobs against 1", f"{one / two:.2f} times as fast", "1.8")


def reducing(_options: Any, folder: Path) -> None:
    cases = folder / "long"
    measure(
        GRADFUZZ, "gen", "--engine", "native", "--statements", 50, "--cases", 40, "--out", cases
    )
    seconds = []
    for fault in list(planted_faults())[::3]:
        engine = ["--fault", fault, "--timeout", "1s"]
        results = json.loads(measure(GRADFUZZ, "check", cases, *engine, "--json").output)["results"]
        for result in [one for one in results if one["outcome"] == "fail"][:2]:
            seconds.append(
                measure(
                    GRADFUZZ, "reduce", result["case"], *engine, "--out", folder / "store"
                ).processor
            )
    row(
        f"reducing a 50-statement failure on `native`, {len(seconds)} of them",
        f"median {statistics.median(seconds):.2f} s, most {max(seconds):.1f} s",
        "1 s",
    )


def chain(statements: int, elements: int) -> dict[str, Any]:
    """Each link has an input of its own, and all are differentiated twice."""
    links = range(statements // 2)

    def tensor(name: str) -> dict[str, Any]:
        return {
            "name": name,
            "shape": [elements],
            "data": [0.5 + i % 7 / 8 for i in range(elements)],
        }

    program = []
    for i in links:
        program.append(
            {"results": [f"s{i}"], "op": "add", "operands": [f"y{i - 1}" if i else "x0", f"x{i}"]}
        )
        program.append({"results": [f"y{i}"], "op": "sin", "operands": [f"s{i}"]})
    inputs, output = [f"x{i}" for i in links], f"y{links[-1]}"
    first = {"of": [output], "results": [f"g{i}" for i in links], "create_graph": True}
    second = {"of": [f"g{links[-1]}"], "results": [f"h{i}" for i in links]}
    return {
        "format": "gradfuzz-case",
        "version": 1,
        "inputs": [{**tensor(name), "grad": True} for name in inputs],
        "statements": program,
        "outputs": [output],
        "seeds": [tensor("u")],
        "queries": [
            {"query": "grad", "wrt": inputs, "cotangents": ["u"], **query}
            for query in (first, second)
        ],
    }


def scaling(_options: Any, folder: Path) -> None:
    def judged(statements: int, elements: int) -> Measured:
        (folder / "chain").write_text(json.dumps(chain(statements, elements)))
        # `repro` judges it as a campaign does, with no second opinion on a case that passes.
        return min(
            (measure(GRADFUZZ, "repro", folder / "chain") for _ in range(3)),
            key=lambda run: run.processor,
        )

    for what, small, large in (
        ("statements", (1000, 4), (10_000, 4)),
        ("elements", (12, 4000), (12, 40_000)),
    ):
        one, ten = judged(*small), judged(*large)
        slower, larger = ten.processor / one.processor, ten.megabytes / one.megabytes
        result = f"{slower:.1f} times the time, {larger:.1f} times the memory"
        row(f"judging 10 times the {what}", result, "12")
    one, ten = (
        float(measure(BIN / "gradfuzz-time-generator", 24_000 // ops, ops).output)
        for ops in (100, 1000)
    )
    row("generating 10 times the statements", f"{ten / one:.1f} times the time", "12")


PARTS: dict[str, Callable[[Any, Path], None]] = {
    part.__name__: part for part in (rivals, jobs, reducing, scaling)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--cases", type=int, default=30_000)
    parser.add_argument("--device", default="cpu")
    parser.add_argument(
        "--python", help="one with PyTorch and NNSmith; with it nothing is built or installed"
    )
    options = parser.parse_args()
    options.python = (
        options.python or subprocess.check_output([HERE / "prepare-speed"], text=True).strip()
    )
    print("| measure | result | target |\n| --- | --- | ---: |")
    for part in options.parts:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[part](options, Path(folder))


if __name__ == "__main__":
    main()
