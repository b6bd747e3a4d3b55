"""Times `import` and `check` on a pretrained ResNet-18, and fails past two minutes.

Run it with an interpreter that has PyTorch, and huggingface_hub to download the weights:

    python bench/resnet.py [ENGINES]
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from collections import OrderedDict
from pathlib import Path

import torch
from command import BIN
from huggingface_hub import hf_hub_download
from torch import nn

MODEL = "timm/resnet18.a1_in1k"
MOST_SECONDS = 120


class Block(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        stride = after // before
        self.conv1 = nn.Conv2d(before, after, 3, stride, padding=1, bias=False)
        self.conv2 = nn.Conv2d(after, after, 3, padding=1, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm2d(after), nn.BatchNorm2d(after)
        shortcut = nn.Conv2d(before, after, 1, stride, bias=False), nn.BatchNorm2d(after)
        self.downsample = nn.Sequential(*shortcut if stride > 1 else ())

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))
        y += self.downsample(x)
        return y.relu_()


def resnet18() -> nn.Module:
    """With the names that the published weights have."""
    parts = OrderedDict(
        conv1=nn.Conv2d(3, 64, 7, stride=2, padding=3, bias=False),
        bn1=nn.BatchNorm2d(64),
        act1=nn.ReLU(inplace=True),
        maxpool=nn.MaxPool2d(3, stride=2, padding=1),
    )
    for number, width in enumerate((64, 128, 256, 512), 1):
        blocks = Block(max(width // 2, 64), width), Block(width, width)
        parts[f"layer{number}"] = nn.Sequential(*blocks)
    parts.update(pool=nn.AdaptiveAvgPool2d(1), flatten=nn.Flatten(), fc=nn.Linear(512, 1000))
    return nn.Sequential(parts).eval()


def timed(*arguments: str | Path) -> float:
    start = time.monotonic()
    subprocess.run([BIN / "gradfuzz", *arguments], check=True)
    seconds = time.monotonic() - start
    print(f"{arguments[0]}: {seconds:.1f} s", flush=True)
    return seconds


def main(engines: str = "torch,paddle") -> int:
    torch.manual_seed(0)
    weights = hf_hub_download(MODEL, "model.safetensors")
    with tempfile.TemporaryDirectory() as folder:
        program, case = Path(folder, "resnet18.pt2"), Path(folder, "resnet18.json")
        torch.export.save(torch.export.export(resnet18(), (torch.randn(1, 3, 224, 224),)), program)
        seconds = timed(
            "import", program, "--weights", weights, "--out", case, "--python", sys.executable
        )
        seconds += timed("check", case, "--engine", engines)
    print(f"in all: {seconds:.1f} s")
    return int(seconds > MOST_SECONDS)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
