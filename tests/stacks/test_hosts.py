"""Today's packages on a host with glibc 2.17, and libraries that find their data in an export."""

# mirror: profile bootstrap/seed.lock
# mirror: conda sysroot_linux-64=2.17 bash coreutils grep
# mirror: conda python=3.11 pip libgcc libstdcxx libzlib libmagic fontconfig fonts-conda-forge
# mirror: pypi -- --python-version 3.11 --only-binary=:all: --platform manylinux_2_28_x86_64 --platform manylinux2014_x86_64 numpy python-magic cyclonedx-python-lib jsonschema
# heavy mirror: profile pytorch
# heavy mirror: conda r-base

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
from harness import Profile, Word, run
from isolation import hiding
from old_host import MANIFEST, OldHost

Install = Callable[[str | Path], Profile]

NUMPY = """
[target]
glibc = "2.28"
[packages]
python = "3.11"
[pypi]
numpy = "*"
"""
PROBE = """
import ctypes, json, locale, multiprocessing, os, pwd, socket, subprocess, sys
import numpy

def glibc(_=None):
    return os.confstr("CS_GNU_LIBC_VERSION")

if __name__ == "__main__":
    libc = ctypes.CDLL(None)
    libc.iconv_open.restype = ctypes.c_long
    print(json.dumps({
        "glibc": glibc(),
        "workers": [multiprocessing.get_context(way).Pool(1).apply(glibc) for way in ("fork", "spawn")],
        "host's program": subprocess.getoutput("/usr/bin/getconf GNU_LIBC_VERSION"),
        "solved": numpy.linalg.solve([[2]], [6]).tolist(),
        "node7": socket.gethostbyname("node7"),
        "user": pwd.getpwuid(os.getuid()).pw_name,
        "locale": [locale.setlocale(locale.LC_ALL, ""), locale.nl_langinfo(locale.CODESET)],
        "converts": libc.iconv_open(b"EUC-JP", b"UTF-8") != -1,
        "driver": ctypes.CDLL("libcuda.so.1").cuInit(0),
        "loader's variables": [name for name in os.environ if name.startswith("LD_")],
        "executable": os.path.basename(sys.executable),
    }))
"""
ON_THE_OLD_HOST = {
    "glibc": "glibc 2.34",
    "workers": ["glibc 2.34", "glibc 2.34"],
    "host's program": "glibc 2.17",
    "solved": [3],
    "node7": "127.0.0.7",
    "user": "only-in-ldap",
    "locale": ["en_US.UTF-8", "UTF-8"],
    "converts": True,
    "driver": 100,
    "loader's variables": [],
    "executable": "python",
}
TRAIN = """
import torch

if __name__ == "__main__":
    x = torch.randn(64, 1, generator=torch.manual_seed(0))
    data = torch.utils.data.TensorDataset(x, 3 * x + 1)
    for way in ("fork", "spawn"):
        model = torch.nn.Linear(1, 1)
        optimiser = torch.optim.SGD(model.parameters(), lr=0.2)
        batches = torch.utils.data.DataLoader(
            data, 16, num_workers=2, multiprocessing_context=way, persistent_workers=True
        )
        for _ in range(10):
            for inputs, wanted in batches:
                optimiser.zero_grad()
                torch.nn.functional.mse_loss(model(inputs), wanted).backward()
                optimiser.step()
        print(way, round(model.weight.item(), 1))
"""
VALIDATE = """
import sys
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
print(JsonStrictValidator(SchemaVersion.V1_5).validate_str(open(sys.argv[1]).read()))
"""


@pytest.fixture(scope="session")
def old_host(install: Install, tmp_path_factory: pytest.TempPathFactory) -> OldHost:
    folder = tmp_path_factory.mktemp("old-host")
    (folder / "old-host.toml").write_text(MANIFEST)
    return OldHost.make(folder / "root", install(folder / "old-host.toml"))


@pytest.fixture
def name(request: pytest.FixtureRequest) -> str:
    """For a profile of the test's own."""
    return str(request.node.name).replace("_", "-")[:40].strip("-")


def install_text(name: str, manifest: str) -> Profile:
    Path("mlpkg.toml").write_text(manifest)
    run("mlpkg", "install", "-p", name, "-f", "mlpkg.toml")
    return Profile(name)


def unpacked(name: str, *options: Word, folder: str) -> Path:
    run("mlpkg", "export", "-p", name, "--zip", "a.zip", *options)
    run("unzip", "-qDD", "a.zip", "-d", folder)
    run("chmod", "-R", "a-w", folder)
    return Path(folder).resolve()


def probe(host: OldHost, top: Path, *seeing: Path) -> Any:
    Path("probe.py").write_text(PROBE)
    return json.loads(run(*host.command(top / "bin/python", "probe.py", seeing=seeing)).stdout)


