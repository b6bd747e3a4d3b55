"""MLX's recurrent layers. The functions here give a layer its weights and fit shapes."""

from __future__ import annotations

import mlx.core as mx
from mlx import nn

from ...adapter import Function, Tensor, Tensors
from ...op_table import Limit, Template


def rnn_steps(x: Tensor, states: Tensors, weights: Tensors, nonlinearity: Function) -> Tensors:
    layer = nn.RNN(1, 1, nonlinearity=nonlinearity)
    layer.Wxh, layer.Whh, b_ih, b_hh = weights
    layer.bias = None if b_ih is None else b_ih + b_hh
    return [layer(x, *states)]


def gru_steps(x: Tensor, states: Tensors, weights: Tensors) -> Tensors:
    size = states[0].shape[1]
    layer = nn.GRU(1, size, bias=False)
    layer.Wx, layer.Wh, b_ih, b_hh = weights
    if b_ih is not None:
        layer.b, layer.bhn = b_ih + mx.pad(b_hh[:-size], (0, size)), b_hh[-size:]
    return [layer(x, *states)]


def lstm_steps(x: Tensor, states: Tensors, weights: Tensors) -> Tensors:
    layer = nn.LSTM(1, 1)
    layer.Wx, layer.Wh, b_ih, b_hh = weights
    layer.bias = None if b_ih is None else b_ih + b_hh
    return list(layer(x, *states))


def cell(steps: Function, operands: Tensors, *options: object) -> Tensors:
    """A cell is a layer on a sequence of one step."""
    histories = steps(operands[0][:, None], operands[1:-4], operands[-4:], *options)
    return [history[:, 0] for history in histories]


def sequence(steps: Function, operands: Tensors, batch_first: bool, *options: object) -> Tensors:
    """A layer has the batch first, and gives its states at every step."""
    x, *states = [operand for operand in operands if operand.ndim == 3]
    weights = [*operands[1 + len(states) :], None, None][:4]
    x = x if batch_first else x.swapaxes(0, 1)
    histories = steps(x, [state[0] for state in states], weights, *options)
    y = histories[0] if batch_first else histories[0].swapaxes(0, 1)
    return [y, *[history[None, :, -1] for history in histories]]


# Each has its function, and that function's options.
_LAYERS = {
    **{f"rnn_{name}": ("rnn_steps", f", nn.{name}") for name in ("tanh", "relu")},
    **{op: (f"{op}_steps", "") for op in ("gru", "lstm")},
}

OPS: dict[str, Template] = {
    **{f"{op}_cell": f"cell({f}, {{operands}}{rest})" for op, (f, rest) in _LAYERS.items()},
    **{
        op: f"sequence({f}, {{operands}}, {{batch_first}}{rest})"
        for op, (f, rest) in _LAYERS.items()
    },
}

LIMITS = [
    Limit(
        tuple(_LAYERS),
        lambda _, given: given["num_layers"] > 1 or given["bidirectional"],
        "a recurrent layer that is stacked or runs both ways",
    ),
]
