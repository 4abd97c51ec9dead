"""mlpkg locks the very files that micromamba picks for the same environment.yml.

Both solve on the real packages of the mirror, which has old and new builds side by side. A second
channel, `old`, holds only the older ones, so that the order of channels decides.
"""

# mirror: conda micromamba
# mirror: conda python=2.7.15 pip
# mirror: conda python=3.7.5 pip numpy six
# mirror: conda python=3.11 pip six
# mirror: conda git=2.17.1
# mirror: conda git sqlite zstd
# mirror: conda zstd=1.5.6 libzlib=1.2.13

import json
import tomllib
from collections.abc import Callable
from pathlib import Path

import pytest
from harness import Profile, Result, run

FORGE, OLD_FIRST = "conda-forge", "old, conda-forge"
CASES = [
    (FORGE, "python=3.11"),
    (FORGE, "python=3.7.5, numpy"),
    (FORGE, "python=2.7"),
    (FORGE, "python, numpy=1.21"),
    (FORGE, "python 3.11.*, six>=1.16, pip"),
    (FORGE, "python=3.7.5=*_cpython, setuptools<70"),
    (FORGE, "zstd"),
    (FORGE, "zstd, libzlib<1.3"),
    (FORGE, "git<2.18"),
    (OLD_FIRST, "libzlib"),
    # Only the second channel has a version that fits.
    (OLD_FIRST, "libzlib>=1.3"),
    (OLD_FIRST, "conda-forge::libzlib"),
]


@pytest.fixture(scope="module")
def channels(mirror: Path, tmp_path_factory: pytest.TempPathFactory) -> str:
    folder = tmp_path_factory.mktemp("channels")
    (folder / "conda-forge").symlink_to(mirror / "conda/conda-forge")
    for subdir in ("linux-64", "noarch"):
        index = json.loads((folder / "conda-forge" / subdir / "repodata.json").read_text())
        for section in ("packages", "packages.conda"):
            index[section] = {
                file: record
                for file, record in index[section].items()
                if file.startswith("libzlib-1.2.")
            }
        (folder / "old" / subdir).mkdir(parents=True)
        (folder / "old" / subdir / "repodata.json").write_text(json.dumps(index))
    return folder.as_uri()


@pytest.fixture(scope="module")
def micromamba(
    install: Callable[[Path], Profile], tmp_path_factory: pytest.TempPathFactory
) -> Profile:
    manifest = tmp_path_factory.mktemp("micromamba") / "micromamba.toml"
    manifest.write_text("[packages]\nmicromamba = '*'\n")
    return install(manifest)


def mlpkg_lock(channels: str, order: str, wanted: str, status: int = 0) -> Result:
    Path("environment.yml").write_text(f"channels: [{order}]\ndependencies: [{wanted}]\n")
    mirror = {"MLPKG_CONDA_MIRROR": channels}
    run("mlpkg", "init", "--from", "environment.yml", env=mirror)
    return run("mlpkg", "lock", env=mirror, status=status)


def micromamba_solve(micromamba: Profile, channels: str, status: int = 0) -> Result:
    glibc = tomllib.loads(Path("mlpkg.toml").read_text())["target"]["glibc"]
    options = ["--no-rc", "--dry-run", "--json", "--root-prefix", "root", "--name", "solved"]
    options += ["--channel-alias", channels, "--file", "environment.yml"]
    # With no network, it cannot fall back on the public channels unnoticed.
    alone = ["unshare", "--map-current-user", "--net", "micromamba", "create", *options]
    return run(*micromamba.command(*alone), env={"CONDA_OVERRIDE_GLIBC": glibc}, status=status)


@pytest.mark.parametrize(("order", "wanted"), CASES)
def test_same_files(micromamba: Profile, channels: str, order: str, wanted: str) -> None:
    mlpkg_lock(channels, order, wanted)
    closures = tomllib.loads(Path("mlpkg.lock").read_text())["closure"]
    locked = next(it["conda"] for it in closures if it["name"] == "main")
    solved = json.loads(micromamba_solve(micromamba, channels).stdout)["actions"]["LINK"]
    assert all(it["url"].startswith("file:") for it in solved)
    assert {(it["channel"], it["file"]) for it in locked} == {
        (it["url"].split("/")[-3], it["fn"]) for it in solved
    }


def test_same_conflict(micromamba: Profile, channels: str) -> None:
    assert "numpy" in mlpkg_lock(channels, FORGE, "python=2.7, numpy=1.21", status=1).stderr
    assert "numpy" in micromamba_solve(micromamba, channels, status=1).stdout
