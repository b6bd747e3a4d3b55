"""What nightly/slurm/submit asks Slurm for. bench/slurm plays whole nights on a real one."""

from __future__ import annotations

import re

import pytest

from client import ROOT
from fakes import Fakes

NODES = """\
small* 4 (null)
small* 2 (null)
big 64 (null)
mixed 64 (null)
mixed 6 nvme:1,gpu:a100:4(S:0-1)
hopper 96 gpu:8
odd 16 gpu_mem:80G
"""


@pytest.fixture
def fakes(tmp_path):
    made = Fakes(tmp_path / "fakes")
    made.add("gradfuzz")
    made.add("sinfo", f"echo '{NODES}'")
    made.add("sbatch", 'echo "${SBATCH_GRES:-}${SBATCH_GPUS:-}" >>"$0-variables.calls"; echo 7')
    return made


def submit(fakes, *options, **more):
    store = fakes.folder.with_name("store")
    return fakes.run(ROOT / "nightly/slurm/submit", store, "2", *options, **more)


def values(option, call):
    return re.findall(rf"{option}[ =](\S+)", call)


@pytest.mark.parametrize(
    ("partition", "options", "gres", "cores", "jobs"),
    [
        ("", [], [], 4, 4),
        ("big", [], [], 8, 8),
        ("odd", [], [], 8, 8),
        ("hopper", [], ["gpu:1"], 8, 8),
        ("mixed", [], ["gpu:1"], 6, 6),
        ("hopper,mixed", [], ["gpu:1"], 6, 6),
        ("hopper,small", [], [], 4, 4),
        ("mixed", ["--device", "cpu"], [], 8, 8),
        ("hopper", ["--jobs=24"], ["gpu:1"], 24, 24),
        ("small", ["--jobs", "24"], [], 4, 24),
    ],
)
def test_the_request_suits_the_partition(fakes, partition, options, gres, cores, jobs):
    assert submit(fakes, *options, SBATCH_PARTITION=partition).stdout == "7 7\n"
    array, merge = fakes.calls("sbatch")
    assert values("--gres", array) == gres
    assert values("--cpus-per-task", array) == [str(cores)]
    assert values("--jobs", array) == [str(jobs)]
    assert values("--gres", merge) == values("--cpus-per-task", merge) == []


@pytest.mark.parametrize(("variable", "value"), [("SBATCH_GRES", "gpu:2"), ("SBATCH_GPUS", "2")])
def test_your_own_request_for_gpus_holds_for_the_tasks_alone(fakes, variable, value):
    submit(fakes, SBATCH_PARTITION="hopper", **{variable: value})
    assert values("--gres", fakes.calls("sbatch")[0]) == []
    assert fakes.calls("sbatch-variables") == [value, ""]


def test_a_seed_is_given_once(fakes):
    submit(fakes, "--seed", "5")
    assert values("--seed", fakes.calls("sbatch")[0]) == ["5"]


def test_jobs_must_be_a_number(fakes):
    assert "--jobs must be" in submit(fakes, "--jobs", "many", status=2).stderr
    assert fakes.calls("sbatch") == []
