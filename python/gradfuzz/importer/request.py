"""Answers the `import` request of docs/reference/worker-protocol.md."""

from __future__ import annotations

import dataclasses
import logging.handlers
import operator
import re
import warnings
import zipfile
from typing import Any, Callable

import torch
from torch.export.graph_signature import InputKind, OutputKind
from torch.utils import _pytree as pytree

from ..adapter import Adapter, Tensor
from ..case import Given, read_array, write_array
from ..worker.channel import Answer
from .builder import Builder, NoMappingError, Value, dtype_name
from .graph import Walker


class InvalidFileError(Exception):
    def __init__(self, cause: str, file: str | None = None) -> None:
        """With no `file`, it is the program's."""
        super().__init__(cause)
        self.file = file


def _first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"


def _stand_in_for_containers(archive: zipfile.ZipFile) -> None:
    """A program names the classes that hold its inputs and outputs, such as those of Hugging Face.

    PyTorch loads it only if they are registered, but nothing of them is needed here.
    """
    for member in archive.namelist():
        text = archive.read(member).decode() if member.endswith(".json") else ""
        names = set(re.findall(r'\\"type\\": \\"([\w.<>]+)\\"', text))
        for name in names - set(pytree.SERIALIZED_TYPE_TO_PYTHON_TYPE):
            pytree.register_pytree_node(*_container(), serialized_type_name=name)


def _container() -> tuple[type, Callable[[Any], Any], Callable[[Any, Any], Any]]:
    @dataclasses.dataclass
    class Container:
        children: list[Any]
        context: Any

    return (
        Container,
        lambda container: (container.children, container.context),
        lambda children, context: Container(list(children), context),
    )


def _load(file: str) -> Any:
    advice = "save one with torch.export.save(torch.export.export(model, inputs), file)"
    if not zipfile.is_zipfile(file):
        raise InvalidFileError(f"is no exported program, or is cut short; {advice}")
    # PyTorch only logs the cause, and raises an error that points to the log.
    log = logging.handlers.BufferingHandler(capacity=1000)
    logging.getLogger("torch.export").addHandler(log)
    try:
        with zipfile.ZipFile(file) as archive:
            _stand_in_for_containers(archive)
        with open(file, "rb") as stream:
            return torch.export.load(stream)
    except Exception as error:
        logged = [record.exc_info[1] for record in log.buffer if record.exc_info]
        cause = _first_line(next(filter(None, logged), error))
        message = f"PyTorch {torch.__version__} cannot load it ({cause}); {advice}"
        raise InvalidFileError(message) from error
    finally:
        logging.getLogger("torch.export").removeHandler(log)


def _detach_no_grad_regions(graph: Any) -> None:
    """Functionalizing inlines `with torch.no_grad()`, and forgets that nothing was recorded."""
    for region in list(graph.nodes):
        if getattr(region.target, "__name__", "") != "wrap_with_set_grad_enabled" or region.args[0]:
            continue
        for result in [user for user in region.users if user.target is operator.getitem]:
            with graph.inserting_after(result):
                detached = graph.call_function(torch.ops.aten.detach.default, (result,))
            detached.meta = dict(result.meta)
            for user in [user for user in result.users if user is not detached]:
                if user.op != "output":
                    user.replace_input_with(result, detached)


def _from_bfloat16_bits(integers: Tensor) -> Tensor | None:
    """Paddle's `numpy()` gives the bits of a bfloat16 tensor as unsigned integers of 16 bits.

    Pixels and counts may be saved as integers too. Read as bits, they are absurdly small or large.
    """
    if integers.dtype != torch.int64 or ((integers < 0) | (integers > 0xFFFF)).any():
        return None
    reals = integers.to(torch.int16).view(torch.bfloat16)
    sizes = reals[(integers & 0x7FFF) != 0].abs().float()
    is_usual = ((sizes > 1e-30) & (sizes < 1e10)) | sizes.isinf()
    return reals if len(sizes) > 0 and is_usual.all() else None


class _Replacements:
    """The arrays of `--inputs` or `--weights`."""

    def __init__(self, adapter: Adapter, sent: Any, blob: memoryview) -> None:
        self.file = sent["file"] if sent else None
        self.unused: dict[str, Tensor] = {}
        self.decoded: list[str] = []
        for item in sent["arrays"] if sent else []:
            self.unused[item["name"]] = adapter.make(Given("", read_array(item, blob)))

    def take(self, names: list[str], like: Tensor) -> Tensor | None:
        """`like` may have symbolic sizes, which any size fits."""
        name = next((name for name in names if name in self.unused), None)
        if name is None:
            return None
        tensor = self.unused.pop(name)
        sizes = zip(like.shape, tensor.shape)
        if tensor.dim() != like.dim() or any(isinstance(a, int) and a != b for a, b in sizes):
            shape = list(tensor.shape)
            hint = "; it may be transposed" if str(shape[::-1]) == str(list(like.shape)) else ""
            cause = f"{names[0]} has shape {shape}, and the program needs {list(like.shape)}{hint}"
            raise InvalidFileError(cause, self.file)
        if tensor.is_floating_point() and not like.is_floating_point() and tensor.frac().any():
            raise InvalidFileError(f"{names[0]} has fractions, and must be {like.dtype}", self.file)
        reals = _from_bfloat16_bits(tensor) if like.is_floating_point() else None
        if reals is not None:
            self.decoded.append(names[0])
        return (tensor if reals is None else reals).to(like.dtype)

    def reject_unused(self, known: list[str]) -> None:
        if self.unused:
            cause = f"the program has no {_some(list(self.unused))}; it has {_some(known)}"
            raise InvalidFileError(cause, self.file)


