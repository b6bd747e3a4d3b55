#!/usr/bin/env python3
"""Kills campaigns on one store at random moments, and checks it after each kill."""

from __future__ import annotations

import argparse
import random
import sys
import tempfile
import time
from pathlib import Path

from command import BIN, planted_faults

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
from nights import assert_holds, kill_after, rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--longest", type=float, default=1.5, help="seconds before a kill")
    options = parser.parse_args()
    dice = random.Random(1)
    faults = [name for name, dtype in planted_faults().items() if dtype == "f64"]
    announced: set[str] = set()
    with tempfile.TemporaryDirectory() as folder:
        store, log = Path(folder, "store"), Path(folder, "log")
        for kill in range(options.kills):
            # Each fault gets several kills, so that runs both resume and find something new.
            fault = faults[kill // 4 % len(faults)]
            command = [BIN / "gradfuzz", "fuzz", "--fault", fault, "--time", "1h", "--out", store]
            announced |= kill_after(
                command, lambda: time.sleep(dice.uniform(0, options.longest)), log
            )
            if (store / "store.sqlite").exists():
                assert_holds(BIN / "gradfuzz", store, announced)
        resumed = rows(store, "SELECT count(*) - count(DISTINCT recipe) FROM runs")[0][0]
    print(f"{options.kills} kills, {resumed} resumed runs, {len(announced)} findings announced")
    print("none was lost, and no worker was left behind")


if __name__ == "__main__":
    main()
