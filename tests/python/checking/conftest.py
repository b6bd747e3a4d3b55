import warnings

import pytest
import torch

from gradfuzz import InconclusiveWarning


@pytest.fixture(autouse=True)
def _strict(gradfuzz, monkeypatch):
    monkeypatch.setenv("GRADFUZZ", str(gradfuzz))
    torch.manual_seed(0)
    warnings.simplefilter("error", InconclusiveWarning)
