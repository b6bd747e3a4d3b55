#!/usr/bin/env python3
"""Runs `fuzz` with the given options, and prints its memory and its workers' every five minutes."""

from __future__ import annotations

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from command import BIN

INTERVAL = 300


def resident(process: str | int) -> float:
    """In MB."""
    found = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) / 1000 if found else 0


def main() -> None:
    print("| minute | harness, MB | workers, MB |\n| ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as summary:
        out = [] if "--out" in sys.argv else ["--out", folder]
        child = subprocess.Popen(
            [BIN / "gradfuzz", "fuzz", "--json", *out, *sys.argv[1:]], stdout=summary
        )
        minute = 0
        while child.poll() is None:
            try:
                child.wait(INTERVAL)
            except subprocess.TimeoutExpired:
                minute += INTERVAL // 60
                lists = Path(f"/proc/{child.pid}/task").glob("*/children")
                workers = sum(resident(pid) for file in lists for pid in file.read_text().split())
                print(f"| {minute} | {resident(child.pid):.0f} | {workers:.0f} |", flush=True)
        summary.seek(0)
        run = json.load(summary)
    print(f"{run['cases']:,} cases, {run['inconclusive']:,} inconclusive")


if __name__ == "__main__":
    main()
