#!/usr/bin/env python3
"""Measures campaigns on the engines that compile, beside bare Inductor, all on one core."""

from __future__ import annotations

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from command import gradfuzz

ENGINES = (
    "torch-compile",
    "torch-aot",
    "jax",
    "jax-jit",
    "tinygrad",
    "tensorflow",
    "paddle-static",
)
SIX = ("--statements", "6", "--size", "small")
RUN = Path(__file__).resolve().parents[1] / "run"


def interpreter(engine: str) -> str:
    return subprocess.check_output([RUN, "python", engine], text=True).strip()


def bare_seconds(folder: Path) -> float:
    """For a program and one gradient of it, once the process is warm. It needs PyTorch."""
    import torch
    from rivals import load

    from gradfuzz import engines
    from gradfuzz.reproducer.program import Program

    adapter = engines.start("torch", "cpu")
    seconds = []
    for case in map(load, sorted(folder.glob("*.json"))):
        namespace = adapter.dialect().namespace()
        exec(Program("program", case).definition(adapter.dialect()), namespace)
        inputs = [adapter.make(given) for given in case.inputs]
        torch.compiler.reset()
        start = time.perf_counter()
        try:
            results = torch.compile(namespace["program"], fullgraph=True, dynamic=False)(*inputs)
            outputs = [y for y in torch.utils._pytree.tree_leaves(results) if y.requires_grad]
            torch.autograd.backward(outputs, [torch.ones_like(y) for y in outputs])
        except Exception:
            continue
        seconds.append(time.perf_counter() - start)
    return sum(seconds[2:]) / len(seconds[2:])


def bare(options: Any) -> float:
    with tempfile.TemporaryDirectory() as folder:
        which = ["--engine", "torch-compile", "--seed", options.seed, "--value-sets", "1"]
        which += ["--python", interpreter("torch")]
        gradfuzz("gen", *which, *SIX, "--cases", str(options.programs + 2), "--out", folder)
        command = [interpreter("torch"), __file__, "--bare-on", folder]
        return float(subprocess.check_output(command))


def campaign(options: Any, engine: str) -> Any:
    """From an empty store, so with start-up and all reductions."""
    with tempfile.TemporaryDirectory() as out:
        which = ["--engine", engine, "--python", interpreter(engine), *SIX * options.six]
        budget = ["--time", options.time, "--jobs", "1", "--seed", options.seed]
        return gradfuzz("fuzz", *which, *budget, "--out", f"{options.out or out}/{engine}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engines", nargs="*", default=["bare", *ENGINES])
    parser.add_argument("--time", default="10m")
    parser.add_argument("--seed", default="1")
    parser.add_argument("--six", action="store_true", help="six-op programs, not the default mix")
    parser.add_argument("--programs", type=int, default=40, help="for bare Inductor")
    parser.add_argument("--out", help="keep the stores in this folder")
    parser.add_argument("--bare-on", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.bare_on:
        print(bare_seconds(options.bare_on))
        return
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print("| engine | programs a minute | cases | failed | left for the next run |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for engine in options.engines:
        # A program that an earlier run has compiled would cost nothing.
        with tempfile.TemporaryDirectory() as cache:
            os.environ.update(TORCHINDUCTOR_CACHE_DIR=cache, XDG_CACHE_HOME=cache)
            if engine == "bare":
                print(f"| bare Inductor | {60 / bare(options):.1f} | | | |", flush=True)
                continue
            run = campaign(options, engine)
        counts = " | ".join(f"{run.get(key, 0):,}" for key in ("cases", "failed", "set_aside"))
        print(
            f"| `{engine}` | {60 * run['programs'] / run['seconds']:.1f} | {counts} |", flush=True
        )


if __name__ == "__main__":
    main()
