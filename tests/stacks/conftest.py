"""Fixtures for the tests on real packages, which `tests/stacks/run` starts."""

import functools
import os
from collections.abc import Callable
from pathlib import Path

import pytest
from harness import Profile, run


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--heavy", action="store_true", help="also run the tests too long for CI")


def pytest_configure(config: pytest.Config) -> None:
    if "MLPKG_CONDA_MIRROR" not in os.environ or os.geteuid() == 0:
        raise pytest.UsageError("start these tests with tests/stacks/run")
    config.addinivalue_line("markers", "heavy: too long for CI, so it runs only with --heavy")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if not config.getoption("--heavy"):
        heavy = [item for item in items if item.get_closest_marker("heavy")]
        config.hook.pytest_deselected(items=heavy)
        items[:] = [item for item in items if item not in heavy]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def store() -> Path:
    """The MLPKG_HOME that all tests share. A test that damages a store sets its own."""
    return Path(os.environ["MLPKG_HOME"])


@pytest.fixture(scope="session")
def mirror() -> Path:
    """The mirror's folder, for a test that cannot reach loopback. It is not to be changed."""
    return Path(os.environ["MLPKG_TEST_MIRROR"])


@pytest.fixture(scope="session")
def install(store: Path) -> Callable[[str | Path], Profile]:
    """Install a catalog profile by name, or a manifest by path, once, in the shared store."""

    @functools.cache
    def once(what: str | Path) -> Profile:
        name = what.stem if isinstance(what, Path) else what
        source = ["-f", str(what)] if isinstance(what, Path) else [f"profile:{what}"]
        run("mlpkg", "install", "-p", name, *source, env={"MLPKG_HOME": store})
        return Profile(name)

    return once
