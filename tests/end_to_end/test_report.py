"""The files that `report` writes for programs. tests/browser/ has the pages."""

from __future__ import annotations

import csv
import json
import re
import shutil
import sqlite3
from contextlib import closing
from xml.etree import ElementTree

import pytest

import sample_store
from client import ROOT


@pytest.fixture(scope="module")
def store(gradfuzz, tmp_path_factory):
    return sample_store.play(gradfuzz, tmp_path_factory.mktemp("nights"))


@pytest.fixture
def edited(store, run, tmp_path):
    """Reports on a copy of the store, after a statement of SQL."""
    copy = shutil.copytree(store, tmp_path / "copy")

    def report(sql, *options):
        with closing(sqlite3.connect(copy / "store.sqlite")) as database:
            database.executescript(sql)
        run("report", "--out", copy, *options, "--json")
        return copy

    return report


def data_of(store):
    return json.loads((store / "report/data.json").read_text())


def engines_of(store):
    return {engine["engine"]: engine for engine in data_of(store)["engines"]}


def rows_of(store, name):
    with open(store / "report" / name, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_each_engine_has_the_news_of_its_last_night(store, run):
    news = {
        engine["engine"]: {name for name, count in engine["counts"].items() if count}
        for engine in run("report", "--out", store, "--json")["engines"]
    }
    assert news == {
        "mended": {"fixed"},
        "raising": {"new", "open"},
        "relapsed": {"regressed", "open"},
        "steady": {"open"},
    }


def test_junit_fails_only_what_is_new_or_regressed(store):
    suites = ElementTree.parse(store / "report/junit.xml").getroot()
    failed = {suite.get("name"): {f.get("type") for f in suite.iter("failure")} for suite in suites}
    assert failed == {
        "mended": set(),
        "raising": {"new"},
        "relapsed": {"regressed"},
        "steady": set(),
    }
    for suite in suites:
        for total, tag in [("tests", "testcase"), ("failures", "failure"), ("skipped", "skipped")]:
            assert int(suite.get(total)) == len(list(suite.iter(tag)))
    assert '<!-- ]]> & "q"' in suites.find("*[@name='raising']//failure").get("message")


def test_every_file_gives_the_severity_and_the_worst_first(store):
    listed = [(row["engine"], row["severity"]) for row in rows_of(store, "findings.csv")]
    assert listed == [(one["engine"], one["severity"]) for one in data_of(store)["findings"]]
    assert (listed[0][1], listed[-1]) == ("silent", ("steady", "precision"))
    suites = ElementTree.parse(store / "report/junit.xml").getroot()
    assert suites.find("*[@name='raising']//failure").get("message").startswith("new: error: ")
    assert "- **silent** `relapsed`" in (store / "report/summary.md").read_text()


def test_a_message_is_no_formula_in_csv_and_no_markup_in_markdown(store):
    (row,) = (row for row in rows_of(store, "findings.csv") if row["engine"] == "raising")
    assert row["summary"].startswith("'=1+1 </script>")
    assert '"q", `tick`' in row["summary"]
    summary = (store / "report/summary.md").read_text()
    assert re.findall("^### (.*)", summary, re.MULTILINE) == ["New", "Regressed", "Fixed"]
    assert "onerror" in summary
    assert not re.search(r"[<\[\x1b]", re.sub("`[^`\n]+`", "", summary))


def test_bytes_that_are_no_text_spoil_no_file(edited):
    name = "CAST(x'61FFEDA08001EFBFBE3C' AS TEXT)"
    copy = edited(f"UPDATE runs SET engine = {name} WHERE engine = 'mended'")
    for file in ["data.json", "nights.csv", "summary.md", "trends.html"]:
        assert "a\ufffd" in (copy / "report" / file).read_text(encoding="utf-8")
    suites = ElementTree.parse(copy / "report/junit.xml").getroot()
    assert re.fullmatch(r"a\ufffd+\?\?<", suites[0].get("name"))


def test_a_cell_fails_in_the_type_and_order_of_an_open_finding(store):
    rows = rows_of(store, "coverage.csv")
    state = {(r["engine"], r["op"], r["type"], r["order"]): r["state"] for r in rows}
    assert state["steady", "tanh", "f32", "1"] == "failing"
    assert state["steady", "tanh", "f64", "1"] == "untested"
    assert state["relapsed", "roll", "f64", "1"] == "failing"
    assert state["relapsed", "abs", "f64", "2"] == "passing"
    assert state["mended", "roll", "f64", "1"] == "passing"
    assert state["mended", "matrix_exp", "f64", "1"] == "unsupported"


def test_a_variant_is_counted_under_its_general_finding(store, edited):
    (general,) = (row["id"] for row in rows_of(store, "findings.csv") if row["engine"] == "raising")
    copy = edited(f"""
        INSERT INTO findings
          SELECT engine, 'ffffffff', json_insert(identity, '$.triggers[#]', 'zero-input'),
                 'ffffffff', first_saved, saved, digest FROM findings WHERE id = '{general}';
        INSERT INTO files
          SELECT engine, 'ffffffff', name, content FROM files WHERE id = '{general}';
        INSERT INTO sightings
          SELECT run, 'ffffffff', result, hits, novelty, entry, id FROM sightings
          WHERE id = '{general}'
    """)
    (variant,) = (finding for finding in data_of(copy)["findings"] if finding["folded"])
    assert (variant["id"], variant["variant_of"]) == ("ffffffff", general)
    assert engines_of(copy)["raising"]["counts"]["new"] == 1
    assert "ffffffff" not in (copy / "report/junit.xml").read_text()


def test_a_known_findings_page_has_what_the_corpus_says(store, edited):
    (entry,) = (ROOT / "corpus").rglob("torch-sinc-second-derivative-at-zero")
    said = json.loads((entry / "entry.json").read_text())
    copy = edited(f"UPDATE sightings SET novelty = 'known', entry = '{entry.name}'")
    page = (copy / "report" / data_of(copy)["findings"][0]["page"]).read_text()
    shown = json.loads(re.search('id="data">(.*)</script>', page)[1])["known_bug"]
    assert shown == {name: said[name] for name in ("title", "why", "upstream")}


def test_nights_count_the_findings_that_were_open(store):
    rows = [row for row in rows_of(store, "nights.csv") if row["engine"] == "relapsed"]
    assert [(row["night"], row["open_findings"] != "0") for row in rows] == [
        ("mon", True),
        ("tue", False),
        ("wed", True),
    ]


def test_coverage_is_that_of_the_window(store, edited):
    whole = engines_of(store)["mended"]
    assert whole["coverage"]["cases"] == sum(night["cases"] for night in whole["nights"])
    assert all(0 < met <= ops for met, ops in whole["coverage"]["contexts"].values())
    last = engines_of(edited("", "--nights", "1"))["mended"]
    assert last["coverage"]["cases"] == whole["nights"][-1]["cases"]


def test_a_short_unfinished_or_old_night_is_warned_of(edited):
    copy = edited("UPDATE runs SET started = started - 5 * 86400000 WHERE engine = 'steady'")
    warned = {name: [w["kind"] for w in e["warnings"]] for name, e in engines_of(copy).items()}
    assert warned == {
        "mended": ["few-cases", "unfinished"],
        "raising": [],
        "relapsed": [],
        "steady": ["stale"],
    }


def test_missing_summaries_and_damaged_files_leave_a_report(store, edited):
    copy = edited("DELETE FROM summaries; UPDATE files SET content = '{' WHERE name GLOB '*.json'")
    assert len(data_of(copy)["findings"]) == len(data_of(store)["findings"])
    assert engines_of(copy)["mended"]["coverage"]["orders"][0]["passing"] == 0


def test_pages_of_findings_that_are_gone_are_removed(store, edited):
    copy = edited("DELETE FROM findings WHERE engine = 'raising'")
    pages = {f"findings/{page.name}" for page in (copy / "report/findings").iterdir()}
    assert pages == {finding["page"] for finding in data_of(copy)["findings"]}
    assert len(pages) < len(data_of(store)["findings"])


def test_a_folder_that_is_no_store_is_wrong_usage(run, tmp_path):
    assert "is no store" in run("report", "--out", "nowhere", status=2).stderr
    assert not (tmp_path / "nowhere").exists()
