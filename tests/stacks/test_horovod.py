"""Horovod, built from its sdist, trains on two ranks from its profile and from an export."""

# heavy mirror: profile horovod-pytorch horovod-nccl

import json
import re
from collections.abc import Callable
from pathlib import Path

import pytest
from harness import Profile, Word, run
from isolation import AS_PLAIN_USER, hiding, network

Install = Callable[[str], Profile]

pytestmark = pytest.mark.heavy
each_controller = pytest.mark.parametrize("controller", ["--gloo", "--mpi"])
each_profile = pytest.mark.parametrize("name", ["horovod-pytorch", "horovod-nccl"])

EXTENSION = "horovod/torch/mpi_lib_v2"
# Each rank starts from another weight and has other data, so only Horovod can make them agree.
STEP = """
import horovod.torch as hvd, torch
hvd.init()
model = torch.nn.Linear(1, 1, bias=False)
torch.nn.init.constant_(model.weight, 10 + hvd.rank())
hvd.broadcast_parameters(model.state_dict(), root_rank=0)
optimiser = hvd.DistributedOptimizer(torch.optim.SGD(model.parameters(), lr=1))
model(torch.tensor([1.0 + hvd.rank()])).backward()
optimiser.step()
with open(f"rank{hvd.rank()}.json", "w") as file:
    file.write(str(model.weight.item()))
"""


@pytest.fixture(scope="session")
def export(install: Install, tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("export")
    run("mlpkg", "export", "-p", install("horovod-pytorch").name, "--zip", folder / "a.zip")
    run("unzip", "-q", "a.zip", "-d", "top", cwd=folder)
    return folder / "top"


def weights_after_a_step(horovodrun: list[Word], controller: str) -> list[float]:
    Path("step.py").write_text(STEP)
    with network() as alone:
        run(
            *alone.command(*AS_PLAIN_USER, *horovodrun, controller, "-np", "2", "python", "step.py")
        )
    return [json.loads(Path(f"rank{rank}.json").read_text()) for rank in (0, 1)]


@each_profile
@each_controller
def test_two_ranks_agree_in_the_profile(install: Install, name: str, controller: str) -> None:
    assert weights_after_a_step(install(name).command("horovodrun"), controller) == [8.5, 8.5]


@each_controller
def test_two_ranks_agree_in_the_export(export: Path, store: Path, controller: str) -> None:
    horovodrun = hiding(store, export / "bin/horovodrun")
    assert weights_after_a_step(horovodrun, controller) == [8.5, 8.5]


@each_profile
def test_the_build_takes_no_avx_from_its_host(install: Install, name: str) -> None:
    library = next(install(name).path.glob(f"lib/python*/site-packages/{EXTENSION}*.so"))
    registers = set(re.findall(r"%([xyz]mm)\d", run("objdump", "-d", library).stdout))
    assert registers == {"xmm"}


@each_profile
def test_no_library_asks_for_an_executable_stack(install: Install, name: str) -> None:
    run("mlpkg", "doctor", "-p", install(name).name, "--glibc", "2.41")


def test_it_says_that_it_was_built_with_nccl(install: Install) -> None:
    report = install("horovod-nccl").output("horovodrun", "--check-build")
    assert set(re.findall(r"\[X\] (\w+)", report)) == {"PyTorch", "MPI", "Gloo", "NCCL"}


def test_its_kernels_are_for_the_cards_that_the_manifest_names(install: Install) -> None:
    machine = ["--driver", "525.60.13", "--gpu", "sm_70,sm_75,sm_80,sm_90"]
    report = run("mlpkg", "doctor", "--json", "-p", install("horovod-nccl").name, *machine).stdout
    (kernels,) = (it for path, it in json.loads(report)["kernels"].items() if EXTENSION in path)
    assert kernels["native"] == ["sm_70", "sm_75", "sm_80", "sm_90"]
    assert [ptx["architecture"] for ptx in kernels["ptx"]] == ["sm_90"]
