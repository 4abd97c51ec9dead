"""The most used ML packages, with no tweak: checked and examined, and run from a zip."""

# heavy mirror: conda python=3.12 pip libgcc libstdcxx libzlib
# heavy mirror: pypi -- --python-version 3.12 --only-binary=:all: --platform manylinux_2_28_x86_64 --platform manylinux_2_27_x86_64 --platform manylinux_2_26_x86_64 --platform manylinux_2_25_x86_64 --platform manylinux_2_24_x86_64 --platform manylinux_2_18_x86_64 --platform manylinux2014_x86_64 --platform manylinux2010_x86_64 --platform manylinux1_x86_64 -r tests/stacks/popular.txt

from pathlib import Path

import pytest
from harness import run
from isolation import hiding

LINES = Path(__file__).with_name("popular.txt").read_text().splitlines()
USES = dict(line.split("  # ") for line in LINES if not line.startswith("#"))


pytestmark = pytest.mark.heavy


def install_and_examine(name: str, *projects: str) -> None:
    run("mlpkg", "install", "-p", name, "python@3.12", *(f"pypi:{project}" for project in projects))
    run("mlpkg", "check", "-p", name)
    run("mlpkg", "doctor", "-p", name)


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """All of them in one read-only export."""
    folder = tmp_path_factory.mktemp("popular")
    install_and_examine("popular", *USES)
    run("mlpkg", "export", "-p", "popular", "--zip", folder / "a.zip")
    run("unzip", "-qDD", "a.zip", "-d", "unpacked", cwd=folder)
    run("chmod", "-R", "a-w", "unpacked", cwd=folder)
    (folder / "a.zip").unlink()
    return folder / "unpacked"


@pytest.mark.parametrize("project", USES)
def test_it_works_from_a_zip_with_no_home(project: str, unpacked: Path, store: Path) -> None:
    python = [f"TMPDIR={Path.cwd()}", str(unpacked / "bin/python")]
    run(*hiding(store, "env", "-i", *python, "-c", USES[project]))


@pytest.mark.parametrize("project", USES)
def test_it_needs_no_library_of_the_others(project: str) -> None:
    install_and_examine(f"popular-{project}", project)
