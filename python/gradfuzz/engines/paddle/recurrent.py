"""Paddle's recurrent cells and whole networks. The functions here give a layer its weights."""

from __future__ import annotations

from typing import Any

import paddle

from ...adapter import Tensor, Tensors
from ...op_table import Derived, Template


def cell(kind: Any, *weights: Tensor, **options: Any) -> Any:
    """A cell is only a layer. Its own parameters are hidden, and kept out of a static program."""
    with paddle.static.program_guard(paddle.static.Program(), paddle.static.Program()):
        layer = kind(weights[0].shape[1], weights[1].shape[1], **options)
    vars(layer).update(zip(("weight_ih", "weight_hh", "bias_ih", "bias_hh"), weights))
    return layer


def network(kind: Any, operands: Tensors, **options: Any) -> Tensors:
    """Its fused kernel takes all matrices and then all biases."""
    x, *states = [operand for operand in operands if len(operand.shape) == 3]
    matrices = [operand for operand in operands if len(operand.shape) == 2]
    biases = [operand for operand in operands if len(operand.shape) == 1]
    if not biases:
        options.update(bias_ih_attr=False, bias_hh_attr=False)
    with paddle.static.program_guard(paddle.static.Program(), paddle.static.Program()):
        layer = kind(x.shape[2], states[0].shape[2], **options)
    vars(layer).update(_all_weights=matrices + biases, _dropout_state=paddle.zeros([0], "uint8"))
    y, last = layer(x, states)
    return [y, *last] if len(states) > 1 else [y, last]


_WEIGHTS = "{2}, {3}, {4}, {5}"
_STACK = "{operands}, num_layers={num_layers}, direction={direction}, time_major={time_major}"

OPS: dict[str, Template] = {
    "rnn_tanh_cell": f"cell(paddle.nn.SimpleRNNCell, {_WEIGHTS})({{0}}, {{1}})[0]",
    "rnn_relu_cell": (
        f"cell(paddle.nn.SimpleRNNCell, {_WEIGHTS}, activation='relu')({{0}}, {{1}})[0]"
    ),
    "gru_cell": f"cell(paddle.nn.GRUCell, {_WEIGHTS})({{0}}, {{1}})[0]",
    "lstm_cell": "cell(paddle.nn.LSTMCell, {3}, {4}, {5}, {6})({0}, ({1}, {2}))[1]",
    "rnn_tanh": f"network(paddle.nn.SimpleRNN, {_STACK})",
    "rnn_relu": f"network(paddle.nn.SimpleRNN, {_STACK}, activation='relu')",
    "gru": f"network(paddle.nn.GRU, {_STACK})",
    "lstm": f"network(paddle.nn.LSTM, {_STACK})",
}

DERIVED = {
    "direction": Derived(lambda given: "bidirect" if given["bidirectional"] else "forward"),
    "time_major": Derived(lambda given: not given["batch_first"]),
}
