"""Fixtures that keep a machine's GPUs from the tests, but for those that ask for them.

The command takes a GPU by default, and a GPU has store keys, types and bugs of its own.
"""

from __future__ import annotations

import os
import sys

import pytest

# What the variables were before the GPUs were hidden.
OUTSIDE = {name: os.environ.get(name) for name in ("CUDA_VISIBLE_DEVICES", "JAX_PLATFORMS", "PATH")}


def show_gpus(patch):
    for name, value in OUTSIDE.items():
        if value is None:
            patch.delenv(name, raising=False)
        else:
            patch.setenv(name, value)


@pytest.fixture(scope="session", autouse=True)
def gpus_hidden(tmp_path_factory):
    # The driver reads its variable once in a process, so this one's PyTorch must ask now.
    if "torch" in sys.modules:
        sys.modules["torch"].cuda.is_available()
    # nvidia-smi ignores that variable, and the command would remark on the GPU that it lists.
    probe = tmp_path_factory.mktemp("no-gpu") / "nvidia-smi"
    probe.write_text("#!/bin/sh\necho No devices were found\nexit 6\n")
    probe.chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(probe.parent), prepend=os.pathsep)
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        patch.setenv("JAX_PLATFORMS", "cpu")
        yield


@pytest.fixture
def gpus_shown(monkeypatch):
    show_gpus(monkeypatch)
