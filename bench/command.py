"""Runs campaigns for the benchmarks."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

BIN = Path(os.environ.get("GRADFUZZ", Path(__file__).parents[1] / "build/bin/gradfuzz")).parent


def gradfuzz(*arguments: str | Path) -> Any:
    """A command's JSON. Any status but a pass or a finding ends the benchmark."""
    done = subprocess.run([BIN / "gradfuzz", *arguments, "--json"], capture_output=True, text=True)
    if done.returncode > 1:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout)


def planted_faults() -> dict[str, str]:
    """Each with the type in which it shows."""
    listing = subprocess.check_output([BIN / "gradfuzz-native-worker", "--list-faults"], text=True)
    return {name: dtype for name, dtype, _ in (line.split("\t") for line in listing.splitlines())}


def fuzz(*arguments: str) -> Any:
    """The summary of a campaign of small cases. The harness and its workers share one core."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as out:
        return gradfuzz("fuzz", "--jobs", "1", "--out", out, *arguments, "--size", "small")
