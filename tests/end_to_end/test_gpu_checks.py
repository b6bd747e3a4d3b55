"""The steps, statuses and archive of bench/gpu-checks, around programs that stand in for ours."""

from __future__ import annotations

import shutil
import tarfile

import pytest

from client import ROOT
from fakes import Fakes

ENGINES = ["native", "libtorch", "torch", "torch-compile", "jax-jit"]
CAMPAIGN = """
mkdir -p "$9" && echo a case >>"$9/finding"
echo "fuzzed ${11}"
case ${11} in "$FAILING") exit 1 ;; "$MISSING") exit 3 ;; "$ENDLESS") sleep 600 ;; esac
"""


@pytest.fixture
def fakes(tmp_path):
    """They are also the programs of the build folder `tmp_path`."""
    made = Fakes(tmp_path / "bin")
    (tmp_path / "CMakeCache.txt").touch()
    made.add("gradfuzz", CAMPAIGN)
    made.add("gradfuzz-native-worker", 'echo "${GPUS:-1}"')
    for name in ("gradfuzz-native-tests", "compute-sanitizer", "nvidia-smi"):
        made.add(name)
    return made


def checks(fakes, *arguments, **more):
    return fakes.run(ROOT / "bench/gpu-checks", *arguments, fakes.folder.parent, **more)


def archived(fakes, name):
    with tarfile.open(fakes.folder.with_name("gpu-checks.tar.gz")) as archive:
        return archive.extractfile(f"gpu-checks/{name}").read().decode()


def outcomes(fakes):
    lines = archived(fakes, "summary.txt").splitlines()
    return {line[11:].split()[0]: line[:11].strip() for line in lines}


def test_every_step_runs_and_is_archived(fakes):
    checks(fakes, GPU_CHECKS_TIME="7s", GPU_CHECKS_SANITIZED_CASES="9")
    steps = ["unit-tests", *ENGINES, "memcheck", "initcheck", "memcheck-campaign"]
    assert outcomes(fakes) == dict.fromkeys(steps, "passed")
    for engine, call in zip(ENGINES, fakes.calls("gradfuzz")):
        assert "--device cuda " in call
        assert f"--engine {engine} --time 7s" in call
        assert archived(fakes, f"{engine}.log") == f"fuzzed {engine}\n"
    assert "--cases 9" in fakes.calls("compute-sanitizer")[2]


def test_steps_add_up_and_one_that_is_run_again_starts_afresh(fakes):
    checks(fakes, "--step", "torch", "--step", "jax-jit", FAILING="torch", status=1)
    checks(fakes, "--step", "native", MISSING="native", status=3)
    assert outcomes(fakes) == {"native": "NOT RUN", "torch": "FAILED", "jax-jit": "passed"}
    checks(fakes, "--step", "torch")
    assert outcomes(fakes)["torch"] == "passed"
    assert archived(fakes, "torch/finding") == "a case\n"


def test_a_named_step_is_stopped_at_the_limit(fakes):
    checks(fakes, "--step", "torch", ENDLESS="torch", GPU_CHECKS_STEP_LIMIT="1s", status=3)
    assert outcomes(fakes) == {"torch": "UNFINISHED"}


def test_with_no_gpu_only_a_rehearsal_runs(fakes):
    assert "there is no GPU" in checks(fakes, GPUS="0", status=3).stderr
    assert fakes.calls("gradfuzz") == []
    checks(fakes, "--device", "cpu", GPUS="0")
    assert ["--device cpu " in call for call in fakes.calls("gradfuzz")] == [True] * len(ENGINES)
    assert outcomes(fakes)["memcheck"] == "skipped"


def test_no_check_follows_a_build_that_failed(fakes, tmp_path):
    root = tmp_path / "checkout"
    (root / "bench").mkdir(parents=True)
    script = shutil.copy(ROOT / "bench/gpu-checks", root / "bench")
    assert "bench/gpu-pack" in fakes.run(script, status=3).stderr

    (root / "build-pack").mkdir()
    (root / "build-pack/libraries.tar.gz").touch()
    shutil.copy(fakes.add("gpu-build", "exit 1"), root / "bench")
    (tmp_path / "CMakeCache.txt").unlink()
    fakes.run(script, tmp_path, status=3)
    assert outcomes(fakes) == {"build": "FAILED"}


@pytest.mark.parametrize(
    ("arguments", "cause"), [(["--step", "jax"], "no step 'jax'"), (["--device", "gpu"], "'gpu'")]
)
def test_wrong_usage_is_named(fakes, arguments, cause):
    assert cause in checks(fakes, *arguments, status=2).stderr
