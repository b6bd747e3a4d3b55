"""The engine `torch-aot`: all of `torch-compile` that comes before code generation."""

from .compiled import TorchAot

start = TorchAot
