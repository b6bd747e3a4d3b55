"""`gradfuzz.dump`, in each framework, through `gradfuzz compare`."""

import collections
import os
import subprocess

import numpy as np
import pytest
import torch
from torch import nn

from client import ROOT
from gradfuzz import dump

SETUP = """
import sys, gradfuzz, numpy as np
arrays, slope, dtype = np.load("arrays.npz"), float(sys.argv[1]), sys.argv[2]
"""
PADDLE = """
import paddle
from paddle import nn

class Act(paddle.autograd.PyLayer):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.tanh()

    @staticmethod
    def backward(ctx, u):
        return slope * u * (1 - ctx.saved_tensor()[0].tanh() ** 2)

class Tanh(nn.Layer):
    def forward(self, x):
        return Act.apply(x.astype("float32")).astype(dtype)

class Port(nn.Layer):
    def __init__(self):
        super().__init__()
        self.fc1, self.act, self.fc2 = nn.Linear(6, 8), Tanh(), nn.Linear(8, 3)

    def forward(self, x):
        return self.fc2(self.act(self.fc1(x)).astype("float32"))

port = Port()
port.set_state_dict({name: arrays[name].T for name in port.state_dict()})
gradfuzz.dump("port", port, paddle.to_tensor(arrays["x"]))
"""
JAX = """
import jax, jax.numpy as jnp

act = jax.custom_jvp(jnp.tanh)
act.defjvps(lambda t, y, x: slope * t * (1 - y * y))

def port(p, x):
    fc1 = x @ p["fc1"]["weight"] + p["fc1"]["bias"]
    hidden = act(fc1).astype(dtype)
    return hidden @ p["fc2"]["weight"] + p["fc2"]["bias"], {"fc1": fc1, "act": hidden}

p = {fc: {k: jnp.array(arrays[f"{fc}.{k}"].T) for k in ("weight", "bias")} for fc in ("fc1", "fc2")}
gradfuzz.dump("port", port, jnp.array(arrays["x"]), parameters=p, has_aux=True)
"""


@pytest.fixture
def model():
    torch.manual_seed(0)
    layers = {"fc1": nn.Linear(6, 8), "act": nn.Tanh(), "fc2": nn.Linear(8, 3)}
    return nn.Sequential(collections.OrderedDict(layers))


@pytest.mark.parametrize(
    ("name", "script", "first_wrong"),
    [("paddle", PADDLE, "fc1.grad"), ("jax", JAX, "fc1.bias.grad")],
    ids=["paddle", "jax"],
)
def test_a_port_agrees_unless_its_backward_pass_is_wrong(
    run, tmp_path, model, name, script, first_wrong
):
    python = ROOT / ".deps" / name / "bin/python"
    if not python.exists():
        pytest.skip(f"run `./run python {name}`")
    x = torch.randn(5, 6)
    np.savez(tmp_path / "arrays.npz", x=x, **model.state_dict())
    dump(tmp_path / "original", model, x)

    def compared(slope, dtype, status):
        environment = {**os.environ, "PYTHONPATH": str(ROOT / "python")}
        subprocess.run(
            [python, "-c", SETUP + script, slope, dtype], cwd=tmp_path, env=environment, check=True
        )
        return run(
            "compare", "original", "port", "--transposed", "*.weight*", "--json", status=status
        )

    rows = {row["name"]: row for row in compared("1", "bfloat16", 0)["tensors"]}
    assert {"fc1.weight", "input.0", "fc1", "output", "fc2.weight.grad", "input.0.grad"} <= {*rows}
    assert (rows["act"]["types"], rows["act"]["result"]) == (["f32", "bf16"], "rounding")
    wrong = [
        row["name"]
        for row in compared("1.01", "float32", 1)["tensors"]
        if row["result"] == "differs"
    ]
    assert first_wrong in wrong
    assert not [name for name in wrong if name.startswith("fc2") or "grad" not in name]


class Twice(nn.Module):
    """Calls one module twice, writes to a view that it returns, and leaves a weight unused."""

    def __init__(self):
        super().__init__()
        self.fc, self.unused = nn.Linear(4, 4), nn.Parameter(torch.ones(2))

    def forward(self, x, labels):
        return {"y": self.fc(self.fc(x).relu_()), "labels": labels + 1}


def test_the_tensors_are_those_that_autograd_has(run, tmp_path):
    torch.manual_seed(0)
    module, x, labels = Twice(), torch.randn(2, 3, 4), torch.arange(3)
    dump(tmp_path / "dump", module, x, labels, loss=lambda output: output["y"].square().sum())
    assert [p.grad for p in module.parameters()] == [None] * 3
    assert not module.fc._forward_hooks

    first = module.fc(x.requires_grad_())
    second = module.fc(first.relu())
    loss = second.square().sum()
    wrt = {"fc#2": second, "fc": first, "input.0": x, "fc.weight": module.fc.weight}
    gradients = dict(
        zip([f"{name}.grad" for name in wrt], torch.autograd.grad(loss, [*wrt.values()]))
    )
    right = {
        **wrt,
        **gradients,
        "loss": loss,
        "output.labels": labels + 1,
        "unused.grad": torch.zeros(2),
    }
    np.savez(tmp_path / "right.npz", **{name: t.detach().numpy() for name, t in right.items()})
    rows = run("compare", "dump", "right.npz", "--json")["tensors"]
    assert {row["result"] for row in rows} == {"equal"}
    assert [row["name"] for row in rows] == [
        *("fc.weight", "input.0", "fc", "fc#2", "output.labels", "loss"),
        *("fc#2.grad", "fc.grad", "input.0.grad", "fc.weight.grad", "unused.grad"),
    ]


def test_a_model_that_fails_leaves_an_earlier_dump_alone(tmp_path, model):
    (tmp_path / "dump").write_text("earlier")
    with pytest.raises(TypeError, match="the loss has no floating tensor"):
        dump(tmp_path / "dump", model, torch.randn(5, 6), loss=torch.argmax)
    assert (tmp_path / "dump").read_text() == "earlier"
