#!/usr/bin/env python3
"""Writes docs/bugs/ from the corpus: a page for each framework, with each bug's minimal program."""

from __future__ import annotations

import json
import re
import subprocess
import textwrap
from pathlib import Path
from typing import Any

from command import BIN

ROOT = Path(__file__).resolve().parents[1]
FRAMEWORKS = {
    "torch": "PyTorch",
    "jax": "JAX",
    "paddle": "Paddle",
    "tensorflow": "TensorFlow",
    "tinygrad": "tinygrad",
    "mlx": "MLX",
}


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
    links = [f"[reproducer](../../{folder.relative_to(ROOT)}/{reproducer.name})"]
    links += [f"[upstream report]({entry['upstream']})"] if "upstream" in entry else []
    return (
        f"## {' '.join(as_text(entry['title']).split())}\n\n"
        f"{failing_engines(entry)}; {'; '.join(links)}\n\n"
        f"{textwrap.indent(f'{program}=> {wrong}', '    ')}\n\n{as_text(entry['why'])}\n"
    )


def main() -> None:
    for prefix, name in FRAMEWORKS.items():
        folders = sorted((ROOT / "corpus" / "bugs" / prefix).iterdir())
        head = (
            f"# Bugs in {name}\n\nWritten by `bench/bug_pages.py`. See [Bugs found](../bugs.md).\n"
        )
        page = ROOT / "docs" / "bugs" / f"{prefix}.md"
        page.write_text("\n".join([head, *map(section, folders)]))
        reported = sum('"upstream"' in (folder / "entry.json").read_text() for folder in folders)
        print(f"| [{name}](bugs/{prefix}.md) | {len(folders)} | {reported} |")


if __name__ == "__main__":
    main()