def test_an_export_with_glibc_runs_on_old_and_new_hosts(
    old_host: OldHost, store: Path, name: str
) -> None:
    plain = install_text(name, NUMPY).path / "bin/python"
    refused = run(*old_host.command(plain, "-c", "import numpy", seeing=(store,)), status=1)
    assert "GLIBC_2.2" in refused.stderr

    top = unpacked(name, "--with-glibc", folder="it's unpacked")
    assert probe(old_host, top) == ON_THE_OLD_HOST
    assert "GNU LESSER" in (top / ".mlpkg/glibc/licenses/COPYING.LIB").read_text()
    assert "Python" in run(*old_host.command(top / "bin/pydoc", "sys")).stdout
    assert run(*old_host.command(top / "bin/openssl", "version")).stdout.startswith("OpenSSL")

    # A newer host's driver and NSS modules may need all that its own glibc has.
    version = "import numpy, os; print(os.confstr('CS_GNU_LIBC_VERSION'))"
    here = run(*hiding(store, "env", "-i", top / "bin/python", "-c", version)).stdout
    assert here == run("getconf", "GNU_LIBC_VERSION").stdout != "glibc 2.34\n"

    # The loader cuts its search path at each colon.
    moved = top.rename("12:30")
    assert run(*old_host.command(moved / "bin/python", "-c", version)).stdout == "glibc 2.34\n"


def test_a_bundled_glibc_lets_an_old_target_have_new_wheels(
    old_host: OldHost, store: Path, name: str
) -> None:
    profile = install_text(name, NUMPY.replace('"2.28"', '"2.17"\nbundle-glibc = true'))
    assert "sysroot_linux-64-2.34" in Path("mlpkg.lock").read_text()
    assert probe(old_host, profile.path, store) == ON_THE_OLD_HOST
    assert "private: glibc 2.2" in run("mlpkg", "check", "-p", name).stdout
    run("mlpkg", "doctor", "-p", name, "--glibc", "2.17")


def test_an_install_on_an_old_host_brings_glibc_by_itself(
    old_host: OldHost, store: Path, name: str
) -> None:
    Path("mlpkg.toml").write_text(NUMPY)
    run("mlpkg", "lock")
    lock = Path("mlpkg.lock").read_text()
    said = run(*old_host.mlpkg("install", "--locked", "-p", name, "-f", "mlpkg.toml")).stderr
    assert "this machine has 2.17, so they get a private one" in said
    assert Path("mlpkg.lock").read_text() == lock
    assert probe(old_host, Profile(name).path, store) == ON_THE_OLD_HOST
    run(*old_host.mlpkg("run", "-p", name, "--", "python", "-c", "import numpy"))


@pytest.mark.heavy
def test_pytorch_trains_on_the_old_host(old_host: OldHost, store: Path, name: str) -> None:
    run(*old_host.mlpkg("install", "-p", name, "profile:pytorch"))
    Path("train.py").write_text(TRAIN)
    for top, seeing in [(Profile(name).path, (store,)), (unpacked(name, folder="zip"), ())]:
        assert probe(old_host, top, *seeing) == ON_THE_OLD_HOST
        trained = run(*old_host.command(top / "bin/python", "train.py", seeing=seeing))
        assert trained.stdout == "fork 3.0\nspawn 3.0\n"


def test_libmagic_and_fontconfig_find_their_data(store: Path, name: str) -> None:
    packages = ["python@3.11", "libmagic", "fontconfig", "fonts-conda-forge", "pypi:python-magic"]
    run("mlpkg", "install", "-p", name, *packages)
    top = unpacked(name, folder="it's unpacked")
    kind = "import magic; print(magic.from_buffer(b'%PDF-1.4'))"
    assert "PDF" in run(*hiding(store, "env", "-i", top / "bin/python", "-c", kind)).stdout
    fonts = run(*hiding(store, "env", "-i", top / "bin/fc-list"))
    assert "Inconsolata" in fonts.stdout
    assert fonts.stderr == ""
    assert list(top.glob(".mlpkg/licenses/fontconfig-*/COPYING"))
    assert list(top.glob("lib/python3.11/site-packages/python_magic-*/**/LICENSE"))


@pytest.mark.heavy
def test_r_finds_its_library(store: Path, name: str) -> None:
    run("mlpkg", "install", "-p", name, "r-base")
    top = unpacked(name, folder="unpacked")
    fit = "cat(round(coef(lm(c(3, 6, 9) ~ c(1, 2, 3)))[[2]]))"
    for start in (["Rscript"], ["R", "--no-echo"]):
        command = hiding(store, "env", "-i", top / "bin" / start[0], *start[1:], "-e", fit)
        assert run(*command).stdout == "3"


def test_the_bill_of_materials_fits_its_schema(name: str) -> None:
    packages = ["python@3.11", "pypi:cyclonedx-python-lib", "pypi:jsonschema"]
    run("mlpkg", "install", "-p", name, *packages)
    run("mlpkg", "export", "-p", name, "--with-glibc", "--sbom", "bill.json")
    assert Profile(name).output("python", "-c", VALIDATE, "bill.json") == "None"
    listed = {part["name"] for part in json.loads(Path("bill.json").read_text())["components"]}
    assert {"python", "jsonschema", "sysroot_linux-64"} <= listed
