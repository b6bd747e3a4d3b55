#!/usr/bin/env python3
"""Makes each op's gradient wrong in turn, and sees whether a campaign raises the alarm for it.

An op whose derivative is zero everywhere cannot be made wrong by a factor, and is left out.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from command import BIN

HERE = Path(__file__).resolve().parent
FLAT = (
    *("sign", "floor", "ceil", "round", "trunc", "detach", "fill"),
    *("gt", "ge", "lt", "le", "eq", "ne", "logical_and", "logical_or", "logical_not"),
)


def gradfuzz(*arguments: str | Path, **variables: str) -> Any:
    command = [BIN / "gradfuzz", *arguments, "--json"]
    done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, **variables})
    return json.loads(done.stdout)


def ops_in_corpus(framework: str) -> set[str]:
    cases = (HERE.parent / "corpus").glob(f"**/{framework}-*/**/*.json")
    statements = (json.loads(case.read_text()).get("statements", []) for case in cases)
    return {statement.get("op") for some in statements for statement in some}


def outcome(engine: str, op: str, factor: str, seed: int) -> str:
    """One failure mostly decides, but it may be that of a real bug. A cast needs a second type."""
    first = campaign(engine, op, factor, seed, failures=1, types="f64")
    if first == "alarm":
        return first
    types = "f64" if first == "HIDDEN" else "f64,f32"
    return campaign(engine, op, factor, seed, failures=20, types=types)


def campaign(engine: str, op: str, factor: str, seed: int, failures: int, types: str) -> str:
    # Only a longer program casts, and only between two other ops.
    ops = ("--ops", f"{op},sin") if "," in types else ("--ops", op, "--statements", "1")
    with tempfile.TemporaryDirectory() as out:
        summary = gradfuzz(
            *("fuzz", "--engine", engine, "--preload", HERE / "wrong_gradient.py", *ops),
            *("--value-sets", "1", "--cases", "60", "--no-mutants", "--size", "small"),
            *("--max-failures", str(failures), "--audit", "0", "--dtype", types),
            *("--jobs", "1", "--seed", str(seed), "--out", out),
            WRONG_OPS=op,
            WRONG_FACTOR=factor,
        )
    if "error" in summary:
        return "error: " + summary["error"]
    for finding in summary["findings"]:
        is_about_it = op in finding["ops"] and "derivative" in finding["kind"]
        if is_about_it and finding["status"] in ("new", "regressed"):
            return "alarm"
    return "HIDDEN" if summary["failed"] else "no case failed"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=["torch", "jax", "paddle"])
    parser.add_argument("ops", nargs="*", help="default: all that the engine has")
    parser.add_argument("--corpus-only", action="store_true", help="only ops of known bugs")
    parser.add_argument("--factors", nargs="+", default=["-3", "1.01"])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()

    ops = options.ops or [
        op["name"] for op in gradfuzz("ops", "--engine", options.engine)["ops"] if op["supported"]
    ]
    if options.corpus_only:
        ops = sorted(ops_in_corpus(options.engine).intersection(ops))
    trials = [(op, factor) for op in ops if op not in FLAT for factor in options.factors]
    results = []
    with tempfile.TemporaryDirectory() as cache, ThreadPoolExecutor(options.jobs) as pool:
        # Most of what JAX compiles is the same in every campaign.
        os.environ["JAX_COMPILATION_CACHE_DIR"] = cache
        os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
        outcomes = pool.map(lambda trial: outcome(options.engine, *trial, options.seed), trials)
        for (op, factor), result in zip(trials, outcomes):
            results.append(result)
            print(f"{op} times {factor}: {result}", flush=True)
    for result in sorted(set(results)):
        print(f"{results.count(result)} of {len(trials)}: {result}")
    return int(set(results) != {"alarm"})


if __name__ == "__main__":
    sys.exit(main())
