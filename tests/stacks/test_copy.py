"""`mlpkg copy` to three OpenSSH hosts, in a network that has loopback only."""

# mirror: profile python37
# mirror: conda python=3.7.5 six

import json
import os
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from harness import run
from isolation import Network, hiding, network

LOGIN_SHELLS = {"gpu08": "/bin/bash", "gpu09": "/usr/bin/fish", "gpu10": "/bin/tcsh"}
# A connection that breaks once it has carried $1 bytes to the port $2.
RELAY = 'exec 3<>"/dev/tcp/127.0.0.1/$2"; cat <&3 & stdbuf -o0 head -c "$1" >&3; kill $!'
NOISE = "Your quota is nearly full"
SOLVE = "import ssl, numpy; print(numpy.linalg.solve([[2]], [6])[0])"


@dataclass(frozen=True)
class Cluster:
    network: Network
    folder: Path

    def configure(self, first_lines: str = "") -> None:
        ports = "".join(f"Host {it}\nPort 22{it[-2:]}\n" for it in LOGIN_SHELLS)
        # The last three suit logging in by hand, and would each break a pipe.
        (self.folder / "ssh_config").write_text(
            f"{first_lines}\n{ports}Host *\nHostName 127.0.0.1\nUser worker\nBatchMode yes\n"
            f"IdentityFile {self.folder}/user\nUserKnownHostsFile {self.folder}/known\n"
            "HostKeyAlias node\nExitOnForwardFailure yes\n"
            "LocalForward 8888 localhost:8888\nRequestTTY force\nRemoteCommand tmux attach\n"
        )

    def copy(self, hosts: str, status: int = 0) -> dict[str, dict[str, Any]]:
        command = ["mlpkg", "copy", "-p", "job", "--offline", "--json", "--to", hosts]
        env = {"MLPKG_SSH": f"ssh -F {self.folder}/ssh_config"}
        rows = json.loads(run(*self.network.command(*command), env=env, status=status).stdout)
        return {row["host"]: row for row in rows}

    def mlpkg(self, host: str, *words: str, status: int = 0) -> str:
        ssh = ["ssh", "-F", f"{self.folder}/ssh_config", "-T", "-oRemoteCommand=none", host]
        command = self.network.command(*ssh, shlex.join([".local/bin/mlpkg", *words]))
        return run(*command, status=status).stdout.removeprefix(NOISE).strip()


def start_sshd(cluster: Cluster, host: str, hidden: Path) -> None:
    home = cluster.folder / host
    home.mkdir()
    (home / ".bashrc").write_text(f"printf '{NOISE}'")
    (home / "passwd").write_text(f"worker:x:1000:1000::{home}:{LOGIN_SHELLS[host]}\n")
    (home / "group").write_text("worker:x:1000:\n")
    (home / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:22{host[-2:]}\nHostKey {cluster.folder}/host\nPidFile none\n"
        f"AuthorizedKeysFile {cluster.folder}/user.pub\nStrictModes no\nBanner {home}/group\n"
    )
    accounts = [f"NSS_WRAPPER_{name.upper()}={home}/{name}" for name in ("passwd", "group")]
    sshd = ["env", "LD_PRELOAD=libnss_wrapper.so", *accounts, "/usr/sbin/sshd", "-De", "-f"]
    command = hiding(hidden, *sshd, home / "sshd_config")
    cluster.network.start(command, home / "sshd.log", "Server listening", {})


@pytest.fixture
def cluster(tmp_path: Path, store: Path) -> Iterator[Cluster]:
    run("mlpkg", "install", "-p", "job", "profile:python37")
    for key in ("host", "user"):
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    Path("known").write_text("node " + Path("host.pub").read_text())
    with network() as own:
        cluster = Cluster(own, tmp_path)
        for host in LOGIN_SHELLS:
            start_sshd(cluster, host, hidden=store)
        yield cluster


def test_a_host_catches_up_and_a_small_change_is_small(cluster: Cluster) -> None:
    binary = os.path.getsize(run("which", "mlpkg").stdout.strip())
    limit = binary + 30_000_000
    cluster.configure(f"Host gpu09\nProxyCommand bash -c {shlex.quote(RELAY)} - {limit} %p")
    first = cluster.copy("gpu[08-10]", status=1)
    assert [row["status"] for row in first.values()] == ["installed", "failed", "installed"]
    cluster.configure()
    cluster.mlpkg("gpu09", "path", "-p", "job", status=1)

    second = cluster.copy("gpu[08-10]")
    assert [row["status"] for row in second.values()] == ["up-to-date", "installed", "up-to-date"]
    assert 0 < second["gpu09"]["objects"] < first["gpu08"]["objects"]
    assert not second["gpu09"]["brought_mlpkg"]
    for host in LOGIN_SHELLS:
        assert cluster.mlpkg(host, "run", "--", "python", "-c", SOLVE) == "3.0"
    cluster.mlpkg("gpu09", "verify")

    run("mlpkg", "install", "-p", "job", "six")
    third = cluster.copy("gpu[08-10]")
    for host, row in third.items():
        assert row["bytes"] < (first["gpu08"]["bytes"] - binary) / 100
        found = cluster.mlpkg(host, "run", "--", "python", "-c", "import six; print(six.__file__)")
        assert found.startswith(f"{cluster.folder}/{host}/")
    print(f"mlpkg has {binary} bytes", first, second, third, sep="\n")
