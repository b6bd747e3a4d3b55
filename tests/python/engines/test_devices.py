"""Devices, preloads, TF32 and mistyped names in the Python engines. Preloads stand in for GPUs."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from cases import EXAMPLES, GRAD, block, call, case, claim, cube, leaf, query, tensor
from client import HELLO, PRELOADS, ROOT, Client
from gradfuzz.case import Call
from gradfuzz.engines import ENGINES
from gradfuzz.engines.torch.eager import TorchEager
from gradfuzz.engines.torch.ops import table
from gradfuzz.engines.warm_up import warm_up
from names import missing_names

LAZY = ROOT / "examples/python/lazy_device.py"
SINGLE = PRELOADS / "no_float64.py"
SINE = case(
    [leaf("x0", 0, dtype="f32")],
    [call("v1", "sin", "x0")],
    "v1",
    [GRAD],
    [tensor("u0", 3, dtype="f32")],
)
new_api = pytest.mark.skipif(not hasattr(torch.backends, "fp32_precision"), reason="before 2.9")


def hello(device="cpu", *preloads, engine="torch", **options):
    options = {"preload": "\n".join(map(str, preloads)), **options}
    return {**HELLO, "engine": engine, "device": device, "options": options}


def gradient(reply):
    return reply["queries"][-1]["results"][-1]["data"]


def execute(source, python=sys.executable, **environment):
    done = subprocess.run(
        [python, "-"],
        input=source,
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def write(tmp_path):
    def file(source, name="preload.py"):
        (tmp_path / name).write_text(source)
        return tmp_path / name

    return file


@pytest.fixture
def python_of(request, gradfuzz):
    def python(engine):
        name = engine.partition("-")[0]
        if name == "torch":
            return sys.executable
        if name not in ("jax", "paddle") and not request.config.getoption("--every-engine"):
            pytest.skip("only in `./run test engines`")
        record = gradfuzz.parents[1] / "share/gradfuzz/interpreters" / name
        assert record.exists(), f"run `./run python {name}`"
        return record.read_text().strip()

    return python


def greeted(*arguments):
    with Client() as client:
        client.info = client.ask(hello(*arguments))
        assert "failure" not in client.info
        yield client


@pytest.fixture(scope="module")
def lazy():
    yield from greeted("lazy", LAZY)


@pytest.fixture(scope="module")
def single():
    yield from greeted("single", SINGLE)


@pytest.fixture(scope="module")
def adapter():
    return TorchEager("cpu")


# Any device


@pytest.mark.parametrize(
    "name", ["penalty", "intermediate", "while", "for", "transposed and strided", "broadcast"]
)
def test_lazy_answers(lazy, name):
    assert lazy.info["device"] == "lazy:0"
    assert gradient(lazy.run(EXAMPLES[name].case)) == EXAMPLES[name].answer


def test_a_loop_needs_no_op_of_the_devices_for_its_index(lazy):
    body = block([call("v3", "to", "i0", dtype="f64")], "v3", index="i0", carried=["v2"])
    loop = {"results": ["v1"], "for": 3, "initial": ["x0"], "body": body}
    subject = case([leaf("x0", 2)], [loop], "v1")
    assert [output["data"] for output in lazy.run(subject)["outputs"]] == [[2]]
    execute(lazy.reproducer(subject, claim("element", subject="v1", expected=2))["source"])


def test_a_crash_on_lazy_does_not_cost_the_worker(write):
    fault = write("import os, torch\ntorch.sin = lambda x: os.abort()")
    with Client() as client:
        client.ask(hello("lazy", LAZY, fault))
        assert client.run(SINE)["status"] == "crash"
        assert gradient(client.run(cube(GRAD))) == [12]


def test_a_device_with_no_float64_lists_and_takes_the_others(single):
    assert single.info["device"] == "single:0"
    assert set(single.info["dtypes"]) == {"f32", "f16", "bf16", "c64", "i64", "bool"}
    for dtype in set(single.info["dtypes"]) - {"c64"}:
        given = tensor("x0", [1, 0, 0, 1, 1, 1], [2, 3], dtype=dtype, layout="strided")
        (output,) = single.run(case([given], [], "x0", seeds=[]))["outputs"]
        assert (output["dtype"], output["data"]) == (dtype, given["data"])
    assert gradient(single.run(SINE)) == [3]


def test_a_device_that_narrows_float64_in_silence_lacks_it(write):
    narrowing = write(
        "import torch\nto = torch.Tensor.to\n"
        "torch.Tensor.to = lambda x, where, **options: to(to(x.float(), x.dtype)"
        " if where == 'lazy:0' else x, where, **options)"
    )
    with Client() as client:
        dtypes = client.ask(hello("lazy", LAZY, narrowing))["dtypes"]
    assert set(dtypes) - {"c64"} == {"f32", "f16", "bf16", "i64", "bool"}


@pytest.mark.parametrize("device", ["lazy", "single"])
def test_a_reproducer_runs_on_the_device(request, device):
    program = case([leaf("x0", 0)], SINE["statements"], "v1", seeds=[])
    move = {"step": 0.1, "inputs": [tensor("x0", 1)]}
    terms = [{"weights": [{"output": 0, **tensor("w", 3)}], "moves": [move]}]
    derivation = {"program": program, "rewritten": True, "terms": terms}
    about = claim("element", subject="g0", expected=3, derivation=derivation)
    source = request.getfixturevalue(device).reproducer(SINE, about)["source"]
    printed = execute(source.replace("    return v1", "    print(v1.device)\n    return v1"))
    assert printed.startswith(f"{device}:0\n")
    assert ("Finite differences give" in printed) == (device == "lazy")


def test_a_reproducer_reads_what_a_device_computes_late(lazy):
    unused = cube(query("g0", "grad", "v1", "x1", "u0"))
    source = lazy.reproducer(unused, claim("completes"))["source"]
    assert "[8.0]" in execute(source.replace("    run()\n", "    print(run())\n"))


@pytest.mark.parametrize("device", ["lazy", "mps", "xpu:1", "meta", "gpu"])
def test_a_device_that_is_not_there_gets_one_line_with_the_remedy(worker, device):
    failure = worker.ask(hello(device))["failure"]
    assert re.fullmatch(rf"there is no device {device} [^\n]*--preload[^\n]*", failure)


@pytest.mark.parametrize("engine", [name for name in ENGINES if not name.startswith("torch")])
def test_other_engines_refuse_other_devices(worker, engine):
    failure = worker.ask(hello("mps", engine=engine))["failure"]
    assert f"'mps' is not a device of {engine}" in failure


def test_a_plugin_needs_float64():
    with Client() as client:
        answer = client.ask(hello("single", SINGLE, plugin=str(ROOT / "examples/python/my_ops.py")))
    assert answer["wrong_option"]
    assert "float64, which single:0 lacks" in answer["failure"]


def test_check_works_on_a_device_with_no_float64(gradfuzz):
    script = f"""
