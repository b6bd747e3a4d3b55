"""`pytest --gradfuzz`, which puts gradfuzz in the place of PyTorch's `gradcheck`."""

from __future__ import annotations

import sys
from typing import Any


def pytest_addoption(parser: Any) -> None:
    parser.getgroup("gradfuzz").addoption(
        "--gradfuzz",
        action="store_true",
        help="run gradfuzz in the place of torch.autograd's gradcheck and gradgradcheck",
    )


def pytest_load_initial_conftests(early_config: Any) -> None:
    """This comes before any conftest.py can import the functions by name."""
    if not early_config.known_args_namespace.gradfuzz:
        return
    import pytest

    from . import torch_gradcheck

    patch = pytest.MonkeyPatch()
    early_config.add_cleanup(patch.undo)
    for name in ("gradcheck", "gradgradcheck"):
        patch.setattr(sys.modules["torch.autograd"], name, getattr(torch_gradcheck, name))
        patch.setattr(sys.modules["torch.autograd.gradcheck"], name, getattr(torch_gradcheck, name))


def pytest_terminal_summary(terminalreporter: Any, config: Any) -> None:
    if not config.getoption("gradfuzz"):
        return
    from .torch_gradcheck import COUNTS

    counts = ", ".join(f"{count} {how}" for how, count in sorted(COUNTS.items()))
    terminalreporter.write_line(f"gradfuzz: {counts or 'no call of gradcheck in this process'}")
