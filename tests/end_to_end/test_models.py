"""`import`, `check` and `reduce` on models, and `compare` on dumps."""

import json
import runpy
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from client import ROOT

RANDOM = np.random.default_rng(0)


def example(name, folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        runpy.run_path(str(ROOT / "examples" / "models" / f"{name}.py"), run_name="__main__")


def export(folder, module, *inputs, **options):
    torch.export.save(torch.export.export(module, inputs, **options), folder / "model.pt2")


@pytest.fixture(scope="module")
def transformer(gradfuzz, tmp_path_factory):
    folder = tmp_path_factory.mktemp("transformer")
    example("transformer", folder)
    command = [gradfuzz, "import", "transformer.pt2", "--inputs", "tokens.npz"]
    subprocess.run(command, cwd=folder, check=True)
    return folder / "transformer.json"


def test_a_wrong_derivative_is_located_and_the_right_engine_passes(run, transformer):
    arguments = ("--engine", "libtorch,native", "--fault", "gelu-wrong-form", "--drift", "--json")
    engines = run("check", transformer, *arguments, status=1)["results"][0]["engines"]
    assert engines["libtorch"]["outcome"] == "pass"
    assert {row["verdict"] for row in engines["libtorch"]["drift"]} == {"rounding"}
    assert engines["native"]["defect"]["kind"] == "wrong-derivative"
    assert engines["native"]["statement"]["module"] == "mlp.1"


def test_a_model_is_reduced_to_the_wrong_op(run, transformer):
    finding = run("reduce", transformer, "--fault", "gelu-wrong-form", "--json")
    assert (finding["ops"], finding["statements"]) == (["gelu"], 1)
    assert "no part of the model fails" in run("reduce", transformer, status=2).stderr


def test_a_fault_between_statements_is_found(run, transformer):
    result = run("check", transformer, "--fault", "gradient-overwritten", "--json", status=1)
    assert result["results"][0]["statement"]["module"] == "norm2"
    assert "statements 16, 20 add up" in "".join(result["results"][0]["notes"])


def test_a_model_keeps_names_and_takes_the_given_inputs(run, transformer):
    inputs = json.loads(transformer.read_text())["inputs"]
    assert {"attention.qkv.weight", "x"} <= {given.get("tensor") for given in inputs}
    tensors = transformer.with_suffix(".tensors.safetensors")
    rows = run("compare", transformer.with_name("tokens.npz"), tensors, "--json")["tensors"]
    assert [(row["name"], row["result"]) for row in rows] == [("x", "equal")]


def test_a_broken_model_is_no_fault_of_the_engine(run, transformer):
    case = json.loads(transformer.read_text())
    linear = next(call for call in case["statements"] if call["op"] == "linear")
    linear["operands"][1] = "mlp_2_weight"
    broken = transformer.with_name("broken.json")
    broken.write_text(json.dumps(case))
    assert "broken.json: statements[1]" in run("check", broken, status=2).stderr
    case["tensor_file"] = "../transformer.tensors.safetensors"
    broken.write_text(json.dumps(case))
    assert "bare name" in run("check", broken, status=2).stderr


def test_a_gradient_penalty_is_checked_to_second_order(run, tmp_path):
    example("stylegan2", tmp_path)
    run("import", "stylegan2.pt2", "--penalty")
    arguments = ("--engine", "libtorch,native", "--fault", "cotangent-detached", "--json")
    engines = run("check", "stylegan2.json", *arguments, status=1)["results"][0]["engines"]
    assert engines["libtorch"]["outcome"] == "pass"
    assert engines["native"]["defect"]["kind"] == "wrong-second-derivative"
    # This shows only in a query that asks for less than everything.
    arguments = ("--fault", "shared-weight-in-grad", "--json")
    result = run("check", "stylegan2.json", *arguments, status=1)["results"][0]
    assert result["defect"]["tensor"] == "slope__w"


def test_another_slope_at_a_tie_is_no_alarm(run, transformer):
    case = json.loads(transformer.read_text())
    case["statements"][-1:] = [
        {"results": ["twin"], "op": "clone", "operands": ["linear_3"]},
        {"results": ["add_1"], "op": "maximum", "operands": ["linear_3", "twin"]},
    ]
    tie = transformer.with_name("tie.json")
    tie.write_text(json.dumps(case))
    assert (
        "a kink or rounding allows it" in run("check", tie, "--fault", "maximum-tie-doubled").stdout
    )


class Medley(nn.Module):
    """Writes, a region with no gradient, integer work, a padding row and an op to decompose."""

    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(7, 4, padding_idx=0)
        self.norm = nn.BatchNorm1d(5)

    def forward(self, tokens):
        x = self.norm(self.table(tokens) + self.table(tokens // 2 + 1))
        with torch.no_grad():
            scale = x.abs().amax()
        x[:, 0] *= 3
        return torch.einsum("abc,adc->bda", x / scale, functional.silu(1 - x)).tanh()


def read_tensor(file, key, dtype):
    raw = file.read_bytes()
    length = int.from_bytes(raw[:8], "little")
    entry = json.loads(raw[8 : 8 + length])[key]
    start, end = entry["data_offsets"]
    return np.frombuffer(
        raw[8 + length :][start:end], {"f64": "<f8", "i64": "<i8", "bool": "u1"}[dtype]
    )


def test_the_case_has_the_gradient_of_the_module(run, tmp_path):
    torch.manual_seed(0)
    module, tokens = Medley().double(), torch.randint(7, (3, 5))
    export(tmp_path, module, tokens[:2], dynamic_shapes=[{0: torch.export.Dim.AUTO}])
    nn.init.normal_(module.table.weight)
    np.savez(tmp_path / "weights.npz", **{"table.weight": module.table.weight.detach().numpy()})
    np.save(tmp_path / "tokens.npy", tokens.int().numpy())
    run("import", "model.pt2", "--weights", "weights.npz", "--inputs", "tokens.npy")
    assert run("check", "model.json", "--engine", "libtorch", "--json")["passed"] == 1

    # As an ordinary case, it has the exact gradient printed beside the engines'.
    case = json.loads((tmp_path / "model.json").read_text())
    tensors = tmp_path / case.pop("tensor_file")
    for given in case["inputs"] + case["seeds"]:
        if "tensor" in given:
            given["data"] = read_tensor(tensors, given.pop("tensor"), given["dtype"]).tolist()
    (tmp_path / "plain.json").write_text(json.dumps(case))
    seed = torch.tensor(case["seeds"][0]["data"], dtype=torch.float64).view(5, 5, 3)
    (right,) = torch.autograd.grad(module(tokens), module.table.weight, seed)
    # The reference is printed for two engines, though `native` lacks an op and compares nothing.
    arguments = ("--engine", "native,libtorch", "--json")
    result = run("check", "plain.json", *arguments, status=3)["results"][0]
    exact = {tensor["name"]: tensor["reference"] for tensor in result["tensors"]}
    assert exact["grad__table_weight"] == pytest.approx(right.flatten().tolist())


def test_import_reads_the_bfloat16_of_paddle_and_leaves_pixels_alone(run, tmp_path):
    export(tmp_path, nn.Linear(2, 2).double(), torch.ones(1, 2, dtype=torch.float64))
    weight = torch.tensor([[0.5, -1.25], [0, 3]], dtype=torch.bfloat16)
    np.savez(tmp_path / "weights.npz", weight=weight.view(torch.int16).numpy().view(np.uint16))
    np.save(tmp_path / "pixels.npy", np.array([[200, 16256]], np.uint16))
    done = run("import", "model.pt2", "--weights", "weights.npz", "--inputs", "pixels.npy")
    tensors = tmp_path / "model.tensors.safetensors"
    assert read_tensor(tensors, "weight", "f64").tolist() == [0.5, -1.25, 0, 3]
    assert read_tensor(tensors, "input", "f64").tolist() == [200, 16256]
    assert "as Paddle saves it: weight\n" in done.stdout + done.stderr


EXPORT_WITH_AN_OUTPUT_CLASS = """
import dataclasses, torch

@dataclasses.dataclass
class Output:
    logits: torch.Tensor

class Model(torch.nn.Linear):
    def forward(self, x):
        return Output(super().forward(x))

torch.export.register_dataclass(Output, serialized_type_name="library.outputs.Output")
torch.export.save(torch.export.export(Model(3, 2), (torch.randn(4, 3),)), "model.pt2")
"""


def test_a_program_is_imported_without_the_class_of_its_output(run, tmp_path):
    subprocess.run([sys.executable, "-c", EXPORT_WITH_AN_OUTPUT_CLASS], cwd=tmp_path, check=True)
    run("import", "model.pt2")
    assert run("check", "model.json", "--engine", "libtorch", "--json")["passed"] == 1


def test_a_program_that_cannot_be_loaded_gives_the_cause(run, tmp_path):
    export(tmp_path, nn.Tanh(), torch.randn(3))
    with zipfile.ZipFile(tmp_path / "model.pt2") as whole, zipfile.ZipFile(
        tmp_path / "other.pt2", "w"
    ) as other:
        for name in whole.namelist():
            other.writestr(name, whole.read(name).replace(b"ops.aten.tanh", b"ops.mine.tanh"))
    assert "mine.tanh" in run("import", "other.pt2", status=2).stderr


class ResidualUnderAutocast(nn.Sequential):
    def forward(self, x):
        with torch.autocast("cpu", torch.bfloat16):
            return super().forward(x) + x


def test_a_norm_in_training_is_imported_under_autocast(run, tmp_path):
    torch.manual_seed(0)
    block = ResidualUnderAutocast(
        nn.Conv2d(4, 4, 3, padding=1, bias=False), nn.BatchNorm2d(4), nn.ReLU(True)
    )
    export(tmp_path, block.train(), torch.randn(2, 4, 16, 16))
    run("import", "model.pt2")
    statements = json.loads((tmp_path / "model.json").read_text())["statements"]
    ops = [statement["op"] for statement in statements]
    assert ops[ops.index("conv2d") :][:5] == ["conv2d", "to", "batch_norm", "to", "relu"]
    assert run("check", "model.json", "--engine", "libtorch", "--json")["passed"] == 1


class Lacking(nn.Module):
    def forward(self, x):
        return torch.linalg.eigvalsh(x).sin() + torch.linalg.qr(x).R.cos()


def test_all_lacking_ops_are_listed_at_once(run, tmp_path):
    export(tmp_path, Lacking(), torch.randn(3, 3))
    message = run("import", "model.pt2", status=2).stderr
    assert "linalg_eigvalsh" in message
    assert "linalg_qr" in message
    assert "sin" not in message
    assert not (tmp_path / "model.json").exists()


def test_a_refusal_names_the_write_and_the_read(run):
    case = ROOT / "corpus" / "field-reports" / "field-report-4-update-between-passes"
    spoiled = run("check", case, "--json")["results"][0]["overwrites"]
    assert [one["tensor"] for one in spoiled] == ["critic_w1", "critic_w2"]
    assert spoiled[0]["write"] == "update critic_w1 += w1_step"
    assert spoiled[0]["read"].startswith("fake_hidden = linear(")


def test_ports_are_told_apart(run, tmp_path):
    example("port", tmp_path)
    convention = ("--transposed", "*.weight*")
    wrong = run("compare", "original.npz", "transposed.npz", *convention, "--json", status=1)
    assert wrong["first_difference"] == "fc2.weight"
    assert [row["result"] for row in wrong["tensors"][2:4]] == ["transposed", "differs"]
    text = run("compare", "original.npz", "float16.npz", *convention).stdout
    assert "type mismatch, first in fc1.weight: f32 and f16" in text
    assert "every difference is rounding" in text


@pytest.fixture
def compare(run, tmp_path):
    def rows(first, second, status=0):
        np.savez(tmp_path / "a.npz", **first)
        np.savez(tmp_path / "b.npz", **second)
        return run("compare", "a.npz", "b.npz", "--json", status=status)["tensors"]

    return rows


X = RANDOM.normal(size=(6, 6)).astype(np.float32)


@pytest.mark.parametrize(
    ("second", "result"),
    [
        (X * np.float32(1.001), "differs"),
        (X.astype(np.float16) * np.float16(1.02), "differs"),
        (X.T, "transposed"),
        (X.reshape(4, 9), "wrong-shape"),
        (np.where(X > 1, np.nan, X), "not-finite"),
    ],
)
def test_a_difference_is_named(compare, second, result):
    assert compare({"x": X}, {"x": second}, status=1)[0]["result"] == result


def test_float16_values_are_noticed_in_a_float32_dump(compare):
    (row,) = compare({"x": X}, {"x": X.astype(np.float16).astype(np.float32)})
    assert (row["result"], row["types"]) == ("rounding", ["f32", "f16"])


def test_the_bits_of_bfloat16_are_read_as_numbers_and_labels_as_labels(compare):
    bits = torch.tensor(X).bfloat16().view(torch.uint16).numpy()
    labels = np.arange(300, dtype=np.uint16)
    real = {"x": X, "ones": np.ones(3, np.float32), "labels": labels.astype(np.float32)}
    whole = {"x": bits, "ones": np.full(3, 0x3F80, np.uint16), "labels": labels}
    for sides in ((real, whole), (whole, real)):
        assert [row["result"] for row in compare(*sides)] == ["rounding", "equal", "equal"]
    assert compare({"x": 2 * X}, {"x": bits}, status=1)[0]["result"] == "differs"


def test_a_tiny_gradient_is_noise_only_if_the_sides_are_unrelated(compare):
    first = {"w.grad": X, "b.grad": X * 1e-9}
    assert compare(first, {"w.grad": X, "b.grad": X[::-1] * 1e-9})[1]["result"] == "noise"
    assert compare(first, {"w.grad": X, "b.grad": X * -1e-9}, status=1)[1]["result"] == "differs"


def test_dumps_with_nothing_in_common_do_not_agree(run, tmp_path):
    np.savez(tmp_path / "a.npz", x=X)
    np.savez(tmp_path / "b.npz", y=X)
    assert "no name in common" in run("compare", "a.npz", "b.npz", status=2).stderr


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_arrays_are_read_however_they_were_saved(run, tmp_path, save):
    x = RANDOM.normal(size=(2, 3, 4)).astype(np.float16)
    x[0, 0] = [6e-8, -0.0, np.inf, 65504]
    whole = np.arange(-12, 12).reshape(2, 3, 4)
    reals = {code: x.astype(code) for code in ("<f2", ">f2", "<f4", ">f4", ">f8")}
    integers = {code: whole.astype(code) for code in ("i1", ">i2", "<i4", ">i8")}
    save(tmp_path / "b.npz", **reals, **integers, fortran=np.asfortranarray(x))
    clean = dict.fromkeys([*reals, "fortran"], x.astype(float))
    np.savez(tmp_path / "a.npz", **clean, **dict.fromkeys(integers, whole))
    rows = run("compare", "a.npz", "b.npz", "--json")["tensors"]
    assert [row["result"] for row in rows] == ["equal"] * 10


def test_files_that_cannot_be_read_give_the_cause(run, tmp_path):
    np.savez(tmp_path / "good.npz", x=X)
    np.savez(tmp_path / "objects.npz", x=np.array([{"a": 1}]))
    np.savez(tmp_path / "complex.npz", x=X * 1j)
    torch.save({"x": torch.ones(2)}, tmp_path / "saved.pt")
    (tmp_path / "cut.npz").write_bytes((tmp_path / "good.npz").read_bytes()[:200])
    causes = {
        "objects.npz": "pickled",
        "complex.npz": "c8",
        "saved.pt": "pickle",
        "cut.npz": "cut short",
    }
    for file, cause in causes.items():
        message = run("compare", "good.npz", file, status=2).stderr
        assert file in message
        assert cause in message


def masked(scores, mask=-1e9):
    return np.where(np.tri(*scores.shape, dtype=bool), scores, scores + np.float32(mask))


@pytest.mark.parametrize("mask", [-1e9, -1e4, np.finfo(np.float32).min])
def test_a_mask_lends_its_bound_to_no_other_element(compare, mask):
    first = {"scores": masked(X, mask)}
    one_wrong = X.copy()
    one_wrong[3, 1] *= 1.01
    for wrong in (X * -8, X * 0, X[::-1], one_wrong):
        assert compare(first, {"scores": masked(wrong, mask)}, status=1)[0]["result"] == "differs"
    rounded = X + RANDOM.normal(size=X.shape).astype(np.float32) * np.float32(3e-7)
    assert compare(first, {"scores": masked(rounded, mask)})[0]["result"] == "rounding"


def test_nor_does_one_large_element_or_a_mask_of_zeros(compare):
    outlier = np.where(X.max() == X, np.float32(1e7), X)
    assert compare({"x": outlier}, {"x": np.where(outlier > 100, outlier, X * 2)}, status=1)
    assert compare({"x": masked(X * 0)}, {"x": masked(X)}, status=1)


def test_what_cancellation_leaves_follows_the_size_of_its_neighbours(compare):
    residue = RANDOM.normal(size=X.shape).astype(np.float32) * np.float32(1e-7)
    sparse = np.where(X > 0, X, 0)
    assert compare({"x": sparse}, {"x": sparse + residue})[0]["result"] == "rounding"
    assert compare({"x": sparse + residue}, {"x": sparse - residue})[0]["result"] == "rounding"


def test_a_model_with_a_mask_is_held_to_each_element(run, tmp_path):
    class Scores(nn.Module):
        def forward(self, x, mask):
            return functional.gelu(x, approximate="tanh") * mask

    torch.manual_seed(0)
    # The gradient at these few elements dwarfs the rest, and is right whatever the form of gelu.
    x, mask = torch.randn(200, 200), torch.ones(200, 200)
    x[0], mask[0] = 20, -1e9
    export(tmp_path, Scores(), x, mask)
    run("import", "model.pt2")
    assert run("check", "model.json", "--json")["passed"] == 1
    result = run("check", "model.json", "--fault", "gelu-wrong-form", "--json", status=1)
    assert "gelu" in result["results"][0]["statement"]["text"]
