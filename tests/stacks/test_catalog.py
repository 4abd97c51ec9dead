"""Every profile of the catalog in one store, each with its own Python and CUDA."""

# heavy mirror: profile python37 mindspore-gpu mxnet-cu92 pytorch ray
# heavy mirror: profile horovod-pytorch horovod-nccl tensorflowonspark tensorflowonspark-py27

import re
from collections.abc import Callable

import pytest
from harness import CHECKOUT, Profile, run
from isolation import AS_PLAIN_USER, network

pytestmark = pytest.mark.heavy

NAMES = sorted(path.stem for path in CHECKOUT.glob("pkgs/profiles/*.toml"))
PYTHON_AND_CUDA = {
    "horovod-nccl": ("3.10", ["12.1"]),
    "horovod-pytorch": ("3.7.12", ["11.3"]),
    "mindspore-gpu": ("3.7.5", ["10.1"]),
    "mxnet-cu92": ("2.7.15", ["9.2"]),
    "python37": ("3.7.5", []),
    "pytorch": ("3.13", ["13.2"]),
    "ray": ("3.9.23", []),
    "tensorflowonspark": ("3.11", []),
    "tensorflowonspark-py27": ("2.7.15", []),
}


@pytest.fixture(scope="module")
def profiles(install: Callable[[str], Profile]) -> dict[str, Profile]:
    """All are installed before any is tried, so that harm done by a later one would show."""
    return {name: install(name) for name in NAMES}


@pytest.mark.parametrize("name", NAMES)
def test_its_checks_pass(profiles: dict[str, Profile], name: str) -> None:
    with network() as alone:
        run(*alone.command(*AS_PLAIN_USER, "mlpkg", "check", "-p", profiles[name].name))


@pytest.mark.parametrize("name", NAMES)
def test_it_has_its_own_python_and_cuda(profiles: dict[str, Profile], name: str) -> None:
    python, cuda = PYTHON_AND_CUDA[name]
    version = profiles[name].output("python", "-c", "import sys; print(sys.version.split()[0])")
    assert f"{version}.".startswith(f"{python}.")
    report = run("mlpkg", "doctor", "-p", name, "--driver", "580.95.05", "--glibc", "2.28").stdout
    assert re.findall(r"CUDA (\d+\.\d+)\S* needs driver", report) == cuda


@pytest.mark.usefixtures("profiles")
def test_the_store_is_intact_afterwards() -> None:
    run("mlpkg", "verify")