import runpy, torch, gradfuzz
device = runpy.run_path({str(SINGLE)!r})
print(gradfuzz.check(torch.sin, torch.tensor([0.5, 1.0]).to("single"), order=1).outcome)
"""
    assert execute(script, PYTHONPATH=str(ROOT / "python"), GRADFUZZ=str(gradfuzz)) == "pass\n"


@pytest.mark.parametrize(
    ("text", "status", "start"),
    [
        ("The operator aten::view appears to be a view operator, but it has no implementation "
         'for the backend "lazy:0".', "unsupported", "The operator"),
        ("DispatchStub: unsupported device typelazy", "unsupported", "DispatchStub"),
        ("Input tensor is not a lazy tensor: torch.FloatTensor", "error", "Input"),
        ("The following operation failed in the TorchScript interpreter.\nTraceback of "
         "TorchScript (most recent call last):\nRuntimeError: Found dtype Float", "error", "Found"),
    ],
)  # fmt: skip
def test_a_device_has_a_gap_only_where_it_says_so(adapter, text, status, start):
    failure = adapter.classify(RuntimeError(text))
    assert failure.status == status
    assert failure.message.startswith(f"RuntimeError: {start}")


# Preloads


def test_preloads_run_once_in_order_before_the_framework_also_in_a_reproducer(write, tmp_path):
    log = tmp_path / "log"
    note = f"import os, sys\nopen({str(log)!r}, 'a').write(str([{{}}]))".format
    first = write(note("'torch' in sys.modules"), 'it\'s a """ {file}\\n.py')
    write(note("'module'"), "neighbour.py")
    last = write(note("os.environ['OMP_NUM_THREADS']"))
    with Client(OMP_NUM_THREADS="7") as client:
        assert "failure" not in client.ask(hello("cpu", first, "neighbour", first, last))
        source = client.reproducer(cube(GRAD), claim("completes"))["source"]
    execute(source, OMP_NUM_THREADS="7")
    assert log.read_text() == "[False]['module']['1'][False]['module']['7']"


def reproducer_with(*preloads):
    with Client() as client:
        assert "failure" not in client.ask(hello("cpu", *preloads))
        return client.reproducer(cube(GRAD), claim("completes"))["source"]


