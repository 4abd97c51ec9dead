"""A real Slurm with two nodes, run by an ordinary user in a network that has loopback only."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness import Result, Word, run
from isolation import AS_PLAIN_USER, Network, network, wait_for

NODES = ["n1", "n2"]
CONFIG = """
ClusterName=trial
SlurmctldHost=localhost(127.0.0.1)
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
ProctrackType=proctrack/pgid
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MailProg=/bin/true
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17001 CPUs=2
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17002 CPUs=2
PartitionName=all Nodes=ALL Default=YES State=UP
"""
# Each node has a /var/tmp of its own, as its local disk. The shell stays, to reap orphans as init does.
ON_NODE = 'mount --bind "$1" /var/tmp; shift; "$@" & wait'
AS_SELF = [AS_PLAIN_USER[0], f"--map-user={os.getuid()}", f"--map-group={os.getgid()}"]


@dataclass(frozen=True)
class Slurm:
    network: Network
    folder: Path

    def run(
        self, *command: Word, status: int | None = 0, env: Mapping[str, Word] | None = None
    ) -> Result:
        """Run a command on the login node."""
        settings: dict[str, Word] = {
            "SLURM_CONF": self.folder / "slurm.conf",
            "MLPKG_STAGE": "/var/tmp",
        }
        words = self.network.command(*AS_SELF, *command)
        return run(*words, status=status, env={**settings, **(env or {})})

    def drain(self) -> None:
        """Wait until every job has left the queue."""
        wait_for(lambda: not self.run("squeue", "--noheader").stdout)


@contextlib.contextmanager
def cluster(folder: Path) -> Iterator[Slurm]:
    user = run("id", "-un").stdout.strip()
    (folder / "slurm.conf").write_text(CONFIG.format(folder=folder, user=user))
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    (folder / "key").write_bytes(os.urandom(64))
    env = {"SLURM_CONF": folder / "slurm.conf"}
    files = {"socket": "munge.socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
    munged = ["/usr/sbin/munged", "-Ff", *(f"--{k}={folder}/{v}" for k, v in files.items())]
    with network() as net:
        # slurmd looks itself up with AI_ADDRCONFIG, to which 127.0.0.1 is no address.
        run(*net.command("ip", "address", "add", "192.0.2.1/32", "dev", "lo"))
        net.start([*AS_SELF, *munged], folder / "munged.log", "work thread", env)
        controller: list[Word] = [*AS_SELF, "/usr/sbin/slurmctld", "-D"]
        net.start(controller, folder / "slurmctld.log", "Running as primary", env)
        for node in NODES:
            (folder / node).mkdir()
            (folder / f"spool-{node}").mkdir()
            slurmd = [*AS_SELF, "/usr/sbin/slurmd", "-D", "-N", node]
            command: list[Word] = ["sh", "-ec", ON_NODE, "sh", folder / node, *slurmd]
            net.start(command, folder / f"{node}.log", "slurmd started", env)
        yield Slurm(net, folder)
