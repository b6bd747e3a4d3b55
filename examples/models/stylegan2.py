"""Exports a StyleGAN2 synthesis layer, to be checked with a gradient penalty.

python stylegan2.py
gradfuzz import stylegan2.pt2 --penalty
gradfuzz check stylegan2.json --engine torch,paddle
"""

import math

import torch
from torch import nn
from torch.nn import functional


class ModulatedConv(nn.Module):
    """Each sample scales the weights by its style, and gets a group of the convolution."""

    def __init__(self, channels: int, features: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(features, channels, 3, 3))

    def forward(self, x: torch.Tensor, styles: torch.Tensor) -> torch.Tensor:
        batch, channels, height, width = x.shape
        weight = self.weight * styles.reshape(batch, 1, channels, 1, 1)
        weight = weight * (weight.square().sum([2, 3, 4], keepdim=True) + 1e-8).rsqrt()
        x = x.reshape(1, batch * channels, height, width)
        x = functional.conv2d(x, weight.flatten(0, 1), padding=1, groups=batch)
        return x.reshape(batch, -1, height, width)


class SynthesisLayer(nn.Module):
    def __init__(self, latents: int, channels: int, features: int, size: int) -> None:
        super().__init__()
        self.affine = nn.Linear(latents, channels)
        self.conv = ModulatedConv(channels, features)
        self.bias = nn.Parameter(torch.randn(features, 1, 1))
        self.noise_strength = nn.Parameter(torch.tensor(0.1))
        self.register_buffer("noise", torch.randn(size, size))

    def forward(self, x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
        x = self.conv(x, self.affine(w) + 1) + self.noise * self.noise_strength
        return functional.leaky_relu(x + self.bias, 0.2) * math.sqrt(2)


if __name__ == "__main__":
    torch.manual_seed(0)
    layer = SynthesisLayer(latents=32, channels=16, features=16, size=16)
    inputs = (torch.randn(2, 16, 16, 16), torch.randn(2, 32))
    torch.export.save(torch.export.export(layer, inputs), "stylegan2.pt2")