def test_a_reproducer_carries_a_small_preload_as_text(write, tmp_path):
    function = 'def program():\n    return \'"""\\\\ \xe9\f {0}\'\n'
    awkward = tmp_path / 'it\'s a """ {file}\\n.py'
    text = f"# coding: latin-1\nimport inspect\n{function}print(inspect.getsource(program))\n"
    awkward.write_bytes(f"{text}sys = torch = None".encode("latin-1"))
    files = [awkward, write("", "empty.py")]
    source = reproducer_with(*files)
    for file in files:
        file.unlink()
    assert str(tmp_path) not in source
    assert execute(source).startswith(function)


def test_a_reproducer_names_a_preload_that_is_long_or_needs_its_folder(write):
    write("", "neighbour.py")
    files = [
        write("#" * 5000, "long.py"),
        write("open(__file__).close()", "reads.py"),
        write("def later():\n    import neighbour", "imports.py"),
    ]
    source = reproducer_with(*files)
    assert all(f"preload({str(file)!r})" in source for file in files)


@pytest.mark.parametrize("as_module", [False, True])
@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def f():\n    raise OSError('no driver')\nf()", ":2: OSError: no driver"),
        ("\nimport json\njson.loads('')", ":3: JSONDecodeError"),
        ("\nimport no_such_driver", ":2: ModuleNotFoundError"),
        ("\nx = (", ":2: SyntaxError"),
        ("raise SystemExit(4)", ":1: SystemExit: 4"),
    ],
)
def test_a_preload_that_fails_is_named_with_its_line(write, source, cause, as_module):
    file = write(source, "vendor.py")
    item = "vendor" if as_module else file
    with Client(PYTHONPATH=str(file.parent)) as client:
        answer = client.ask(hello("cpu", item))
    assert answer["wrong_option"]
    assert answer["failure"].startswith(f"--preload {item}: {file}{cause}")


def test_a_module_that_is_not_there(worker):
    answer = worker.ask(hello("cpu", "no_such_vendor"))
    assert answer["wrong_option"]
    assert re.search("No module named 'no_such_vendor'.*PYTHONPATH", answer["failure"])


# Choosing a GPU


