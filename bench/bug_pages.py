#!/usr/bin/env python3
"""Writes docs/reference/bugs/ from the corpus: an index, and a page for each framework."""

from __future__ import annotations

import json
import re
import subprocess
import textwrap
from collections import Counter
from pathlib import Path
from typing import Any

from command import BIN

ROOT = Path(__file__).resolve().parents[1]
PAGES = ROOT / "docs" / "reference" / "bugs"
FRAMEWORKS = {
    "torch": "PyTorch",
    "jax": "JAX",
    "paddle": "Paddle",
    "tensorflow": "TensorFlow",
    "tinygrad": "tinygrad",
    "mlx": "MLX",
}
SEVERITIES = ["silent", "corner", "not-finite", "error", "precision"]
INDEX = """\
# Bugs found

Each of these bugs is an entry of the [corpus](../findings.md#the-corpus), with a reproducer that
needs only the framework. A framework's page gives each bug's engines and versions, its minimal
program, the wrong value, and why another value is right. All of them were found on the CPU.
[Bugs in kernel libraries](kernel-libraries.md) have a page of their own, and are not counted here.

{table}

A bug is counted under the worst [severity](../findings.md#severity) that its own case has on any
engine. Of all the bugs, {without_derivative} are in the forward pass, and show with no derivative.
The count leaves out {by_design} entries in `corpus/by-design/`, where the framework's authors mean
the result that gradfuzz calls wrong.

The explanations were written by a model. Where one names a cause inside the framework, that cause
is inferred from the framework's behaviour, unless a report is linked.

For most of the bugs, the framework's issue tracker was searched in a stored copy that is not
complete. A bug with no link is therefore not claimed to be new. This project has reported none.

Some of the bugs are losses of accuracy that matter only in float64, such as a constant that was
rounded to float32. The version `1.13.0a0` is what Debian's PyTorch 1.13.1 calls itself.

`bench/bug_pages.py` writes these pages from the corpus.
"""


def failing_engines(entry: Any) -> str:
    found = [one for one in entry["expected"] if one["outcome"] == "fail"]
    return ", ".join(f"`{one['engine']}` {one['version']}" for one in found)


def severity(entry: Any) -> str:
    found = [one["severity"] for one in entry["expected"] if "severity" in one]
    return str(min(found, key=SEVERITIES.index))


def table_row(name: str, entries: list[Any]) -> str:
    counts = Counter(map(severity, entries))
    reported = sum("upstream" in entry for entry in entries)
    cells = [name, *(counts[one] for one in SEVERITIES), len(entries), reported]
    return f"| {' | '.join(map(str, cells))} |"


def as_text(words: str) -> str:
    return textwrap.fill(re.sub(r"([*_<\[])", r"\\\1", words), 100)


def section(folder: Path, entry: Any) -> str:
    program = subprocess.check_output([BIN / "gradfuzz", "show", folder / "case.json"], text=True)
    (reproducer,) = folder.glob("repro.*")
    # A reproducer starts with one paragraph: the kind and the ops, and then what is wrong.
    opening = re.sub(r"(?m)^// ?", "", reproducer.read_text()).partition("\n\n")[0]
    wrong = textwrap.shorten(opening.partition(": ")[2], 200)
    links = [f"[reproducer](../../../{folder.relative_to(ROOT)}/{reproducer.name})"]
    links += [f"[upstream report]({entry['upstream']})"] if "upstream" in entry else []
    return (
        f"## {' '.join(as_text(entry['title']).split())}\n\n"
        f"**{severity(entry)}**; {failing_engines(entry)}; {'; '.join(links)}\n\n"
        f"{textwrap.indent(f'{program}=> {wrong}', '    ')}\n\n{as_text(entry['why'])}\n"
    )


def main() -> None:
    files = sorted((ROOT / "corpus" / "bugs").rglob("entry.json"))
    bugs = {file.parent: json.loads(file.read_text()) for file in files}
    rows = [
        f"| framework | {' | '.join(SEVERITIES)} | all | with an upstream report |",
        "| --- |" + " ---: |" * (len(SEVERITIES) + 2),
    ]
    for prefix, name in FRAMEWORKS.items():
        own = [(folder, entry) for folder, entry in bugs.items() if folder.parent.name == prefix]
        own.sort(key=lambda bug: SEVERITIES.index(severity(bug[1])))
        head = (
            f"# Bugs in {name}\n\n`bench/bug_pages.py` writes this page, worst bugs first. "
            "[Bugs found](README.md) says how to read it.\n"
        )
        (PAGES / f"{prefix}.md").write_text("\n".join([head, *(section(*bug) for bug in own)]))
        rows.append(table_row(f"[{name}]({prefix}.md)", [entry for _, entry in own]))
    cases = [json.loads((folder / "case.json").read_text()) for folder in bugs]
    index = INDEX.format(
        table="\n".join([*rows, table_row("all", list(bugs.values()))]),
        without_derivative=sum(not case.get("queries") for case in cases),
        by_design=len(list((ROOT / "corpus" / "by-design").iterdir())),
    )
    (PAGES / "README.md").write_text(index)


if __name__ == "__main__":
    main()
