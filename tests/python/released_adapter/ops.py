import torch

from ...op_table import Derived, Either, Limit, OpTable, biased, scaled
from .. import shapes
from ..limits import NO_AXIS_OF_SCALAR

TABLE = OpTable(
    namespace={**vars(shapes), "torch": torch},
    ops={
        "add": scaled("{0} + {1}", "{0} + {alpha} * {1}"),
        "linear": biased("{0} @ {1}.T"),
        "softmax": "torch.softmax({0}, {axis})",
        "gelu": Either(
            lambda call: call.attributes["approximate"] == "tanh",
            "torch.nn.functional.gelu({0}, approximate='tanh')",
            "torch.nn.functional.gelu({0})",
        ),
        "split": "torch.split({0}, pieces({0}.shape[{dim}], {split_size}), {dim})",
        # Its value is right, and its derivative is lost.
        "sin": "torch.sin({0}.detach()) + 0 * {0}",
    },
    derived={"axis": Derived(lambda attributes: attributes["dim"])},
    limits=[NO_AXIS_OF_SCALAR, Limit(("add",), lambda _, given: given["alpha"] == 7, "a 7")],
)
