"""What `./run` installs, in a copy of it whose installers only note what they were asked for."""

from __future__ import annotations

import shutil

import pytest

from client import ROOT
from fakes import Fakes
from gradfuzz.engines import ENGINES

CATALOG = "python/gradfuzz/engines/catalog.txt"
PYTHON = """
if [[ $2 == venv ]]; then mkdir -p "$3/bin" && cp "$0" "$3/bin/python"; fi
if [[ $2 == pip ]]; then cp "${@: -1}" "${0%/bin/python}/packages"; fi
"""
MICROMAMBA = """
mkdir -p "$4/bin" && cp "${0%/*}"/{python,cmake,ninja} "$4/bin"
printf '%s\\n' "${@:8}" >"$4/packages"
"""
CMAKE = """
mkdir -p "$4/bin" && touch "$4/build.ninja" && ln -sf /bin/true "$4/bin/gradfuzz"
"""


class Checkout:
    def __init__(self, folder):
        self.root = folder
        shutil.copy(ROOT / "run", folder)
        shutil.copytree(ROOT / "setup", folder / "setup")
        (folder / CATALOG).parent.mkdir(parents=True)
        shutil.copy(ROOT / CATALOG, folder / CATALOG)
        self.fakes = Fakes(folder / "fakes")
        for name, script in {"python": PYTHON, "micromamba": MICROMAMBA, "cmake": CMAKE}.items():
            self.fakes.add(name, script)
        for name in ("ninja", "c++", "clang"):
            self.fakes.add(name)
        self.plug(None)

    def plug(self, gpu):
        """`gpu` is the driver's version and the compute capability, as nvidia-smi gives them."""
        answer = f'if [[ $1 == -L ]]; then echo "GPU 0: A (UUID: GPU-1)"; else echo "{gpu}"; fi'
        self.fakes.add("nvidia-smi", answer if gpu else "echo No devices were found; exit 6")

    def fuzz(self, engine, **more):
        """Gives the messages that are not about progress."""
        done = self.fakes.run(self.root / "run", "fuzz", "--engine", engine, **more)
        return [line for line in done.stderr.splitlines() if "run: installing" not in line]

    def environment(self, framework):
        record = self.root / "build/share/gradfuzz/interpreters" / framework
        return record.read_text().rpartition("/bin/")[0]

    def packages(self, framework):
        return (self.root / self.environment(framework) / "packages").read_text()


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


@pytest.mark.parametrize(
    ("gpu", "packages"),
    [
        (None, ["=cpu*", "jax==", "tensorflow-cpu=", "mlx-cpu="]),
        ("580.65.06, 9.0", ["\ntorch==", "jax[cuda13]", "tensorflow[and-cuda]", "mlx[cuda13]"]),
        ("610.1, 12.0", ["\ntorch==", "jax[cuda13]", "tensorflow[and-cuda]", "mlx[cuda13]"]),
        ("575.57.08, 8.6", ["=cpu*", "jax[cuda12]", "tensorflow[and-cuda]", "mlx[cuda12]"]),
        ("580.65.06, 7.0", ["=cpu*", "jax[cuda12]", "tensorflow[and-cuda]", "mlx[cuda12]"]),
        ("520.61.05, 8.0", ["=cpu*", "jax==", "tensorflow-cpu=", "mlx-cpu="]),
    ],
)
def test_the_builds_suit_the_gpu(checkout, gpu, packages):
    checkout.plug(gpu)
    checkout.fuzz("torch,jax-jit,tensorflow,mlx")
    for framework, package in zip(["torch", "jax", "tensorflow", "mlx"], packages):
        assert package in "\n" + checkout.packages(framework)


@pytest.mark.parametrize(
    ("gpu", "engine", "cause"),
    [
        ("580.65.06, 9.0", "paddle,paddle-static", "no CUDA build of Paddle"),
        ("575.57.08, 8.6", "torch-compile", "580 or later, not 575"),
        ("580.65.06, 7.0", "torch", "CUDA 13 does not support this GPU"),
        ("520.61.05, 8.0", "jax", "525 or later"),
        ("compute_cap is not a valid field to query.", "jax", "525 or later"),
    ],
)
def test_one_line_says_why_a_gpu_is_left_idle(checkout, gpu, engine, cause):
    checkout.plug(gpu)
    [line] = checkout.fuzz(engine)
    assert cause in line
    assert "--python" in line


@pytest.mark.parametrize(
    ("gpu", "engine"), [(None, "torch,paddle"), ("575.57.08, 8.6", "jax,tinygrad")]
)
def test_nothing_is_said_otherwise(checkout, gpu, engine):
    checkout.plug(gpu)
    assert checkout.fuzz(engine) == []


def test_a_gpu_that_comes_later_is_used_and_its_builds_are_kept(checkout):
    checkout.fuzz("jax")
    checkout.plug("580.65.06, 9.0")
    checkout.fuzz("jax")
    assert "jax[cuda13]" in checkout.packages("jax")
    assert f"-DLibTorch_ROOT={checkout.environment('torch')} " in checkout.fakes.calls("cmake")[-1]
    assert "pytorch" not in checkout.fakes.calls("micromamba")[-1]

    installers = ("python", "micromamba", "cmake")
    before = [checkout.fakes.calls(name) for name in installers]
    checkout.plug(None)
    checkout.fuzz("jax")
    assert [checkout.fakes.calls(name) for name in installers] == before


