"""A custom op whose gradient is right and whose second derivative is not, caught in float32."""

import torch

import gradfuzz


class Swish(torch.autograd.Function):
    """x * sigmoid(x)"""

    @staticmethod
    def forward(ctx, x):
        sigmoid = x.sigmoid()
        # The mistake: the sigmoid is saved with no history, so it acts as a constant below.
        ctx.save_for_backward(x, sigmoid)
        return x * sigmoid

    @staticmethod
    def backward(ctx, cotangent):
        x, sigmoid = ctx.saved_tensors
        return cotangent * sigmoid * (1 + x * (1 - sigmoid))


def main():
    x = torch.linspace(-1, 1.5, 6).reshape(2, 3)
    print(gradfuzz.check(Swish.apply, x, order=1).message)
    try:
        gradfuzz.check(Swish.apply, x)
    except gradfuzz.GradientError as error:
        print(error)
    else:
        raise SystemExit("the wrong second derivative was missed")


if __name__ == "__main__":
    main()