def test_auto_is_the_cpu_where_cuda_cannot_start(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert TorchEager("auto").device == "cpu"


def test_the_device_becomes_the_current_one(write):
    spy = write("import torch\ntorch.single.set_device = lambda index: 1 / index")
    with Client() as client:
        assert "ZeroDivisionError" in client.ask(hello("single:0", SINGLE, spy))["failure"]


def test_the_calls_that_load_cudas_libraries_run(adapter):
    replies = [reply.message for reply in warm_up(adapter)]
    assert [reply["queries"][0]["status"] for reply in replies] == ["ok"] * 3


TINYGRAD_GPUS = """
import sys, types, tinygrad
from tinygrad.runtime.autogen import cuda
from tinygrad.runtime.ops_cpu import CPUDevice

def count(pointer):
    pointer._obj.value = 2
    return 0

class CUDADevice(CPUDevice):
    def __init__(self, device):
        assert device == {!r}, "it opens " + device
        super().__init__(device)

cuda.cuInit, cuda.cuDeviceGetCount = lambda flags: 0, count
sys.modules["tinygrad.runtime.ops_cuda"] = types.SimpleNamespace(CUDADevice=CUDADevice)
"""


@pytest.mark.parametrize(
    ("wanted", "opened", "device"), [("auto", "CUDA", "cuda:0"), ("cuda:1", "CUDA:1", "cuda:1")]
)
def test_tinygrad_opens_the_gpu_that_is_named(python_of, write, wanted, opened, device):
    python, gpus = python_of("tinygrad"), write(TINYGRAD_GPUS.format(opened))
    with Client(python) as client:
        info = client.ask(hello(wanted, gpus, engine="tinygrad"))
        assert info.get("device") == device, info
        assert gradient(client.run(SINE)) == pytest.approx([3])
        about = claim("element", subject="g0", expected=3, tolerance=1e-6)
        source = client.reproducer(SINE, about)["source"]
    execute(source, python, PATH=f"{os.environ['PATH']}:{Path(python).parent}")


GPUS = {
    "paddle": """
import os
assert os.environ["NVIDIA_TF32_OVERRIDE"] == "0"
import paddle
paddle.device.cuda.device_count = lambda: 1
paddle.set_device = lambda device: None
""",
    "mlx": """
import os
assert os.environ["MLX_ENABLE_TF32"] == "0"
import mlx.core as mx
mx.device_count = lambda kind: 1
mx.set_default_device = lambda device: None
""",
}


@pytest.mark.parametrize("engine", GPUS)
def test_tf32_is_off_before_the_framework_loads(python_of, write, engine):
    python, on = python_of(engine), {"NVIDIA_TF32_OVERRIDE": "1", "MLX_ENABLE_TF32": "1"}
    with Client(python, **on) as client:
        info = client.ask(hello("auto", write(GPUS[engine]), engine=engine))
        assert (info["device"], info["settings"]["tf32"]) == ("cuda:0", "false")
        assert ("f64" in info["dtypes"]) == (engine == "paddle")
        source = client.reproducer(SINE, claim("element", subject="g0", expected=3))["source"]
    execute(source, python, **on)


def test_paddle_does_not_fork_once_it_has_seen_a_gpu(python_of, write):
    gpus = write(GPUS["paddle"] + "del os.fork\n")
    with Client(python_of("paddle")) as client:
        assert client.ask(hello("cpu", gpus, engine="paddle"))["device"] == "cpu"
        assert gradient(client.run(SINE)) == [3]


# Sticky errors


@pytest.mark.parametrize(
    "text",
    [
        "CUDA Error 700, an illegal memory access was encountered",
        "CUDA Error 999, unknown error",
        "module load failed with status code 700: CUDA_ERROR_ILLEGAL_ADDRESS",
        "cudaGraphLaunch(graph_exec, stream_) failed: operation not supported",
        "cublasLtMatmul(handle_, matmul_desc_) failed with code: 13.",
        "(External) CUDNN error(8), CUDNN_STATUS_EXECUTION_FAILED.",
        "(External) CUBLAS error(13).",
        "INTERNAL: cuSolver internal error",
        "Could not launch cub::DeviceSelect::Flagged, status: misaligned address",
        "HIP error: invalid device function",
    ],
)
def test_each_frameworks_words_for_a_gpus_error_spoil_the_worker(adapter, text):
    assert adapter.classify(NotImplementedError(text))[::2] == ("error", True)


def test_a_device_that_no_longer_answers_spoils_the_worker(write):
    fault = write("""
import torch

def lost(*arguments):
    raise NotImplementedError("the card fell off the bus")

def sin(x):
    torch.Tensor.cpu = lost
    lost()

torch.sin, torch.cos = sin, lost
""")
    with Client() as client:
        client.ask(hello("single", SINGLE, fault))
        passing = client.run({**SINE, "statements": [call("v1", "cos", "x0")]})
        lasting = client.run(SINE)
    assert (passing["status"], passing["spoiled"]) == ("unsupported", False)
    assert (lasting["status"], lasting["spoiled"]) == ("error", True)


# TF32 in PyTorch and in `check`

TORCH_SETTINGS = """
import torch, gradfuzz
from torch import backends

def attempt(read):
    try:
        return read()
    except RuntimeError:
        return "raises"

def settings():
    ops = [backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn]
    ops += [backends.mkldnn.matmul, backends.mkldnn.conv, backends.mkldnn.rnn]
    old = [lambda: backends.cuda.matmul.allow_tf32, lambda: backends.cudnn.allow_tf32]
    old.append(torch.get_float32_matmul_precision)
    return [*map(attempt, old), *(x.fp32_precision for x in [*ops, backends.cudnn, backends])]

def function(x):
    assert settings()[:9] == [False, False, "highest", *["ieee"] * 6], settings()
    return x.sin()

def check(setting):
    exec(setting)
    before = settings()
    assert gradfuzz.check(function, torch.ones(1), order=1)
    assert settings() == before, (setting, before, settings())

check("")
check("backends.fp32_precision = 'tf32'")
backends.fp32_precision = "none"
assert backends.cuda.matmul.fp32_precision == "none", "it no longer follows its parent"
check("backends.cuda.matmul.allow_tf32 = True")
check("torch.set_float32_matmul_precision('medium')")
check("backends.cuda.matmul.fp32_precision = 'ieee'")
check("backends.cudnn.conv.fp32_precision = 'ieee'")
check("backends.cudnn.allow_tf32 = False; backends.cudnn.fp32_precision = 'tf32'")
check("backends.disable_global_flags()")
"""
JAX_SETTINGS = """
import jax, gradfuzz
jax.config.update("jax_default_matmul_precision", "tensorfloat32")

def function(x):
    assert "Precision.HIGHEST" in str(jax.make_jaxpr(lambda x: x @ x)(x))
    return x * x

assert gradfuzz.check(function, jax.numpy.ones(1), order=1)
assert jax.config.jax_default_matmul_precision == "tensorfloat32"
"""
PADDLE_SETTINGS = """
import paddle, gradfuzz
core = paddle.framework.core
core.set_cublas_switch(True)
core.set_cudnn_switch(True)
flags = {"FLAGS_cublas_allow_tf32": False, "FLAGS_cudnn_allow_tf32": True}
paddle.get_flags, paddle.set_flags = lambda name: {name: flags[name]}, flags.update

def settings():
    return [core.get_cublas_switch(), core.get_cudnn_switch(), *flags.values()]

def function(x):
    assert not any(settings())
    return x * x

assert gradfuzz.check(function, paddle.ones([1]), order=1)
assert settings() == [True, True, False, True]
"""
SETTINGS = {"torch": TORCH_SETTINGS, "jax": JAX_SETTINGS, "paddle": PADDLE_SETTINGS}


@pytest.mark.parametrize("framework", [pytest.param("torch", marks=new_api), "jax", "paddle"])
def test_check_turns_tf32_off_and_restores_it(python_of, gradfuzz, framework):
    environment = {"PYTHONPATH": str(ROOT / "python"), "GRADFUZZ": str(gradfuzz)}
    script = SETTINGS[framework] + "print('done')"
    assert execute(script, python_of(framework), **environment) == "done\n"


@new_api
def test_tf32_that_a_preload_turned_on_is_off_in_the_worker_and_the_reproducer(write):
    preload = write("""
import torch
torch.backends.fp32_precision = "tf32"
torch.sin = lambda x: x * (torch.backends.cudnn.conv.fp32_precision == "ieee")
""")
    with Client() as client:
        assert client.ask(hello("cpu", preload))["settings"]["tf32"] == "false"
        assert gradient(client.run(SINE)) == [3]
        execute(client.reproducer(SINE, claim("element", subject="g0", expected=3))["source"])


# Mistyped names

MISTAKES = ["torch.sinn({0})", "{0}.sinn()", "F.sinn({0})", "torch.special.sinn({0})", "sinn({0})"]


@pytest.mark.parametrize("engine", ["torch", "torch-compile"])
def test_a_mistyped_name_is_an_error(write, engine):
    mappings = dict(zip(["sin", "cos", "tan", "exp", "tanh"], MISTAKES))
    typos = write(f"from gradfuzz.engines.torch import ops\nops._OPS.update({mappings!r})")
    with Client() as client:
        client.ask(hello("cpu", typos, engine=engine))
        for op, mapping in mappings.items():
            reply = client.run({**SINE, "statements": [call("v1", op, "x0")]})
            assert reply["status"] == "error"
            assert "'sinn'" in reply["message"]
            assert mapping.startswith("sinn") or f"the mapping {mapping}" in reply["message"]


def outcome(adapter, mapping):
    try:
        table(sin=mapping).apply(Call(["y"], "sin", False, ["x"], {}), [torch.ones(1)])
    except AttributeError as error:
        return adapter.classify(error).status
    return "ok"


@pytest.mark.parametrize("mapping", MISTAKES[:4])
@pytest.mark.parametrize(
    ("version", "complete_from", "status"),
    [
        ("1.13.0a0", (2, 4), "unsupported"),
        ("2.4.0", (2, 4), "error"),
        ("2.11.0", (2, 4), "error"),
        ("0.1", (), "error"),
    ],
)
def test_only_an_older_version_may_lack_a_name(
    adapter, monkeypatch, mapping, version, complete_from, status
):
    monkeypatch.setattr(adapter, "version", version)
    monkeypatch.setattr(adapter, "complete_from", complete_from)
    assert outcome(adapter, mapping) == status


def test_a_name_that_the_framework_itself_mistypes_is_an_error_in_any_version(adapter, monkeypatch):
    monkeypatch.setattr(adapter, "version", "1.13.1")
    monkeypatch.setattr(torch, "sin", lambda x: x.sinn())
    assert outcome(adapter, "torch.sin({0})") == "error"


@pytest.mark.parametrize(
    "engine", [name for name in ENGINES if name not in ("torch-func", "jax-jit")]
)
def test_every_name_in_the_mappings_is_there(python_of, engine):
    script = ROOT / "tests/support/names.py"
    assert json.loads(subprocess.check_output([python_of(engine), script, engine])) == {}


@pytest.mark.parametrize("mapping", MISTAKES)
def test_the_search_for_names_finds_a_mistake(mapping):
    assert list(missing_names(table(sin=mapping), torch.ones(1))) == ["sin"]
