#!/usr/bin/env python3
"""Runs the default campaign on each Python engine, and tabulates how much it really compared."""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1] / "python"))
from gradfuzz.engines import ENGINES

RUN = Path(__file__).resolve().parents[1] / "run"


def row(summary: Any) -> str:
    compared = summary["passed"] - summary["refusals"] + summary["failed"]
    cut = sum(summary["gaps"].values())
    new = sum(finding["status"] != "known" for finding in summary["findings"])
    cells = [
        f"`{summary['engine']['name']}` {summary['engine']['version']}",
        *(f"{summary[key]:,}" for key in ("programs", "cases")),
        *(f"{count / summary['cases']:.1%}" for count in (compared, cut)),
        *(str(count) for count in (len(summary["findings"]), new)),
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engines", nargs="*", default=[name for name in ENGINES if name != "torch"])
    parser.add_argument("--time", default="15m")
    parser.add_argument("--seed", default="1")
    parser.add_argument("--at-once", type=int, default=2, help="campaigns, of one job each")
    parser.add_argument("--out", default="gradfuzz-out")
    options = parser.parse_args()

    def campaign(engine: str) -> str:
        command = [str(RUN), "fuzz", "--engine", engine, "--time", options.time, "--jobs", "1"]
        command += ["--seed", options.seed, "--out", f"{options.out}/{engine}", "--json"]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode > 1:
            raise SystemExit(done.stderr)
        return row(json.loads(done.stdout))

    print("| engine | programs | cases | compared | at order 1 only | findings | not in corpus |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: |")
    with ThreadPoolExecutor(options.at_once) as pool:
        for line in pool.map(campaign, options.engines):
            print(line, flush=True)


if __name__ == "__main__":
    main()
