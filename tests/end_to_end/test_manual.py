"""The guides' first scripts run as they stand, and what the manual points to is there."""

from __future__ import annotations

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from client import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
GUIDES = sorted((ROOT / "docs" / "guides").glob("*.md"))
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
FOLDERS = (
    r"\.ci|bench|cmake|corpus|docs|engines|examples|generators|harness|nightly|ops|oracles|python"
    "|setup|tests"
)
# After `<` stands a header's include path, which need not be a path in the checkout.
PROJECT_PATH = re.compile(rf"(?<![\w/.<-])(?:{FOLDERS})/[\w./-]*")


def name_of(page: Path) -> str:
    return str(page.relative_to(ROOT))


def prose_of(page: Path) -> str:
    return BLOCK.sub("", page.read_text())


def anchors_of(page: Path) -> set[str]:
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def without_numbers(text: str) -> str:
    """Times and last digits differ between machines, and PyPI's PyTorch has a version suffix."""
    text = re.sub(r"\+cu\d+", "", text)
    return re.sub(r" +", " ", re.sub(r"-?\d[\d.]*(e[-+]\d+)?", "N", text))


@pytest.mark.parametrize("guide", GUIDES, ids=name_of)
def test_the_first_script_prints_what_the_guide_shows(
    guide: Path, gradfuzz: Path, tmp_path: Path
) -> None:
    (language, script), (_, shown) = BLOCK.findall(guide.read_text())[:2]
    program = {"python": [sys.executable], "sh": ["sh", "-e"]}[language]
    folders = [gradfuzz.absolute().parent, Path(sys.executable).parent, os.environ["PATH"]]
    environment = {
        **os.environ,
        "PATH": os.pathsep.join(map(str, folders)),
        "PYTHONPATH": str(ROOT / "python"),
        "GRADFUZZ": str(gradfuzz.absolute()),
    }
    done = subprocess.run(
        [*program, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    for part in shown.split("...\n"):
        assert without_numbers(part) in without_numbers(done.stdout)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_resolve(page: Path) -> None:
    broken = []
    prose = re.sub(r"`[^`\n]*`", "", prose_of(page))
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    assert broken == []


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_paths_that_a_page_names_exist(page: Path) -> None:
    paths = {path.rstrip(".") for path in PROJECT_PATH.findall(page.read_text())}
    assert [path for path in sorted(paths) if not (ROOT / path).exists()] == []


def test_the_readme_links_to_every_page() -> None:
    readme = (ROOT / "README.md").read_text()
    pages = [name_of(page) for page in PAGES[1:] if page.parent.name != "bugs"]
    assert [page for page in pages if f"({page})" not in readme] == []


def test_the_readme_counts_the_bugs_of_the_corpus() -> None:
    readme = (ROOT / "README.md").read_text()
    shown = re.findall(r"^\| `([\w-]+)` \|.*\| (\d+) \|$", readme, re.M)
    order = [severity for severity, _ in shown]
    worst = [
        min(re.findall(r'"severity": "([\w-]+)"', entry.read_text()), key=order.index)
        for entry in (ROOT / "corpus" / "bugs").rglob("entry.json")
    ]
    assert shown == [(severity, str(worst.count(severity))) for severity in order]
    assert f"one of {len(worst)} " in readme
