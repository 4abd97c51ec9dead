"""Times commands in a scratch folder."""

import contextlib
import http.server
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
# How often a command of some milliseconds is run for one figure.
REPEATS = 21

Command = list[str | Path]
Variables = dict[str, str]


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu: float
    # The peak of the largest process, mapped files included.
    megabytes: float
    # The size of an archive, or what a folder has grown by.
    written_megabytes: float = 0

    def __add__(self, later: "Cost") -> "Cost":
        peak = max(self.megabytes, later.megabytes)
        return Cost(self.seconds + later.seconds, self.cpu + later.cpu, peak)


def median(costs: list[Cost]) -> Cost:
    return Cost(
        statistics.median(cost.seconds for cost in costs),
        statistics.median(cost.cpu for cost in costs),
        max(cost.megabytes for cost in costs),
        max(cost.written_megabytes for cost in costs),
    )


@dataclass(frozen=True)
class Desk:
    """A folder that is also the home, so that every cache starts empty."""

    folder: Path
    variables: Variables = field(default_factory=dict)

    def run(self, *command: str | Path, variables: Variables | None = None) -> Cost:
        env = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "TMPDIR": str(self.folder)}
        env |= self.variables | (variables or {})
        with tempfile.TemporaryFile("w+") as log:
            started = time.monotonic()
            process = subprocess.Popen(command, cwd=self.folder, env=env, stdout=log, stderr=log)
            _, process.returncode, usage = os.wait4(process.pid, 0)
            seconds = time.monotonic() - started
            if process.returncode:
                log.seek(0)
                sys.exit(f"{log.read()}\n{command[0]} failed")
        return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)

    def time(self, *command: str | Path) -> Cost:
        """Starts with nothing waiting to be written, which would be billed to whoever syncs."""
        os.sync()
        return self.run(*command)

    def time_often(self, *commands: Command) -> Cost:
        os.sync()
        return median([self.run(*command) for command in commands * REPEATS])

    def time_export(self, archive: str, *command: str | Path) -> Cost:
        cost = self.time(*command, archive)
        size = (self.folder / archive).stat().st_size / 1e6
        (self.folder / archive).unlink()
        return Cost(cost.seconds, cost.cpu, cost.megabytes, size)

    def remove(self, name: str) -> None:
        """Only root can delete from a store's read-only folders."""
        if (self.folder / name).exists():
            self.run(
                "find", name, "-type", "d", "!", "-writable", "-exec", "chmod", "u+w", "{}", "+"
            )
            self.run("rm", "-rf", name)


class Server(http.server.ThreadingHTTPServer):
    # With the usual backlog of 5, a burst of connections would wait a second for TCP to try again.
    request_queue_size = 1024


@contextlib.contextmanager
def desk(variables: Variables) -> Iterator[Desk]:
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        own = Desk(Path(folder), variables)
        yield own
        for entry in own.folder.iterdir():
            own.remove(entry.name)


@contextlib.contextmanager
def serve(folder: Path) -> Iterator[Variables]:
    """Yields mlpkg's variables for a mirror in the folder."""
    command: Command = [sys.executable, CHECKOUT / "tests/mirror", folder, "serve"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield dict(re.findall(r"(\w+)=(\S+)", server.stdout.readline()))
        finally:
            server.terminate()
