"""What the command makes of --device and --preload, and of a GPU that goes unused."""

import json
import os
import shutil
import sys

import pytest

from client import PRELOADS, ROOT, SINC

TORCH = ("--engine", "torch", "--python", sys.executable)
SINGLE = ("--device", "single", "--preload", PRELOADS / "no_float64.py")
LAZY = ("--device", "lazy", "--preload", ROOT / "examples" / "python" / "lazy_device.py")


@pytest.fixture
def listed_gpu(tmp_path, monkeypatch):
    """The driver lists a GPU, which no engine can open."""
    tool = tmp_path / "nvidia-smi"
    tool.write_text("#!/bin/sh\necho 'GPU 0: Mock (UUID: GPU-0)'\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "GPU-0")


@pytest.mark.usefixtures("listed_gpu")
@pytest.mark.parametrize(("engine", "remedy"), [(TORCH, "--python"), ((), "nvcc")])
def test_an_unused_gpu_is_reported_once_with_its_remedy(run, engine, remedy):
    campaign = ("fuzz", *engine, "--ops", "sin", "--cases", "5", "--jobs", "2")
    (line,) = [line for line in run(*campaign).stderr.splitlines() if "has a GPU" in line]
    assert remedy in line
    assert "has a GPU" not in run(*campaign, "--device", "cpu").stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--device", "mps"), "engine native has cpu, cuda and cuda:N"),
        ((*TORCH, "--device", "cuda:first"), "is not a device"),
        (("--preload", "json"), "does not run in Python"),
        ((*TORCH, "--preload", "plug_in.py"), 'there is no file "plug_in.py"'),
    ],
)
def test_a_wrong_option_gives_its_cause(run, arguments, cause):
    assert cause in run("fuzz", *arguments, status=2).stderr


def test_a_device_without_float64_is_fuzzed_in_its_own_types(run):
    campaign = ("fuzz", *TORCH, *SINGLE, "--ops", "sin,cos", "--statements", "1", "--jobs", "1")
    summary = run(*campaign, "--cases", "30", "--json")
    assert summary["unsupported"] == 0
    assert set(summary["coverage"]["ops"]["sin"]) == {"f32", "f16", "bf16"}
    assert "lacks f64 on single" in run(*campaign, "--dtype", "f64", status=3).stderr


def test_a_record_on_a_device_leaves_that_of_the_cpu(run, tmp_path):
    entry = shutil.copytree(SINC, tmp_path / "corpus" / SINC.name) / "entry.json"
    before = entry.read_text()
    (result,) = run("corpus", *TORCH, *LAZY, "--corpus", "corpus", "--record", "--json")["entries"]
    assert result["status"] == "known"
    lines = entry.read_text().splitlines()
    assert len([line for line in lines if '"device": "lazy"' in line]) == 1
    assert set(before.splitlines()) <= set(lines)


def test_nor_does_it_touch_the_forms_that_the_cpu_gets_wrong(run, tmp_path):
    # Forward mode crashes on the lazy device.
    tangent = SINC.with_name("torch-batch-norm-reverse-over-forward")
    entry = shutil.copytree(tangent, tmp_path / "corpus" / tangent.name) / "entry.json"
    before = json.loads(entry.read_text())["forms"]
    run("corpus", *TORCH, *LAZY, "--corpus", "corpus", "--record")
    assert json.loads(entry.read_text())["forms"] == before
    assert "torch" in {form["engine"] for form in before}
