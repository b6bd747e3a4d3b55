"""Winograd and FFT convolutions are right, though they leave a residue on an exact zero."""

import sys

import pytest

import gradfuzz
from client import PRELOADS

PRELOAD = PRELOADS / "fast_convolutions.py"
ENGINE = ("--engine", "torch", "--python", sys.executable, "--preload", PRELOAD, "--json")
DTYPES = ("f64", "f32", "f16", "bf16")


@pytest.fixture
def sparse_images(tmp_path):
    """Convolutions whose results and gradients have exact zeros beside large elements."""
    for dtype in DTYPES:
        for op in ("conv2d", "conv_transpose2d"):
            b = gradfuzz.CaseBuilder()
            rows = [[0.0] * 6 for _ in range(6)]
            rows[0][1], rows[5][5] = 1.3, -0.7
            x = b.input([[rows]], dtype=dtype)
            w = b.input([[[[0.3, -1.1, 0.9], [0.7, 1.9, -0.6], [1.2, 0.1, 1.7]]]], dtype=dtype)
            y = b.call(op, x, w, None, padding=[1, 1])
            b.grad(y, [x, w], cotangents=[b.seed([[rows]], dtype=dtype)])
            b.save(tmp_path / f"{op}-{dtype}.json")
    return tmp_path


@pytest.mark.parametrize("algorithm", ["fft", "winograd4"])
def test_a_residue_on_an_exact_zero_passes(run, monkeypatch, sparse_images, algorithm):
    monkeypatch.setenv("CONVOLUTION", algorithm)
    results = run("check", sparse_images, *ENGINE)["results"]
    assert [result["outcome"] for result in results] == ["pass"] * 8
    assert any(result["needed_allowance"] for result in results)


@pytest.mark.parametrize("fault", ["zero", "doubled", "one-element"])
def test_a_wrong_gradient_in_the_same_kernel_fails(run, monkeypatch, sparse_images, fault):
    monkeypatch.setenv("CONVOLUTION", "winograd4")
    monkeypatch.setenv("FAULT", fault)
    results = run("check", sparse_images, *ENGINE, status=1)["results"]
    assert [result["defect"]["kind"] for result in results] == ["wrong-derivative"] * 8


@pytest.mark.parametrize("algorithm", ["fft", "winograd2", "winograd4"])
def test_generated_convolutions_pass_in_every_mode(run, monkeypatch, algorithm):
    monkeypatch.setenv("CONVOLUTION", algorithm)
    ops = ("--ops", "conv1d,conv2d,conv_transpose2d", "--statements", "1", "--dtype", "f64,f32")
    summary = run("fuzz", *ENGINE, *ops, "--cases", "60", "--jobs", "1")
    assert summary["passed"] >= 58
    assert summary["needed_allowance"] > 10
