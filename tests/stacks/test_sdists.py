"""Real sdists, built in the sandbox."""

# mirror: profile tests/stacks/sdists/python27-sdists.lock tests/stacks/sdists/python311-sdists.lock

import shutil
from collections.abc import Callable
from pathlib import Path

from harness import Profile, run

MANIFESTS = Path(__file__).parent / "sdists"
ESCAPE = "from markupsafe._speedups import escape; print(escape('<'))"


def test_python_27_builds_a_plain_setup_py_and_a_c_extension(
    install: Callable[[Path], Profile],
) -> None:
    profile = install(MANIFESTS / "python27-sdists.toml")
    assert profile.output("python", "-c", ESCAPE) == "&lt;"
    assert profile.output("python", "-c", "import termcolor as t; print(t.VERSION)") == "(1, 1, 0)"
    assert "ok     libraries" in run("mlpkg", "check", "-p", profile.name).stdout


def test_python_311_builds_with_flit_and_with_the_newest_gcc(
    install: Callable[[Path], Profile],
) -> None:
    profile = install(MANIFESTS / "python311-sdists.toml")
    assert profile.output("python", "-c", ESCAPE) == "&lt;"
    assert profile.output("python", "-c", "import tomli; print(tomli.loads('a=1'))") == "{'a': 1}"


def test_another_store_locks_and_builds_the_same(
    install: Callable[[Path], Profile], store: Path, tmp_path: Path
) -> None:
    install(MANIFESTS / "python27-sdists.toml")
    other = tmp_path / "a-store-at-a-longer-path"
    shutil.copy(MANIFESTS / "python27-sdists.toml", "mlpkg.toml")
    # A stale lock makes it examine the sdists again, but keeps the pins.
    lock = (MANIFESTS / "python27-sdists.lock").read_text()
    Path("mlpkg.lock").write_text(lock.replace('pypi-settings = "', 'pypi-settings = "stale', 1))
    assert "Examining" in run("mlpkg", "install", env={"MLPKG_HOME": other}).stderr
    assert Path("mlpkg.lock").read_text() == lock
    [built] = other.glob("store/*-markupsafe-1.1.1")
    assert (store / "store" / built.name).is_dir()
