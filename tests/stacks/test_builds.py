"""Recipes, built from their upstream tarballs by real compilers."""

# mirror: profile tests/stacks/builds/builds.lock
# mirror: source flex
# heavy mirror: source m4 patch autoconf automake-1.16 numactl python3.11
# heavy mirror: source --suite bullseye openssl python2.7
# heavy mirror: conda autoconf automake=1.16 libtool perl m4 pkg-config
# heavy mirror: conda bzip2 libffi libuuid libxcrypt ncurses openssl readline sqlite xz zlib
# heavy mirror: conda libgcc libstdcxx
# heavy mirror: pypi -- --only-binary=:all: --python-version=3.11 numpy==1.26.4

import re
import shutil
from collections.abc import Callable
from pathlib import Path

import pytest
from harness import CHECKOUT, Profile, run

PROJECT = Path(__file__).parent / "builds"
MODULES = "import bz2, ctypes, readline, sqlite3, ssl, zlib"


@pytest.fixture(scope="module")
def built(install: Callable[[Path], Profile]) -> Profile:
    return install(PROJECT / "builds.toml")


def build(*arguments: str, home: Path) -> Path:
    return Path(run("mlpkg", "build", *arguments, env={"MLPKG_HOME": home}).stdout.strip())


def test_flex_works_as_a_tool(built: Profile) -> None:
    Path("words.l").write_text("%%\n[0-9]+ ECHO;\n")
    assert "yylex" in built.output("flex", "--stdout", "words.l")
    assert not (built.path / "bin/m4").exists()


def test_a_cmake_project_finds_its_libraries(built: Profile) -> None:
    assert built.output("greet") == "6.1.2"
    assert "ok     libraries" in run("mlpkg", "check", "-p", built.name).stdout


@pytest.mark.usefixtures("built")
def test_flex_is_the_same_in_a_store_at_a_longer_path(store: Path, tmp_path: Path) -> None:
    # The same pins, whatever else the mirror holds.
    shutil.copytree(PROJECT / "pkgs", "pkgs")
    for suffix in ("toml", "lock"):
        shutil.copy(PROJECT / f"builds.{suffix}", f"mlpkg.{suffix}")
    here = build("source:flex@2.6.4", home=store)
    there = build("source:flex@2.6.4", home=tmp_path / "a-store-at-a-longer-path")
    assert len(str(here)) != len(str(there))
    assert here.name == there.name


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["m4", "patch", "autoconf", "automake", "numactl", "openssl"])
def test_a_shipped_recipe_passes_its_checks(name: str, store: Path) -> None:
    assert build(f"source:{name}", home=store).is_dir()


@pytest.mark.heavy
@pytest.mark.parametrize(("version", "numpy"), [("2.7.18", None), ("3.11.2", "1.26.4")])
def test_python_runs_in_a_profile_and_from_a_zip(version: str, numpy: str | None) -> None:
    wheels = f"[pypi]\nnumpy = '{numpy}'" if numpy else ""
    python = f"python = {{ version = '{version}', source = true }}"
    Path("mlpkg.toml").write_text(f"[packages]\n{python}\n{wheels}")
    script = MODULES + (", numpy" if numpy else "") + ", platform; print(platform.python_version())"
    run("mlpkg", "install")
    assert run("mlpkg", "run", "--", "python", "-c", script).stdout.strip() == version
    run("mlpkg", "export", "--zip", "python.zip")
    run("unzip", "-q", "python.zip", "-d", "unpacked")
    assert run("env", "-i", "unpacked/bin/python", "-c", script).stdout.strip() == version


@pytest.mark.heavy
def test_python_without_its_libraries_is_refused() -> None:
    recipe = (CHECKOUT / "pkgs/recipes/python-3.11.2.toml").read_text()
    recipe = re.sub(r'(?m)^(bzip2|libffi|openssl|readline|sqlite|zlib) = "[*>].*', "", recipe)
    Path("python.toml").write_text(recipe.replace("[build]", "[build]\nenv.CFLAGS = '-O0'"))
    failure = run("mlpkg", "build", "python.toml", status=1).stderr
    assert "`bz2`, `ctypes`, `readline`, `sqlite3`, `ssl`, `zlib` failed" in failure
