#!/usr/bin/env python3
"""Runs a long campaign in each narrow type, and tabulates what stayed in doubt or alarmed."""

from __future__ import annotations

import argparse

from command import fuzz


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engines", nargs="*", default=["native", "libtorch"])
    parser.add_argument("--cases", default="300000")
    parser.add_argument("--seed", default="1")
    options = parser.parse_args()
    print("| engine | type | cases | inconclusive | findings | not in corpus |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    for engine in options.engines:
        for dtype in ("f32", "f16", "bf16"):
            budget = ["--cases", options.cases, "--seed", options.seed]
            run = fuzz("--engine", engine, "--dtype", dtype, *budget)
            new = sum(finding["status"] != "known" for finding in run["findings"])
            print(
                f"| `{engine}` | {dtype} | {run['cases']:,} "
                f"| {run['inconclusive'] / run['cases']:.2%} | {len(run['findings'])} | {new} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
