"""mlpkg picks the very files that each Python's own pip picks from the same index.

The index holds the wheels of pip_agreement.lock: old and new releases for all three Pythons at once.
So both resolvers must pass over files for other Pythons, and backtrack where a pin rules out the
newest release.
"""

# heavy mirror: profile tests/stacks/pip_agreement.lock
# heavy mirror: conda python=2.7.15 pip
# heavy mirror: conda python=3.7.5 pip
# heavy mirror: conda python=3.12 pip

import json
import re
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import pytest
from harness import CHECKOUT, Profile, Result, run

pytestmark = pytest.mark.heavy

# pip backtracks since 20.3, the last series for Python 2, and conda-forge stops short of it there.
PIP = {"2.7.15": "[pypi]\npip = '==20.3.4'", "3.7.5": "pip = '*'", "3.12": "pip = '*'"}
FOR_ALL = [
    "requests",
    "requests[socks] urllib3<1.25",
    "requests idna<2.8",
    "requests-oauthlib oauthlib<3.2",
    "flask",
    "flask werkzeug<1",
    "flask jinja2<3 itsdangerous<2",
    "python-dateutil~=2.7.0 six!=1.17.0",
    "arrow python-dateutil<2.8",
    "beautifulsoup4 html5lib soupsieve<2",
    "google-auth<2 cachetools<4 rsa",
    "mock pytz enum34;python_version<'3'",
]
# On Python 2 these need projects that have no wheels.
FOR_PYTHON_3 = ["pytest", "pytest pluggy<0.13", "flake8 pyflakes<2.2"]
CASES = [(python, wanted) for python in PIP for wanted in FOR_ALL]
CASES += [(python, wanted) for python in ("3.7.5", "3.12") for wanted in FOR_PYTHON_3]

# Whole files. `{index}` has every wheel, `{older}` only the oldest of each project, and `{links}`
# is a folder.
FILES = {
    "extra-index": "--index-url {older}\n--extra-index-url {index}\nrequests\nflask",
    "older-extra-index": "--extra-index-url {older}\nrequests",
    "find-links": "--index-url {older}\n--find-links {links}\nrequests",
    "only-links": "--no-index\n--find-links {links}\nflask",
    "constraints": "-c constraints.txt\nrequests",
    "pre": "--pre\nrequests",
    "by-python": "idna<2.8; python_version < '3.8'\nidna; python_version >= '3.8'\nrequests",
}

Install = Callable[[Path], Profile]


def first_closure(lock: Path) -> Any:
    return tomllib.loads(lock.read_text())["closure"][0]


@pytest.fixture(scope="module")
def wheels(mirror: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A folder of its own, so that what other tests add to the mirror changes no answer."""
    folder = tmp_path_factory.mktemp("wheels")
    for wheel in first_closure(Path(__file__).with_name("pip_agreement.lock"))["wheel"]:
        shutil.copy(mirror / "pypi/files" / wheel["file"], folder)
    return folder


@pytest.fixture(scope="module")
def index(wheels: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    yield from serve(wheels.iterdir(), tmp_path_factory.mktemp("index"))


@pytest.fixture(scope="module")
def older(wheels: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    def version(wheel: Path) -> list[int]:
        return [int(part) for part in re.findall(r"\d+", wheel.name.split("-")[1])]

    newest_first = sorted(wheels.iterdir(), key=version, reverse=True)
    oldest = {wheel.name.split("-")[0].lower(): wheel for wheel in newest_first}
    yield from serve(oldest.values(), tmp_path_factory.mktemp("older"))


def serve(wheels: Iterable[Path], folder: Path) -> Iterator[str]:
    (folder / "pypi/files").mkdir(parents=True)
    for wheel in wheels:
        shutil.copy(wheel, folder / "pypi/files")
    script = [sys.executable, str(CHECKOUT / "tests/mirror"), str(folder)]
    run(*script, "pypi")
    with subprocess.Popen([*script, "serve"], stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        yield re.findall(r"MLPKG_PYPI_INDEX=(\S+)", server.stdout.readline())[0]
        server.terminate()


@pytest.fixture(scope="module")
def pythons(install: Install, tmp_path_factory: pytest.TempPathFactory) -> dict[str, Profile]:
    manifests = {it: tmp_path_factory.mktemp("python") / f"pip-{it}.toml" for it in PIP}
    for python, manifest in manifests.items():
        manifest.write_text(f"[packages]\npython = '{python}'\n{PIP[python]}\n")
    return {python: install(manifest) for python, manifest in manifests.items()}


def pip_download(profile: Profile, index: str, status: int = 0) -> Result:
    options = ["--isolated", "--no-cache-dir", "--disable-pip-version-check", "-i", index]
    if profile.name.startswith("pip-2."):
        options.append("--use-feature=2020-resolver")
    command = profile.command("python", "-m", "pip", "download", "-d", "pip", *options)
    return run(*command, "-r", "requirements.txt", status=status)


def mlpkg_lock(profile: Profile, index: str, status: int = 0) -> Result:
    packages = json.loads(run("mlpkg", "list", "--json", "-p", profile.name).stdout)
    python = next(it["version"] for it in packages if it["name"] == "python")
    mirror = {"MLPKG_PYPI_INDEX": index}
    run("mlpkg", "init", "--from", "requirements.txt", "--python", python, env=mirror)
    # pip takes wheels for this machine's glibc.
    glibc = run("getconf", "GNU_LIBC_VERSION").stdout.split()[1]
    manifest = Path("mlpkg.toml")
    manifest.write_text(re.sub(r"glibc = .*", f"glibc = '{glibc}'", manifest.read_text()))
    return run("mlpkg", "lock", env=mirror, status=status)


def assert_same_files(profile: Profile, index: str, requirements: str) -> None:
    Path("requirements.txt").write_text(requirements)
    pip_download(profile, index)
    mlpkg_lock(profile, index)
    closure = first_closure(Path("mlpkg.lock"))
    # What comes with conda's Python, such as setuptools, needs no wheel.
    provided = {name for package in closure["conda"] for name in package.get("provides", {})}
    by_pip = {it.name for it in Path("pip").iterdir() if it.name.split("-")[0] not in provided}
    assert {wheel["file"] for wheel in closure["wheel"]} == by_pip


@pytest.mark.parametrize(("python", "wanted"), CASES)
def test_same_files(pythons: dict[str, Profile], index: str, python: str, wanted: str) -> None:
    assert_same_files(pythons[python], index, "\n".join(wanted.split()))


@pytest.mark.parametrize("python", ["3.7.5", "3.12"])
@pytest.mark.parametrize("file", FILES)
def test_same_files_with_options(
    pythons: dict[str, Profile], wheels: Path, index: str, older: str, python: str, file: str
) -> None:
    Path("constraints.txt").write_text("urllib3<1.25\nunused==1\n")
    requirements = FILES[file].format(index=index, older=older, links=wheels)
    assert_same_files(pythons[python], index, requirements)


@pytest.mark.parametrize("python", PIP)
def test_same_conflict(pythons: dict[str, Profile], index: str, python: str) -> None:
    Path("requirements.txt").write_text("requests==2.18.4\nidna>=2.8\n")
    assert "ResolutionImpossible" in pip_download(pythons[python], index, status=1).stderr
    assert "idna" in mlpkg_lock(pythons[python], index, status=1).stderr
