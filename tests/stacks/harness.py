"""Runs commands for the tests. `mlpkg` is on PATH, and all tests share one MLPKG_HOME."""

import os
import shlex
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]

Word = str | Path
Result = subprocess.CompletedProcess[str]


def run(
    *command: Word,
    status: int | None = 0,
    env: Mapping[str, Word] | None = None,
    cwd: Path | None = None,
) -> Result:
    """Assert that the command ends with `status`, unless that is None. `env` adds variables."""
    result = subprocess.run(
        command,
        env={**os.environ, **(env or {})},
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    assert status in (None, result.returncode), (
        f"{shlex.join(map(str, command))} ended with {result.returncode}\n"
        f"--- stdout\n{result.stdout}--- stderr\n{result.stderr}"
    )
    return result


@dataclass(frozen=True)
class Profile:
    name: str

    @property
    def path(self) -> Path:
        return Path(run("mlpkg", "path", "-p", self.name).stdout.strip())

    def command(self, *command: Word, driver_stub: bool = False) -> list[Word]:
        """The words that run a command in this profile."""
        stub = ["--driver-stub"] if driver_stub else []
        return ["mlpkg", "run", "-p", self.name, *stub, "--", *command]

    def output(self, *command: Word, driver_stub: bool = False) -> str:
        """What a command that must succeed prints, stripped."""
        return run(*self.command(*command, driver_stub=driver_stub)).stdout.strip()
