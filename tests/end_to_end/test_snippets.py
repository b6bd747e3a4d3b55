"""A finding's snippet, in its files and in what the commands print."""

from __future__ import annotations

import json
import subprocess
import sys

from client import SINC

TORCH = ("--engine", "torch", "--device", "cpu", "--python", sys.executable)


def test_a_report_leads_with_a_snippet_that_stands_alone(run, tmp_path):
    finding = run("reduce", SINC / "case.json", *TORCH, "--json")
    folder = (tmp_path / finding["case"]).parent
    snippet = finding["snippet"]
    assert json.loads((folder / "finding.json").read_text())["snippet"] == snippet
    printed = subprocess.check_output([sys.executable, folder / "snippet.py"], text=True)
    assert printed == snippet["output"] == "nan\n"
    lead = (folder / "report.md").read_text().partition("## Program")[0]
    assert f"```python\n{snippet['source']}```\n" in lead
    assert f"    torch {finding['engine']['version']} on cpu\n" in lead
    assert "    nan\n\nThe right value is -3.28986813369645.\n" in lead


def test_a_campaign_says_why_a_finding_has_none(run, tmp_path):
    options = "--engine", "native", "--fault", "roll-same-direction", "--ops", "roll", "--seed", "1"
    summary = run("fuzz", *options, "--cases", "300", "--max-failures", "1", "--json", status=1)
    finding = summary["findings"][0]
    assert (finding["snippet"], finding["no_snippet"]) == (None, "this engine writes none")
    report = tmp_path / finding["report"]
    assert report.read_text().endswith("no snippet\n\n    this engine writes none\n")
    assert not report.with_name("snippet.py").exists()
