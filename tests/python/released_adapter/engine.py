from ...adapter import REVERSE_MODES
from ...arrays import NumpyAdapter
from ...case import Case
from ...eager import EagerAdapter
from ...reply import Reply
from ...staged import StagedAdapter, probe_by
from ..devices import choose_device
from . import calls
from .ops import TABLE

# The other kind of adapter needs these.
__all__ = ["StagedAdapter", "probe_by", "start"]


class Mine(NumpyAdapter, EagerAdapter):
    framework = "Mine"
    label = "torch.__version__"
    table = TABLE
    calls = calls
    modes = REVERSE_MODES

    def __init__(self, device: str) -> None:
        super().__init__()
        self.imports = {"torch": "import torch"}
        self.version = "1.0"
        self.device = choose_device(device, self.framework, lambda: 0)
        self.settings = {}
        calls.configure(self.device)

    def run(self, case: Case) -> Reply:
        names = {given.name for given in case.seeds}
        assert all(name in names for query in case.queries for name in query.seeds)
        return super().run(case)


start = Mine
