"""Horovod, built from its sdist, trains on two ranks from its profile and from an export."""

# heavy mirror: profile horovod-pytorch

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
def horovod(install: Install) -> Profile:
    return install("horovod-pytorch")


@pytest.fixture(scope="session")
def export(horovod: Profile, tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("export")
    run("mlpkg", "export", "-p", horovod.name, "--zip", folder / "a.zip")
    run("unzip", "-q", "a.zip", "-d", "top", cwd=folder)
    return folder / "top"


def weights_after_a_step(horovodrun: list[Word], controller: str) -> list[float]:
    Path("step.py").write_text(STEP)
    with network() as alone:
        run(
            *alone.command(*AS_PLAIN_USER, *horovodrun, controller, "-np", "2", "python", "step.py")
        )
    return [json.loads(Path(f"rank{rank}.json").read_text()) for rank in (0, 1)]


@each_controller
def test_two_ranks_agree_in_the_profile(horovod: Profile, controller: str) -> None:
    assert weights_after_a_step(horovod.command("horovodrun"), controller) == [8.5, 8.5]


@each_controller
def test_two_ranks_agree_in_the_export(export: Path, store: Path, controller: str) -> None:
    horovodrun = hiding(store, export / "bin/horovodrun")
    assert weights_after_a_step(horovodrun, controller) == [8.5, 8.5]


def test_the_build_takes_no_avx_from_its_host(horovod: Profile) -> None:
    (library,) = horovod.path.glob("lib/python3.7/site-packages/horovod/torch/mpi_lib_v2*.so")
    registers = set(re.findall(r"%([xyz]mm)\d", run("objdump", "-d", library).stdout))
    assert registers == {"xmm"}


def test_its_checks_pass(horovod: Profile) -> None:
    with network() as alone:
        run(*alone.command(*AS_PLAIN_USER, "mlpkg", "check", "-p", horovod.name))
