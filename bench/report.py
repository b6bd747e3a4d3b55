#!/usr/bin/env python3
"""Times `report` on a large store, which is made of copies of one real night and its findings."""

from __future__ import annotations

import argparse
import itertools
import json
import random
import resource
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Any, Iterator

from command import gradfuzz

DAY = 24 * 60 * 60 * 1000
TRIGGERS = ["reverse", "forward", "reverse-over-reverse", "forward-over-reverse"]


def id_of(title: str) -> str:
    digest = 2166136261
    for byte in title.encode():
        digest = (digest ^ byte) * 16777619 % 2**32
    return f"{digest:08x}"


def identities(model: dict[str, Any]) -> Iterator[tuple[str, str]]:
    ops = [op["name"] for op in gradfuzz("ops")["ops"]]
    for feature, mode, op in itertools.product(["zero-input", "mutation"], TRIGGERS, ops):
        identity = {**model, "culprits": [op], "triggers": [mode, feature]}
        yield id_of(f"{model['kind']} in {op} ({mode}, {feature})"), json.dumps(identity)


def enlarge(database: sqlite3.Connection, nights: int, engines: int, findings: int) -> None:
    """Every night replays every finding that its engine has, which is the most there is to read."""
    database.row_factory = sqlite3.Row
    tables = ["runs", "summaries", "findings", "files", "sightings"]
    real = {name: list(map(dict, database.execute(f"SELECT * FROM {name}"))) for name in tables}
    for name in tables:
        database.execute(f"DELETE FROM {name}")

    def copy(table: str, row: dict[str, Any], **changes: Any) -> None:
        values = list({**row, **changes}.values())
        database.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(row))})", values)

    run, finding = real["runs"][0], real["findings"][0]
    ids: list[list[str]] = [[] for _ in range(engines)]
    names = itertools.islice(itertools.cycle(identities(json.loads(finding["identity"]))), findings)
    for number, (id, identity) in enumerate(names):
        key = {"engine": f"engine-{number % engines}", "id": id}
        ids[number % engines].append(id)
        copy("findings", finding, **key, identity=identity, folder=f"{id}-{number}")
        for file in real["files"]:
            if file["id"] == finding["id"]:
                copy("files", file, **key)

    draw = random.Random(1)
    fixed_on = {id: draw.randrange(3 * nights) for own in ids for id in own}
    for engine, night in itertools.product(range(engines), range(nights)):
        name, started = f"{engine}-{night}", run["started"] - (nights - 1 - night) * DAY
        label = time.strftime("%F", time.gmtime(started / 1000))
        when = {"night": label, "version": f"1.{night // 30}", "started": started}
        copy("runs", run, id=name, engine=f"engine-{engine}", **when)
        copy("summaries", real["summaries"][0], run=name)
        for id in ids[engine]:
            result = "passes" if night > fixed_on[id] else "fails"
            copy("sightings", real["sightings"][0], run=name, id=id, result=result)
    database.commit()


def measure(store: Path, options: argparse.Namespace) -> None:
    night = ["--fault", "roll-same-direction", "--dtype", "f64,f32,f16,bf16", "--cases", "3000"]
    gradfuzz("fuzz", *night, "--seed", "1", "--jobs", "1", "--out", store)
    with closing(sqlite3.connect(store / "store.sqlite")) as database:
        enlarge(database, options.nights, options.engines, options.findings)
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    gradfuzz("report", "--out", store)
    after, wall = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic() - start
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    files = [file.stat().st_size for file in (store / "report").rglob("*") if file.is_file()]
    print(
        f"{options.nights} nights, {options.engines} engines, {options.findings} findings: "
        f"{wall:.1f} s, {cpu:.1f} s of CPU; {len(files)} files of {sum(files) / 1e6:.0f} MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nights", type=int, default=365)
    parser.add_argument("--engines", type=int, default=12)
    parser.add_argument("--findings", type=int, default=2000, help="over all engines")
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the store")
    options = parser.parse_args()
    if options.keep and options.keep.exists():
        parser.error(f"{options.keep} exists already")
    with tempfile.TemporaryDirectory() as scratch:
        measure(options.keep or Path(scratch), options)


if __name__ == "__main__":
    main()
