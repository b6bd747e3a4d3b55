"""Plants one fault in PyTorch for each way of differentiating. None changes a value."""

import torch
import torch.nn.functional as F


def with_slopes_of(y, other):
    return y.detach() + (other - other.detach())


def wrap(module, name):
    right = getattr(module, name)
    return lambda fault: setattr(module, name, lambda *args, **kw: fault(right, *args, **kw))


@wrap(torch, "sinh")
def forgets_a_conjugate(right, x):
    return (
        with_slopes_of(right(x), x * torch.cosh(x.detach()).conj()) if x.is_complex() else right(x)
    )


@wrap(torch.fft, "irfft")
def takes_an_odd_length_for_even(right, x, n, dim, norm):
    if n and n % 2 and x.shape[dim] == n // 2 + 1 > 1:
        weights = torch.ones(x.shape[dim])
        weights[-1] = 0.5
        x = with_slopes_of(x, (x.movedim(dim, -1) * weights).movedim(-1, dim))
    return right(x, n, dim=dim, norm=norm)


@wrap(torch.linalg, "svd")
def treats_a_tall_matrix_as_square(right, x, full_matrices):
    u = right(x.detach(), full_matrices=False)[0]
    return right(with_slopes_of(x, u @ u.mH @ x), full_matrices=full_matrices)


@wrap(F, "dropout")
def draws_again_for_the_gradient(right, *args, **options):
    return with_slopes_of(right(*args, **options), right(*args, **options))


@wrap(F, "mse_loss")
def rounds_its_gradient_under_autocast(right, x, *args, **options):
    if torch.is_autocast_enabled("cpu"):
        x = with_slopes_of(x, x.bfloat16().to(x.dtype))
    return right(x, *args, **options)


@wrap(torch, "atan")
def has_a_wrong_batching_rule(right, x):
    y = right(x)
    return with_slopes_of(y, 2 * y) if torch._C._functorch.is_batchedtensor(x) else y


@wrap(torch, "cos")
def is_right_to_second_order(right, x):
    return right(x) + (x - x.detach()) ** 3


@wrap(F, "embedding")
def keeps_one_row_of_a_sparse_gradient(right, indices, weight, sparse=False):
    y = right(indices, weight, sparse=sparse)
    is_first = torch.arange(indices.numel()).view(indices.shape) == 0
    return torch.where(is_first[..., None], y, y.detach()) if sparse else y


@wrap(torch, "lstm")
def detaches_its_memory(right, x, states, *rest):
    return right(x, (states[0], with_slopes_of(states[1], 0 * states[1])), *rest)
