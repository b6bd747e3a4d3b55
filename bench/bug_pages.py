#!/usr/bin/env python3
"""Writes docs/reference/bugs/ from the corpus: an index, and a page for each framework."""

from __future__ import annotations

import json
import re
import subprocess
import textwrap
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
INDEX = """\
# Bugs found

Each of these bugs is an entry of the [corpus](../findings.md#the-corpus), with a reproducer that
needs only the framework. A framework's page gives each bug's engines and versions, its minimal
program, the wrong value, and why another value is right. All of them were found on the CPU.

| framework | bugs | with an upstream report |
| --- | ---: | ---: |
{rows}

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


def as_text(words: str) -> str:
    return textwrap.fill(re.sub(r"([*_<\[])", r"\\\1", words), 100)


def section(folder: Path) -> str:
    entry = json.loads((folder / "entry.json").read_text())
    program = subprocess.check_output([BIN / "gradfuzz", "show", folder / "case.json"], text=True)
    (reproducer,) = folder.glob("repro.*")
    # A reproducer starts with one paragraph: the kind and the ops, and then what is wrong.
    opening = re.sub(r"(?m)^// ?", "", reproducer.read_text()).partition("\n\n")[0]
    wrong = textwrap.shorten(opening.partition(": ")[2], 200)
    links = [f"[reproducer](../../../{folder.relative_to(ROOT)}/{reproducer.name})"]
    links += [f"[upstream report]({entry['upstream']})"] if "upstream" in entry else []
    return (
        f"## {' '.join(as_text(entry['title']).split())}\n\n"
        f"{failing_engines(entry)}; {'; '.join(links)}\n\n"
        f"{textwrap.indent(f'{program}=> {wrong}', '    ')}\n\n{as_text(entry['why'])}\n"
    )


def main() -> None:
    rows = []
    for prefix, name in FRAMEWORKS.items():
        entries = list((ROOT / "corpus" / "bugs" / prefix).rglob("entry.json"))
        head = (
            f"# Bugs in {name}\n\n`bench/bug_pages.py` writes this page. "
            "[Bugs found](README.md) says how to read it.\n"
        )
        folders = sorted(entry.parent for entry in entries)
        (PAGES / f"{prefix}.md").write_text("\n".join([head, *map(section, folders)]))
        reported = sum('"upstream"' in entry.read_text() for entry in entries)
        rows.append(f"| [{name}]({prefix}.md) | {len(entries)} | {reported} |")
    (PAGES / "README.md").write_text(INDEX.format(rows="\n".join(rows)))


if __name__ == "__main__":
    main()
