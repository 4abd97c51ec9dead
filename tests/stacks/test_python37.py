"""The README's first try."""

# mirror: profile python37

from collections.abc import Callable

from harness import Profile, run


def test_it_passes_its_checks(install: Callable[[str], Profile]) -> None:
    profile = install("python37")
    assert profile.output("python", "--version") == "Python 3.7.5"
    assert "ok     numpy" in run("mlpkg", "check", "-p", profile.name).stdout
