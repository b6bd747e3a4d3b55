#!/usr/bin/env python3
"""Runs the same seeds with and without each kind of steering, and tabulates what they reach."""

from __future__ import annotations

import argparse
import os
import statistics
from typing import Any

from command import fuzz, planted_faults

SEARCHES = {
    "none": ["--candidates", "0", "--no-mutants"],
    "ops not yet tried": ["--candidates", "1", "--no-mutants"],
    "and 48 candidates": ["--candidates", "48", "--no-mutants"],
    "and mutants, with 1 candidate": ["--candidates", "1"],
}


def timed(*arguments: str) -> Any:
    """With the processor time, which other work on the machine changes little."""
    before = os.times()
    run = fuzz(*arguments)
    after = os.times()
    run["cpu"] = sum(after[2:4]) - sum(before[2:4])
    return run


def on_libtorch(search: list[str], seeds: range, cases: str) -> list[float]:
    runs = [
        timed("--engine", "libtorch", "--cases", cases, "--seed", str(s), *search) for s in seeds
    ]
    measures = [
        lambda run: sum(types["f64"][1] > 0 for types in run["coverage"]["ops"].values()),
        lambda run: run["coverage"]["combinations"],
        lambda run: len({one.get("corpus_entry") or one["id"] for one in run["findings"]}),
        lambda run: run["cpu"],
    ]
    return [statistics.mean(map(measure, runs)) for measure in measures]


def on_faults(search: list[str], seeds: range, cases: str) -> list[float]:
    budget = ["--cases", cases, "--max-failures", "1"]
    faults = [fault for fault, dtype in planted_faults().items() if dtype == "f64"]
    runs = [timed("--fault", f, "--seed", str(s), *budget, *search) for f in faults for s in seeds]
    return [
        sum(run["failed"] > 0 for run in runs),
        statistics.geometric_mean(run["cases"] for run in runs),
        sum(run["cpu"] for run in runs),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("on", choices=["libtorch", "faults"])
    parser.add_argument("--cases", default="2000", help="of each run; a fault's run may end sooner")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--most-candidates", type=int, default=48, help="leave out rows above it")
    options = parser.parse_args()
    measure, columns = {
        "libtorch": (on_libtorch, ["ops at order 2", "combinations", "bugs", "CPU seconds"]),
        "faults": (on_faults, ["runs that found it", "cases, geometric mean", "CPU seconds"]),
    }[options.on]
    print(f"| steering | {' | '.join(columns)} |\n| --- |{' ---: |' * len(columns)}")
    for name, search in SEARCHES.items():
        if int(search[1]) <= options.most_candidates:
            cells = measure(search, range(1, options.seeds + 1), options.cases)
            print(f"| {name} | {' | '.join(f'{cell:,.1f}' for cell in cells)} |", flush=True)


if __name__ == "__main__":
    main()
