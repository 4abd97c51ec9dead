"""Kills mlpkg at seeded random moments of its work on a real stack."""

# mirror: profile python37

import hashlib
import random
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import pytest
from harness import run

pytestmark = pytest.mark.heavy

INSTALL = ["install", "profile:python37", "-p", "p"]
EXPORT = ["export", "-p", "p", "--zip", "out.zip"]
KILLS = 5


def timed(words: list[str]) -> float:
    start = time.monotonic()
    run("mlpkg", *words)
    return time.monotonic() - start


def kill_repeatedly(
    words: list[str], seconds: float, check: Callable[[], object], undo: Callable[[], object]
) -> None:
    """Each try goes on from what the last left. `seconds` is what all the work takes."""
    moments, killed = random.Random(words[0]), 0
    while killed < KILLS:
        with subprocess.Popen(["mlpkg", *words], stdout=subprocess.DEVNULL) as process:
            try:
                assert process.wait(moments.uniform(0, seconds / 3)) == 0
            except subprocess.TimeoutExpired:
                process.kill()
                killed += 1
        check()
        if process.returncode == 0:
            undo()
            seconds /= 2
    run("mlpkg", *words)


def computes() -> None:
    script = "import ssl, numpy; print(numpy.ones(2).sum())"
    assert run("mlpkg", "run", "-p", "p", "python", "-c", script).stdout == "2.0\n"


def digest() -> str:
    return hashlib.sha256(Path("out.zip").read_bytes()).hexdigest()


def objects(home: Path) -> list[str]:
    return sorted(path.name for path in (home / "store").iterdir())


def test_no_kill_does_harm(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    home = tmp_path / "home"
    monkeypatch.setenv("MLPKG_HOME", str(home))
    install, export = timed(INSTALL), timed(EXPORT)
    expected, archive = objects(home), digest()
    run("mlpkg", "remove", "profile:p")
    collect = timed(["gc"])
    run("rm", "-r", home / "cache")

    def uninstall() -> None:
        run("mlpkg", "remove", "profile:p")
        run("mlpkg", "gc")

    def is_absent_or_whole() -> None:
        run("mlpkg", "verify")
        if (home / "profiles/p").is_symlink():
            computes()

    kill_repeatedly(INSTALL, install, is_absent_or_whole, uninstall)
    computes()
    run("mlpkg", "gc")
    assert objects(home) == expected

    def is_the_archive() -> None:
        assert digest() == archive

    kill_repeatedly(EXPORT, export, is_the_archive, lambda: run("rm", "-r", home / "cache/export"))
    is_the_archive()
    assert not list(tmp_path.rglob("*.part"))

    def damage() -> None:
        (home / "profiles/p/lib/python3.7/os.py").chmod(0o644)

    damage()
    repair = timed(["verify", "--repair"])
    damage()
    kill_repeatedly(["verify", "--repair"], repair, computes, damage)
    run("mlpkg", "gc")
    assert objects(home) == expected

    def make_garbage() -> None:
        run("mlpkg", *INSTALL)
        run("mlpkg", "remove", "profile:p")

    make_garbage()
    kill_repeatedly(["gc"], collect, lambda: run("mlpkg", "verify"), make_garbage)
    assert objects(home) == []
