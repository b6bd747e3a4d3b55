"""Kills campaigns, and checks what they leave. The tests and bench/kills.py share it."""

from __future__ import annotations

import json
import os
import re
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path


def rows(store, sql):
    with closing(sqlite3.connect(Path(store) / "store.sqlite")) as database:
        return database.execute(sql).fetchall()


def processes_with(marker):
    """Those that live, and have this in their environment."""
    found = []
    for file in Path("/proc").glob("[0-9]*/environ"):
        try:
            found += [int(file.parent.name)] if marker.encode() in file.read_bytes() else []
        except OSError:
            continue
    return found


def until(holds, seconds=60):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def kill_after(command, wait, log):
    """Runs a campaign until `wait` returns. Gives the ids that it announced."""
    marker = f"{os.getpid()}-{time.monotonic_ns()}"
    with log.open("w") as stream:
        environment = {**os.environ, "KILLED_CAMPAIGN": marker}
        child = subprocess.Popen(command, stdout=stream, stderr=stream, env=environment)
        try:
            wait()
        finally:
            child.kill()
            child.wait()
    until(lambda: not processes_with(marker))
    return set(re.findall(r"^(?:new|known|regressed|flaky) (\w{8}):", log.read_text(), re.M))


def assert_holds(gradfuzz, store, announced):
    # A campaign that was stopped as it made the database has left no store.
    if (Path(store) / "store.sqlite").stat().st_size == 0:
        assert not announced
        return
    listing = [gradfuzz, "findings", "--all", "--json", "--out", store]
    findings = json.loads(subprocess.check_output(listing))["findings"]
    assert announced <= {finding["id"] for finding in findings}
    assert rows(store, "PRAGMA integrity_check") == [("ok",)]
    for finding in findings:
        assert json.loads(Path(finding["case"]).read_text())["format"] == "gradfuzz-case"
        assert Path(finding["repro"]).stat().st_size > 0