def _some(names: list[str], most: int = 5) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(name or "(top level)" for name in names[:most]) + more


class _Import:
    def __init__(self, adapter: Adapter, request: Any, blob: memoryview) -> None:
        self._adapter = adapter
        self._builder = Builder(adapter, request["ops"])
        self._inputs = _Replacements(adapter, request["inputs"], blob)
        self._weights = _Replacements(adapter, request["weights"], blob)
        self._keys: dict[str, str] = {}
        self._user_inputs: list[str] = []
        self._kept: list[str] = []

        program = _load(request["file"])
        self._examples = iter(pytree.tree_leaves(program.example_inputs or ()))
        _detach_no_grad_regions(program.graph)
        program.graph_module.recompile()
        self._program = program.run_decompositions({})

    def answer(self) -> Answer:
        signature = self._program.graph_signature
        nodes = [node for node in self._program.graph.nodes if node.op == "placeholder"]
        given = [self._given(spec, node) for spec, node in zip(signature.input_specs, nodes)]
        self._inputs.reject_unused(self._user_inputs)
        self._weights.reject_unused(list(self._program.state_dict))

        walker = Walker(self._builder)
        results = walker.run(self._program.graph_module, given)
        if walker.lacking:
            lines = [
                f"\n  {op}, in {_some(sorted(set(where)))}" for op, where in walker.lacking.items()
            ]
            raise InvalidFileError(
                "gradfuzz lacks these ops, as they are used here:" + "".join(lines)
            )
        outputs = [
            result
            for spec, result in zip(signature.output_specs, results)
            if spec.kind == OutputKind.USER_OUTPUT and isinstance(result, Value)
        ]
        notes = [f"held constant: the results of {op} ({n})" for op, n in walker.held.items()]
        if decoded := self._inputs.decoded + self._weights.decoded:
            notes.append(f"read as the bits of bfloat16, as Paddle saves it: {_some(decoded)}")
        if self._kept:
            notes.append(f"not replaced, so as the program has them: {_some(self._kept)}")
        return self._message(list(dict.fromkeys(outputs)), notes)

    def _given(self, spec: Any, node: Any) -> Any:
        like = node.meta.get("val")
        is_input = spec.kind == InputKind.USER_INPUT
        if is_input:
            own = next(self._examples, None)
            names = [node.name, f"arr_{len(self._user_inputs)}", ""]
        else:
            own = {**self._program.constants, **self._program.state_dict}.get(spec.target)
            names = [spec.target]
        if not torch.is_tensor(like):
            return like if own is None else own
        source = self._inputs if is_input else self._weights
        tensor = source.take(names, like)
        if tensor is None and (own is None or own.is_meta):
            option = "--inputs" if is_input else "--weights"
            raise InvalidFileError(f"it holds no value for {names[0]}; give one with {option}")
        if tensor is None and source.file and (is_input or spec.target in self._program.state_dict):
            self._kept.append(names[0])
        chosen: Tensor = own if tensor is None else tensor
        tensor = chosen.detach().cpu()
        if tensor.is_floating_point() and (is_input or spec.kind == InputKind.PARAMETER):
            tensor.requires_grad_()
        value = self._builder.add_input(Value(tensor), names[0])
        self._keys[str(value.name)] = names[0]
        if is_input:
            self._user_inputs.append(str(value.name))
        return value

    def _message(self, outputs: list[Value], notes: list[str]) -> Answer:
        names = [self._builder.name_of(output) for output in outputs]
        blob = bytearray()
        inputs = []
        for value in self._builder.inputs:
            form = write_array(self._adapter.read(value.tensor), blob)
            inputs.append({"name": value.name, "grad": value.tensor.requires_grad, **form})
        case = {"format": "gradfuzz-case", "version": 1, "inputs": inputs}
        return {
            "case": {**case, "statements": self._builder.statements, "outputs": names},
            "differentiable": [
                {"output": i, "dtype": dtype_name(output.tensor.dtype), "shape": output.shape}
                for i, output in enumerate(outputs)
                if output.tensor.requires_grad
            ],
            "keys": self._keys,
            "user_inputs": self._user_inputs,
            "notes": notes,
        }, blob


def answer_import(adapter: Adapter, request: Any, blob: memoryview) -> Answer:
    # Random ops become constants, which must be the same on each import.
    torch.manual_seed(0)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return _Import(adapter, request, blob).answer()
    except InvalidFileError as error:
        return {"invalid": str(error), **({"file": error.file} if error.file else {})}, b""
    except NoMappingError as error:
        return {"invalid": f"gradfuzz lacks {error}"}, b""
    except Exception as error:
        return {"invalid": f"PyTorch cannot run it on these values: {_first_line(error)}"}, b""
