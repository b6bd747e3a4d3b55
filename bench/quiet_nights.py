#!/usr/bin/env python3
"""Runs nights of fresh cases on an unchanged engine, and counts the alarms and the rows."""

from __future__ import annotations

import argparse
import sys
import tempfile

from command import gradfuzz


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", default="torch")
    parser.add_argument("--nights", type=int, default=10)
    parser.add_argument("--cases", default="50000")
    parser.add_argument("--size", default="small")
    parser.add_argument("--first-seed", type=int, required=True)
    parser.add_argument("--out", help="keeps the store, to look at what was called new")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        store = ("--out", options.out or scratch)
        alarms = 0
        for seed in range(options.first_seed, options.first_seed + options.nights):
            summary = gradfuzz(
                *("fuzz", "--engine", options.engine, "--dtype", "f64,f32,f16,bf16"),
                *("--size", options.size, "--cases", options.cases, "--seed", str(seed), *store),
            )
            new = [one for one in summary["findings"] if one["status"] in ("new", "regressed")]
            alarms += len(new)
            print(
                f"seed {seed}: {summary['failed']} failed in {summary['seconds']:.0f} s", flush=True
            )
            for one in new:
                print(f"    {one['status']} {one['id']}: {one['title']}", flush=True)
        rows = [one for one in gradfuzz("findings", *store)["findings"] if one["status"] != "fixed"]
    entries = {one["corpus_entry"] for one in rows if "corpus_entry" in one}
    print(f"{alarms} alarms. {len(rows)} rows, of which {len(entries)} are the corpus's bugs.")
    return int(alarms > 0)


if __name__ == "__main__":
    sys.exit(main())
