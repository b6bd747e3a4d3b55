#!/usr/bin/env python3
"""Runs `gradfuzz.fuzz` on the kernels of bench/kernels/, with each planted bug and without."""

from __future__ import annotations

import argparse
import contextlib
import io
import re
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import torch
from kernels import KERNELS

sys.path.insert(0, str(Path(__file__).parents[1] / "python"))
import gradfuzz


def result_of(name: str, bug: str | None, options: argparse.Namespace, **more: Any) -> Any:
    kernel = KERNELS[name]
    more = {"vary": kernel.vary, "order": 1, "failures": None, "time": options.time, **more}
    reference = None if options.no_reference else kernel.reference
    try:
        with contextlib.redirect_stderr(io.StringIO()):
            return gradfuzz.fuzz(
                kernel.function(bug), kernel.make_inputs, reference=reference, **more
            )
    except gradfuzz.GradientError as error:
        return error.result


def bugs(options: argparse.Namespace) -> None:
    print("| kernel | bug | seconds | found as | boundaries |\n| --- | --- | ---: | --- | --- |")
    for name in options.kernels:
        for bug in filter(re.compile(options.bugs).search, KERNELS[name].bugs):
            start = time.perf_counter()
            result = result_of(name, bug, options, seed=options.seed)
            found = result.situation or result.message.partition("\n")[0]
            print(
                f"| {name} | {bug} | {time.perf_counter() - start:.0f} "
                f"| {found if result.outcome == 'fail' else 'NOT FOUND: ' + found} "
                f"| {', '.join(re.findall(r'fails at (.*), passes', result.message))} |",
                flush=True,
            )


def alarms(options: argparse.Namespace) -> None:
    print("| kernel | type | seeds that pass | inconclusive | alarms |")
    print("| --- | --- | ---: | ---: | ---: |")
    for name in options.kernels:
        for dtype in KERNELS[name].vary["dtype"]:
            outcomes = []
            for seed in range(options.seed, options.seed + options.seeds):
                vary = {**KERNELS[name].vary, "dtype": [dtype]}
                result = result_of(name, None, options, vary=vary, seed=seed, trials=options.trials)
                outcomes.append(result.outcome)
                if not result:
                    print(f"{name}, seed {seed}: {result.message}", file=sys.stderr)
            counts = " | ".join(
                str(outcomes.count(one)) for one in ("pass", "inconclusive", "fail")
            )
            print(f"| {name} | {dtype} | {counts} |", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (bugs, alarms)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("kernels", nargs="*", default=list(KERNELS))
    parser.add_argument("--bugs", default="", help="only those that match this pattern")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=100, help="for alarms")
    parser.add_argument("--trials", type=int, default=8, help="for each seed of alarms")
    parser.add_argument("--time", type=float, default=30)
    parser.add_argument("--no-reference", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore", gradfuzz.InconclusiveWarning)
    torch.set_num_threads(1)
    parts[options.part](options)


if __name__ == "__main__":
    main()
