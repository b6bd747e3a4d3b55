#!/usr/bin/env python3
"""Measures cases a second on one core, for straight-line programs of twelve drawn ops."""

from __future__ import annotations

import argparse

from command import fuzz


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engines", nargs="*", default=["libtorch", "torch", "native"])
    parser.add_argument("--cases", default="10000")
    options = parser.parse_args()
    print("| engine | cases a second | second order | failed and reduced |")
    print("| --- | ---: | ---: | ---: |")
    for engine in options.engines:
        # The time is the whole command's: start-up, probing, oracles and reduction too.
        run = fuzz("--engine", engine, "--statements", "12", "--cases", options.cases)
        print(
            f"| `{engine}` {run['engine']['version']} | {run['cases'] / run['seconds']:.0f} "
            f"| {run['shares']['second-order']:.0%} | {run['failed']} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
