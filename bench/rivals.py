"""What bench/speed.py holds gradfuzz against. Run it in an interpreter with PyTorch and NNSmith.

It prints the processor seconds that each takes for a case, as JSON.
"""

from __future__ import annotations

import argparse
import json
import math
import re
import sys
import time
from array import array
from collections import Counter
from pathlib import Path
from typing import Any, Callable

sys.path.insert(0, str(Path(__file__).parents[1] / "python"))
from gradfuzz import engines
from gradfuzz.adapter import Adapter
from gradfuzz.case import Case, read_case
from gradfuzz.interpreter import Values, run_statements


def load(file: Path) -> Case:
    text = json.loads(file.read_text())
    blob = array("d")
    for given in text["inputs"] + text["seeds"]:
        given["offset"] = len(blob)
        blob.extend(map(float, given["data"]))
    return read_case(text, memoryview(bytearray(blob.tobytes())))


def gradcheck(adapter: Adapter, case: Case, fast: bool) -> None:
    """To the order and in the modes that the case's own queries have."""
    import torch

    values: Values = {given.name: adapter.make(given) for given in case.inputs}
    names = [given.name for given in case.inputs if given.differentiated]

    def function(*tensors: Any) -> tuple[Any, ...]:
        own = {**values, **dict(zip(names, tensors))}
        run_statements(adapter, case.statements, own)
        return tuple(own[name] for name in outputs)

    inputs = [values[name] for name in names]
    # Fast mode pairs its random vectors with the wrong outputs if one of them is a constant.
    outputs = case.outputs
    outputs = [name for name, y in zip(outputs, function(*inputs)) if y.requires_grad]
    forward = any(query.kind == "jvp" for query in case.queries)
    options = {"fast_mode": fast, "check_undefined_grad": False}
    torch.autograd.gradcheck(function, inputs, check_forward_ad=forward, **options)
    if any(case.inner_queries(query) for query in case.queries):
        torch.autograd.gradgradcheck(function, inputs, check_fwd_over_rev=forward, **options)


def mean_seconds(work: Callable[[Any], object], items: list[Any]) -> dict[str, Any]:
    """Over those that raise nothing, as a failure of fast mode would be timed in slow mode."""
    seconds = []
    reasons: Counter[str] = Counter()
    for item in items:
        start = time.process_time()
        try:
            work(item)
        except Exception as error:
            # Without its numbers, and the name of the op.
            words = re.sub(r"\d+|(?<=with )\w+(?= that)|(?<=for )\S+(?= is not)", "…", str(error))
            reasons[words.strip().split("\n")[0][:90]] += 1
            continue
        seconds.append(time.process_time() - start)
    return {
        "seconds": sum(seconds) / len(seconds),
        "share": len(seconds) / len(items),
        "reasons": {words: count / len(items) for words, count in reasons.most_common(8)},
    }


def nnsmith(programs: int) -> dict[str, float]:
    try:
        from nnsmith.graph_gen import model_gen
        from nnsmith.materialize.torch import TorchModel
    except ImportError:
        return {"seconds": math.nan, "share": 0}

    def generate(seed: int) -> None:
        model_gen(opset=TorchModel.operators(), seed=seed, max_nodes=12).make_concrete()

    return mean_seconds(generate, list(range(programs)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("device")
    parser.add_argument("cases", type=int)
    options = parser.parse_args()
    adapter = engines.start("torch", options.device)
    cases = [load(file) for file in sorted(options.folder.glob("*.json"))[: options.cases]]
    # The first call of each op loads code.
    mean_seconds(adapter.run, cases)
    results = {
        "bare torch": mean_seconds(adapter.run, cases),
        "fast": mean_seconds(lambda case: gradcheck(adapter, case, True), cases),
        "default": mean_seconds(
            lambda case: gradcheck(adapter, case, False), cases[: len(cases) // 3]
        ),
        "nnsmith": nnsmith(60),
    }
    print(json.dumps(results))


if __name__ == "__main__":
    main()
