"""Code that shows each breach of the backward contract, without gradfuzz."""

from __future__ import annotations

import textwrap

# Each goes on from `fn` and `inputs`, and raises for a function with that fault.
_PRELUDE = """\
def forward(inputs):
    copies = [x.detach().clone().requires_grad_(x.requires_grad) if torch.is_tensor(x) else x
              for x in inputs]
    y = fn(*copies)
    ys = [t for t in (y if isinstance(y, (tuple, list)) else [y]) if t.requires_grad]
    return ys, [x for x in copies if torch.is_tensor(x) and x.requires_grad]
def grad(ys, xs, us, **options):
    return torch.autograd.grad(ys, xs, us, materialize_grads=True, **options)
ys, xs = forward(inputs)
us = [torch.randn(y.shape).to(y) for y in ys]
"""
_SAME = "torch.testing.assert_close"
_ORDINARY = "grad(*forward(inputs), [u.clone(memory_format=torch.contiguous_format) for u in us])"
_TORCH = {
    "strided-cotangent": f"""\
for lay_out in (lambda u: torch.stack([u, -u], -1)[..., 0],
                lambda u: torch.cat([u, -u], -1)[..., :u.shape[-1]],
                lambda u: u.transpose(0, -1).contiguous().transpose(0, -1)):
    {_SAME}(grad(*forward(inputs), [lay_out(u) for u in us]),
        {_ORDINARY})
{_SAME}(grad(*forward(inputs), [torch.empty_like(y).copy_(u) for y, u in zip(ys, us)]),
    {_ORDINARY})""",
    "broadcast-cotangent": f"""\
for first in (lambda u: u.flatten()[0], lambda u: u[:1], lambda u: u[..., :1]):
    us = [first(torch.randn(y.shape).to(y)).expand(y.shape) for y in ys]
    {_SAME}(grad(*forward(inputs), us),
        {_ORDINARY})""",
    "ones-cotangent": f"""\
doubled = grad(*forward(inputs), [torch.full_like(u, 2) for u in us])
{_SAME}(grad(ys, xs, [torch.ones_like(u) for u in us]), [g / 2 for g in doubled])""",
    "zero-cotangent": f"""\
assert not any(g.any() for g in grad(ys, xs, [0 * u for u in us]))
lower = [u * (torch.arange(u.numel()) < u.numel() // 2).view(u.shape).to(u) for u in us]
halves = [grad(*forward(inputs), half) for half in (lower, [u - a for u, a in zip(us, lower)])]
{_SAME}([a + b for a, b in zip(*halves)], grad(*forward(inputs), us))""",
    "absent-cotangent": f"""\
for k in range(len(ys)):
    ys, xs = forward(inputs)
    zeros = [u * (i == k) for i, u in enumerate(us)]
    {_SAME}(grad(ys[k], xs, us[k]), grad(*forward(inputs), zeros))
ys, xs = forward(inputs)
blocked = [torch._C._functions.UndefinedGrad()(y) for y in ys]  # It passes None back.
assert not any(g.any() for g in grad(blocked, xs, us))""",
    "input-subset": f"""\
whole = grad(ys, xs, [u.clone() for u in us])
trained = [x for x in inputs if torch.is_tensor(x) and x.requires_grad]
for kept in [[x] for x in trained] + [[a for a in trained if a is not x] for x in trained]:
    some = [x.detach() if torch.is_tensor(x) and all(x is not a for a in kept) else x
            for x in inputs]
    {_SAME}(grad(*forward(some), [u.clone() for u in us]),
        [g for g, x in zip(whole, trained) if any(x is a for a in kept)])""",
    "second-backward": f"""\
first = [g.clone() for g in grad(ys, xs, [u.clone() for u in us], retain_graph=True)]
{_SAME}(grad(ys, xs, us), first)""",
    "two-forwards": f"""\
before = [y.clone() for y in ys]
forward([x / 2 if torch.is_tensor(x) and x.requires_grad else x for x in inputs])
{_SAME}(ys, before)
{_SAME}(grad(ys, xs, [u.clone() for u in us]), grad(*forward(inputs), us))""",
    "writes-cotangent": f"""\
for us in (us, [torch.randn_like(y) for y in ys]):
    before = [u.clone() for u in us]
    grad(*forward(inputs), us)
    {_SAME}(us, before)""",
    "writes-input": f"""\
before = [x.clone() if torch.is_tensor(x) else x for x in inputs]
fn(*inputs)
{_SAME}([x for x in inputs if torch.is_tensor(x)],
    [x for x in before if torch.is_tensor(x)])""",
    "writes-saved": f"""\
before = [t.clone() for t in xs + ys]
grad(ys, xs, us)
{_SAME}(xs + ys, before)""",
    "forward-mode": f"""\
from torch.autograd import forward_ad
vs = [torch.randn(x.shape).to(x) for x in xs]
with forward_ad.dual_level():
    duals = iter([forward_ad.make_dual(x, v) for x, v in zip(xs, vs)])
    y = fn(*[next(duals) if torch.is_tensor(x) and x.requires_grad else x for x in inputs])
    ts = [forward_ad.unpack_dual(t)[1] for t in (y if isinstance(y, (tuple, list)) else [y])]
{_SAME}(sum((t * u).sum() for t, u in zip(ts, us)),
    sum((g * v).sum() for g, v in zip(grad(ys, xs, us), vs)), rtol=1e-2, atol=1e-2)""",
    "uninitialized-memory": """\
torch.use_deterministic_algorithms(True, warn_only=True)  # It fills `empty` with NaN.
ys, xs = forward(inputs)
assert not any(t.isnan().any() for t in [*ys, *grad(ys, xs, us)])""",
}
_JAX = {"forward-mode": 'jax.test_util.check_grads(fn, inputs, order=1, modes=["fwd"])'}


def snippet(framework: str, situation: str) -> str:
    code = _JAX.get(situation, "") if framework == "jax" else ""
    if framework == "torch":
        code = ("" if situation == "writes-input" else _PRELUDE) + _TORCH[situation]
    return textwrap.indent(code, "    ")
