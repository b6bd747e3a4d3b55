"""Damaged stores, a full disk, and standard streams that are closed or broken."""

from __future__ import annotations

import json
import os
import resource
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from client import ROOT, SINC
from proxy import script

SAVED_STORE = ROOT / "tests/fixtures/format-1/store"
SAVED_FINDING = "1f4b9ef9"
BRIEF = ["--ops", "sin", "--cases", "5", "--jobs", "1"]


def content(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("size", [0, 1, None])
def test_a_store_that_has_lost_its_database_is_refused(run, tmp_path, size):
    store = shutil.copytree(SAVED_STORE, tmp_path / "gradfuzz-out")
    healthy = shutil.copytree(SAVED_STORE, tmp_path / "healthy")
    if size is None:
        (store / "store.sqlite").unlink()
    else:
        os.truncate(store / "store.sqlite", size)
    before = content(store)
    for command in [
        ["fuzz", *BRIEF],
        ["findings", "--alarms"],
        ["findings", "mark", SAVED_FINDING, "--accepted"],
        ["report"],
        ["versions", SAVED_FINDING],
        ["merge", healthy],
        ["merge", store, "--out", healthy],
        ["reduce", store / "findings" / SAVED_FINDING / "case.json", "--fault", "pruned-diamond"],
    ]:
        cause = "cannot be read" if size is None else f"has been cut to {size} bytes"
        assert f"gradfuzz-out/store.sqlite: {cause}" in run(*command, status=2).stderr
        assert content(store) == before


def test_a_store_that_another_campaign_has_only_begun_is_used(run, tmp_path):
    (tmp_path / "gradfuzz-out").mkdir()
    (tmp_path / "gradfuzz-out/store.sqlite").touch()
    assert "is no store" in run("findings", "--alarms", status=2).stderr
    assert run("fuzz", *BRIEF, "--json")["cases"] == 5


def overwrite_a_table(shard):
    with closing(sqlite3.connect(shard / "store.sqlite")) as database:
        (page,) = database.execute(
            "SELECT rootpage FROM sqlite_master WHERE name = 'summaries'"
        ).fetchone()
        (size,) = database.execute("PRAGMA page_size").fetchone()
    with (shard / "store.sqlite").open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)


@pytest.mark.parametrize(
    "damage",
    [
        overwrite_a_table,
        lambda shard: os.truncate(shard / "store.sqlite", 8192),
        lambda shard: os.truncate(next((shard / "support").iterdir()), 100),
        lambda shard: (shard / "marks.txt").write_text("oops\n"),
    ],
)
def test_a_damaged_shard_is_named_and_the_rest_is_merged(run, tmp_path, damage):
    damage(shutil.copytree(SAVED_STORE, tmp_path / "broken"))
    shutil.copytree(SAVED_STORE, tmp_path / "healthy")
    merged = run("merge", "broken", "healthy", "--json", status=2)
    (invalid,) = merged["invalid"]
    assert invalid["store"] == "broken"
    assert "gradfuzz-out" not in invalid["error"]
    assert [one["id"] for one in run("findings", "--json")["findings"]] == [SAVED_FINDING]


@pytest.mark.parametrize(
    "damage", [overwrite_a_table, lambda shard: (shard / "store.sqlite").unlink()]
)
def test_slurm_reports_on_a_night_with_a_damaged_shard(run, gradfuzz, tmp_path, damage):
    work = tmp_path / "work"
    damage(shutil.copytree(SAVED_STORE, work / "shard-0"))
    run("fuzz", *BRIEF, "--out", work / "shard-1")
    (work / "compared").touch()
    command = [ROOT / "nightly/slurm/merge", gradfuzz, tmp_path / "store", work]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 3
    assert "shard-0" in done.stderr
    assert (tmp_path / "store/report/index.html").exists()
    assert [shard.name for shard in work.glob("shard-*")] == ["shard-0"]


def test_corpus_add_is_all_or_nothing(run, gradfuzz, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    corpus = tmp_path / "mine"
    corpus.mkdir()
    # Its reproducer fits, and its entry.json does not.
    add = ["corpus", "add", SINC, "--engine", "libtorch"]
    add += ["--corpus", corpus, "--name", "entry", "--why", "because " * 5000]
    done = subprocess.run([gradfuzz, *add], capture_output=True, text=True, preexec_fn=limit)
    assert (done.returncode, list(corpus.iterdir())) == (3, [])
    assert "File too large" in done.stderr
    run(*add)
    # This is what a kill leaves.
    (corpus / ".other.1.partial").mkdir()
    shutil.copy(SINC / "case.json", corpus / ".other.1.partial")
    entries = run("corpus", "--corpus", corpus, "--all", "--json")["entries"]
    assert [entry["name"] for entry in entries] == ["entry"]


@pytest.mark.parametrize("redirection", ["2>/dev/full", "2>&-", "<&- 2>&-", ""])
def test_work_goes_on_without_standard_error(gradfuzz, tmp_path, redirection):
    reader, unread = os.pipe()
    os.close(reader)
    for arguments, status in [(["fuzz", *BRIEF], 0), (["fuzz", "--ops", "sine"], 2)]:
        command = ["sh", "-c", f'exec "$@" {redirection}', "sh", gradfuzz, *arguments, "--json"]
        done = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=unread)
        assert done.returncode == status
        assert ("error" in json.loads(done.stdout)) == (status == 2)
    os.close(unread)


def test_no_file_takes_the_place_of_a_closed_stream(run, gradfuzz, tmp_path):
    native = gradfuzz.with_name("gradfuzz-native-worker")
    text = f'#!/bin/sh\nreadlink /proc/$PPID/fd/[012] >streams\nexec "{native}"\n'
    options = ["fuzz", *BRIEF, "--worker", script(tmp_path / "worker", text)]
    command = ["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh", gradfuzz, *options]
    assert subprocess.run(command, cwd=tmp_path).returncode == 0
    assert (tmp_path / "streams").read_text().split() == ["/dev/null"] * 3
    assert run("merge", "gradfuzz-out", "--json")["engines"][0]["last_night"]["cases"] == 5
