#!/usr/bin/env python3
"""Asks for a snippet for each bug of the corpus that an engine has, and counts their lines.

Other arguments, such as --python, go to `gradfuzz repro`.
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
from pathlib import Path
from typing import Any

from command import BIN

BUGS = Path(__file__).resolve().parents[1] / "corpus" / "bugs"


def cases_of(engine: str) -> list[Path]:
    """Of the entries that some version of the engine fails on the CPU."""
    return [
        file.with_name("case.json")
        for file in sorted(BUGS.glob("*/*/entry.json"))
        if any(
            (one["engine"], one["outcome"], one.get("device", "cpu")) == (engine, "fail", "cpu")
            for one in json.loads(file.read_text())["expected"]
        )
    ]


def ask(case: Path, options: list[str]) -> Any:
    command = [str(BIN / "gradfuzz"), "repro", str(case), "--json", "--device", "cpu", *options]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        print(f"{case.parent.name} is left out: {done.stderr.strip()}")
        return {"outcome": "not run"}
    return json.loads(done.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine")
    parser.add_argument("--show", action="store_true", help="print each snippet and its output")
    arguments, options = parser.parse_known_args()
    failing, lengths = 0, []
    for case in cases_of(arguments.engine):
        answer = ask(case, ["--engine", arguments.engine, *options])
        if answer["outcome"] != "fail":
            continue
        failing += 1
        snippet = answer["snippet"]
        if snippet is None:
            print(f"{case.parent.name} has none: {answer['no_snippet']}", flush=True)
            continue
        lengths.append(len(snippet["source"].splitlines()))
        if arguments.show:
            print(f"== {case.parent.name}\n{snippet['source']}=> {snippet['output']}", flush=True)
    print(f"{arguments.engine}: {len(lengths)} of {failing} failing entries have a snippet")
    if lengths:
        print(f"lines: median {statistics.median(lengths):g}, greatest {max(lengths)}")


if __name__ == "__main__":
    main()