def test_a_toolkit_that_comes_later_is_looked_for(checkout):
    checkout.plug("580.65.06, 9.0")
    checkout.fuzz("native")
    checkout.fakes.add("nvcc")
    checkout.fuzz("native")
    assert len(checkout.fakes.calls("cmake")) == 2


def test_the_builds_can_be_forced(checkout):
    checkout.fuzz("jax", GRADFUZZ_BUILDS="cuda12")
    assert "jax[cuda12]" in checkout.packages("jax")
    checkout.plug("580.65.06, 9.0")
    assert checkout.fuzz("jax,paddle", GRADFUZZ_BUILDS="cpu") == []
    assert "cuda" not in checkout.packages("jax")
    assert "=cpu*" in checkout.packages("torch")
    [line] = checkout.fuzz("jax", GRADFUZZ_BUILDS="gpu", status=2)
    assert "cpu, cuda12 or cuda13, not 'gpu'" in line


def test_the_debian_route_chooses_alike(checkout):
    # That route names the system's programs by their paths.
    script = checkout.root / "run"
    script.write_text(script.read_text().replace("/usr/bin\n", f"{checkout.fakes.folder}\n"))
    script.write_text(script.read_text().replace("/usr/bin/python3", "python"))
    checkout.fakes.add("apt-get")
    checkout.fakes.add("dpkg-query", "echo installed")
    checkout.plug("580.65.06, 9.0")
    assert checkout.fuzz("torch,jax", GRADFUZZ_SETUP="debian") == []
    assert checkout.packages("torch").startswith("torch==")
    assert "jax[cuda13]" in checkout.packages("jax")
    assert f"-DLibTorch_ROOT={checkout.environment('torch')} " in checkout.fakes.calls("cmake")[-1]
    assert checkout.fakes.calls("micromamba") == []


def test_it_takes_the_engines_that_the_python_worker_has(checkout):
    *most, last = ENGINES
    done = checkout.fakes.run(checkout.root / "run", "python", "native", status=2)
    assert f"where ENGINE is {', '.join(most)} or {last}" in done.stderr


WHEEL_PACKAGES = """
mkdir -p "$4"/{bin,conda-meta,share/licenses,cache/libzip-1/info/licenses}
cp "${0%/*}"/{python,auditwheel} "$4/bin"
echo terms >"$4/cache/libzip-1/info/licenses/LICENSE"
echo "{\\"extracted_package_dir\\": \\"$4/cache/libzip-1\\"}" >"$4/conda-meta/libzip-1.json"
"""
PIP_WHEEL = """
mkdir -p "$8" "$8/../cmake" && touch "$8/plain.whl" "$8/../cmake/build.ninja" && echo progress
"""
AUDITWHEEL = 'mkdir -p "$5" && touch "$5/repaired.whl" && echo progress'


@pytest.fixture
def wheel(checkout):
    """Runs `./run wheel` in `checkout`."""
    scripts = {"micromamba": WHEEL_PACKAGES, "python": PIP_WHEEL, "auditwheel": AUDITWHEEL}
    for name, script in {**scripts, "uname": "echo x86_64", "apt-get": "", "dpkg-deb": ""}.items():
        checkout.fakes.add(name, script)
    return lambda status=0: checkout.fakes.run(checkout.root / "run", "wheel", status=status)


def test_the_wheel_command_prints_only_the_path_of_the_repaired_wheel(checkout, wheel):
    printed = wheel().stdout
    assert printed == f"{checkout.root}/dist/repaired.whl\n"
    assert [file.name for file in (checkout.root / "dist").iterdir()] == ["repaired.whl"]
    assert (checkout.root / ".deps/wheel-libraries/licenses/libzip-1/LICENSE").exists()
    assert not any("pytorch" in call for call in checkout.fakes.calls("micromamba"))


def test_a_wheel_that_auditwheel_refuses_is_not_handed_out(checkout, wheel):
    checkout.fakes.add("auditwheel", "exit 1")
    assert "auditwheel refused" in wheel(status=3).stderr
    assert not (checkout.root / "dist").exists()


def test_no_wheel_is_built_without_the_licence_of_a_library(checkout, wheel):
    checkout.fakes.add("micromamba", WHEEL_PACKAGES + 'rm -r "$4/cache/libzip-1/info/licenses"')
    assert "libzip-1" in wheel(status=3).stderr
    assert checkout.fakes.calls("python") == []


def test_the_wheels_objects_are_kept_until_its_packages_change(checkout, wheel):
    wheel()
    compiled = checkout.root / "build-wheel/cmake/main.o"
    compiled.touch()
    wheel()
    assert compiled.exists()
    (checkout.root / "setup/wheel/compiler.txt").write_text("gxx=15\n")
    wheel()
    assert not compiled.exists()
