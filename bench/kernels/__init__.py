"""Five fused kernels in the style of Triton and CUDA libraries, each with planted bugs.

They were written without a look at how gradfuzz judges, so that finding their bugs is a fair test.
"""

from __future__ import annotations

from dataclasses import dataclass
from types import ModuleType
from typing import Any, Callable

from . import attention, causal_conv, gate, linear_cross_entropy, rms_norm

__all__ = ["KERNELS", "Kernel"]


@dataclass(frozen=True)
class Kernel:
    apply: Callable[..., Any]
    reference: Callable[..., Any]
    make_inputs: Callable[..., tuple[Any, ...]]
    vary: dict[str, list[Any]]
    bugs: dict[str, str]

    def function(self, bug: str | None = None) -> Callable[..., Any]:
        """The right kernel, or the one with the named bug. It takes the reference's arguments."""
        # A misspelt name would otherwise give the right kernel, and look like a missed bug.
        if bug is not None and bug not in self.bugs:
            raise ValueError(f"no bug named {bug!r}; there are: {', '.join(self.bugs)}")

        def kernel(*arguments: Any) -> Any:
            return self.apply(*arguments, bug)

        return kernel


def _kernel(module: ModuleType) -> Kernel:
    return Kernel(
        module.Fused.apply, module.reference, module.make_inputs, module.VARY, module.BUGS
    )


KERNELS: dict[str, Kernel] = {
    "rms_norm": _kernel(rms_norm),
    "linear_cross_entropy": _kernel(linear_cross_entropy),
    "attention": _kernel(attention),
    "gate": _kernel(gate),
    "causal_conv": _kernel(causal_conv),
}
