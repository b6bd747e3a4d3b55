#!/usr/bin/env python3
"""Runs the default campaign against each planted fault, and tabulates how soon it is found."""

from __future__ import annotations

import argparse
import statistics
import sys
from typing import Any, NamedTuple

from command import fuzz, planted_faults


class Row(NamedTuple):
    fault: str
    found: int
    """On how many of the seeds."""
    cases: list[int]
    seconds: list[float]
    statements: list[int]
    findings: list[str]


def is_variant(finding: Any, of: Any) -> bool:
    same_bug = finding["kind"] == of["kind"] and finding["culprits"] == of["culprits"]
    return bool(same_bug and set(finding["triggers"]) > set(of["triggers"]))


def measure(fault: str, dtype: str, seeds: int, failures: int) -> Row:
    firsts, met = [], []
    for seed in range(1, seeds + 1):
        budget = [
            "--dtype",
            dtype,
            "--time",
            "60s",
            "--reduce-time",
            "10m",
            "--max-failures",
            str(failures),
        ]
        findings = fuzz("--fault", fault, "--seed", str(seed), *budget)["findings"]
        met += findings
        if findings:
            firsts.append(min(findings, key=lambda finding: finding["first_case"]))
    # Over all seeds together, as one longer campaign would count them.
    distinct = {one["title"] for one in met if not any(is_variant(one, other) for other in met)}
    return Row(
        fault,
        len(firsts),
        [first["first_case"] + 1 for first in firsts],
        [first["first_seconds"] for first in firsts],
        [first["statements"] for first in firsts],
        sorted(distinct),
    )


def line(row: Row) -> str:
    if not row.found:
        return f"| `{row.fault}` | 0 | | | | | 0 |"
    median = statistics.median
    return (
        f"| `{row.fault}` | {row.found} | {median(row.cases):.0f} | {median(row.seconds):.2f} "
        f"| {max(row.seconds):.2f} | {median(row.statements):.0f} | {len(row.findings)} |"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faults", nargs="*", help="default: all, each in the type that it needs")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--failures", type=int, default=5, help="failing cases to end a run at")
    options = parser.parse_args()

    print("| fault | seeds found | cases | seconds | slowest | statements | findings |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: |")
    rows = []
    dtypes = planted_faults()
    for fault in options.faults or dtypes:
        rows.append(measure(fault, dtypes[fault], options.seeds, options.failures))
        print(line(rows[-1]), flush=True)

    seconds = [time for row in rows for time in row.seconds]
    statements = [count for row in rows for count in row.statements]
    print(f"\nFound in {len(seconds)} of {len(rows) * options.seeds} runs.")
    if seconds:
        print(f"Seconds: median {statistics.median(seconds):.2f}, slowest {max(seconds):.2f}.")
        print(f"Statements: median {statistics.median(statements):g}, most {max(statements)}.")
    print(f"Exactly one finding: {sum(len(row.findings) == 1 for row in rows)} of {len(rows)}.")
    for row in rows:
        if len(row.findings) > 1:
            print(f"  {row.fault}: " + "; ".join(row.findings))
    return 0 if all(row.found == options.seeds for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
