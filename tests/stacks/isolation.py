"""A machine of its own for a test: loopback only, and with whatever folders it must not see hidden."""

import contextlib
import os
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness import Word

# TensorFlowOnSpark learns its own address from a route to a public one, which here ends on loopback.
SET_UP = """
ip link set lo up; ip route add default dev lo src 127.0.0.1; hostname localhost
echo ready; exec cat
"""
# Root in a user namespace ignores modes, and its `tar` tries to restore owners.
AS_PLAIN_USER = ["unshare", "--map-user=1000", "--map-group=1000"]
HIDE = 'mount -t tmpfs none "$1"; shift; exec "$@"'


def hiding(folder: Path, *command: Word) -> list[Word]:
    """The words that run a command to which `folder` is empty, as a user with no special rights."""
    return ["unshare", "-rm", "sh", "-ec", HIDE, "sh", folder, *AS_PLAIN_USER, *command]


@dataclass(frozen=True)
class Network:
    holder: int
    daemons: contextlib.ExitStack

    def command(self, *command: Word) -> list[Word]:
        enter = ["nsenter", f"--target={self.holder}", "-U", "-n", "-u", "--preserve-credentials"]
        return [*enter, *command]

    def start(self, command: list[Word], log: Path, ready: str, env: Mapping[str, Word]) -> None:
        """Start a daemon beside its log, and wait for `ready` there. All that it starts ends with it."""
        contained = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", *command]
        with log.open("w") as file:
            daemon = subprocess.Popen(
                self.command(*contained),
                env={**os.environ, **env},
                cwd=log.parent,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
            )
        self.daemons.callback(daemon.wait)
        self.daemons.callback(daemon.kill)
        wait_for(lambda: daemon.poll() is not None or ready in log.read_text())
        assert ready in log.read_text(), log.read_text()


@contextlib.contextmanager
def network() -> Iterator[Network]:
    command = ["unshare", "-rnu", "sh", "-ec", SET_UP]
    env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=env) as holder:
        assert holder.stdout
        assert holder.stdout.readline() == "ready\n", "this needs user namespaces and `ip`"
        with contextlib.ExitStack() as daemons:
            yield Network(holder.pid, daemons)


def wait_for(condition: Callable[[], bool]) -> None:
    """Give up in silence after ten minutes: the caller knows what to say."""
    deadline = time.monotonic() + 600
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.5)
