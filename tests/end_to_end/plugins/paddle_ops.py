import paddle

import gradfuzz


@gradfuzz.op("...", elementwise=True)
class Wave(paddle.autograd.PyLayer):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return paddle.sin(x)

    @staticmethod
    def backward(ctx, grad):
        return grad * paddle.cos(*ctx.saved_tensor())


@gradfuzz.op("...", elementwise=True)
class Backwards(Wave):
    @staticmethod
    def backward(ctx, grad):
        return -grad * paddle.cos(*ctx.saved_tensor())
