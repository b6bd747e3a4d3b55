"""The engine `tensorflow`: eager ops under tapes and forward accumulators."""

from __future__ import annotations

import re

import tensorflow as tf

from ...adapter import ALL_MODES, THIRD_ORDER_MODES
from ...arrays import NumpyAdapter
from ...case import TYPE_NAMES
from ...eager import EagerAdapter
from ..devices import choose_device
from . import calls
from .idiom import TensorFlowIdiom
from .ops import TABLE


class TensorFlow(NumpyAdapter, EagerAdapter):
    framework = "TensorFlow"
    label = "tf.__version__"
    table = TABLE
    calls = calls
    idiom = TensorFlowIdiom
    modes = (*ALL_MODES, *THIRD_ORDER_MODES)
    dtypes = tuple(TYPE_NAMES)
    # Forward mode and control flow trace a function for each new shape.
    compiles = True
    abilities = ("checkpoints", "large", "vmap")
    unsupported = (
        r"^UnimplementedError|gradient registry has no entry|No gradient defined"
        r"|Could not find device for node|No OpKernel was registered|not in the list of allowed"
        r"|not in list of allowed|do(es)? not (yet )?support|only supports|must have dtype in"
        # tf.vectorized_map wraps what a mapping raises.
        r"|^StagingError: UnmappedOpError"
    )
    # This also comes of having traced many loops, which a new worker tells apart.
    spoiled = r"dtype: 'variant'"
    complete_from = (2, 22)

    def __init__(self, device: str) -> None:
        super().__init__()
        self.imports = {
            "tf": "import tensorflow as tf",
            "tnp": "import tensorflow.experimental.numpy as tnp",
        }
        self.version = tf.__version__
        self.device = choose_device(
            device, self.framework, lambda: len(tf.config.list_physical_devices("GPU"))
        )
        self.settings = {"threads": "1", "tf32": "false"}
        self.is_lazy = self.device != "cpu"
        # It starts its threads with the first op.
        self.may_fork = self.device == "cpu"
        calls.configure(self.device)
        tf.get_logger().setLevel("ERROR")

    def describe(self, error: Exception) -> str:
        # From inside a graph, the cause comes after a Python stack.
        text = str(getattr(error, "message", error))
        cause = re.search(r"\n\n\s*(\S.*)", text.rpartition('File "')[2], re.S)
        text = cause[1] if cause and 'File "' in text else text
        return f"{type(error).__name__}: {re.sub(r'{{function_node [^}]*}} ', '', text).strip()}"


start = TensorFlow
