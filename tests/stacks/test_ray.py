"""Ray on two nodes that have no route out, and its export for ARM under qemu."""

# heavy mirror: profile ray

import contextlib
import json
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from harness import Profile, Word, run
from isolation import Network, hiding, network

Install = Callable[[str], Profile]

pytestmark = pytest.mark.heavy

HEAD, WORKER = "10.0.0.1", "10.0.0.2"
CONNECT = f"""
PATH=$PATH:/usr/sbin:/sbin
ip link add head type veth peer name worker netns "$1"
ip address add {HEAD}/24 dev head
ip link set head up
nsenter --target="$1" --net sh -ec '
    ip address add {WORKER}/24 dev worker
    ip link set worker up
    ip link set lo up
    ip route add default dev lo src {WORKER}'
ip route replace default dev lo src {HEAD}
"""
JOB = f"""
import json, os, ray

def network():
    return os.readlink("/proc/self/ns/net")

@ray.remote
def square(x):
    return x * x, network()

@ray.remote
class Counter:
    total = 0
    def add(self, x):
        self.total += x
        return self.total, network()

ray.init(address="{HEAD}:6379")
results = []
for node in ("head", "worker"):
    here = dict(num_cpus=0, resources={{node: 1}})
    counter = Counter.options(**here).remote()
    counter.add.remote(2)
    results.append(ray.get([square.options(**here).remote(7), counter.add.remote(3)]))
with open("results.json", "w") as file:
    json.dump(results, file)
"""
VERSIONS = """
import platform, ray
print(platform.python_version(), ray.__version__, ray.JobID.from_int(7).hex(), platform.machine())
"""


@pytest.fixture
def ray(install: Install) -> Profile:
    return install("ray")


@contextlib.contextmanager
def neighbour(head: Network) -> Iterator[Network]:
    """A second network, whose only link leads to `head`."""
    command = head.command("unshare", "--net", "sh", "-c", "echo ready; exec cat")
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as holder:
        assert holder.stdout
        assert holder.stdout.readline() == "ready\n"
        run(*head.command("sh", "-ec", CONNECT, "sh", str(holder.pid)))
        with contextlib.ExitStack() as daemons:
            yield Network(holder.pid, daemons)


def test_tasks_and_actors_run_on_both_nodes(ray: Profile) -> None:
    def node(name: str, address: str, *options: str) -> list[Word]:
        resources = f"--resources={json.dumps({name: 2})}"
        sizes = ["--num-cpus=1", "--object-store-memory=100000000"]
        common = ["--block", "--disable-usage-stats", f"--node-ip-address={address}"]
        return ray.command("ray", "start", *common, *sizes, resources, *options)

    Path("job.py").write_text(JOB)
    # The paths of Ray's sockets must be short, and pytest's folders are too deep.
    temporary = run("mktemp", "-d", "/tmp/ray-XXXX").stdout.strip()
    env = {"PYTHONUNBUFFERED": "1", "RAY_TMPDIR": temporary}
    ready = "This command will now block"
    with contextlib.ExitStack() as stack:
        stack.callback(run, "rm", "-rf", temporary)
        head = stack.enter_context(network())
        worker = stack.enter_context(neighbour(head))
        first = node("head", HEAD, "--head", "--include-dashboard=false")
        head.start(first, Path("head.log").resolve(), ready, env)
        second = node("worker", WORKER, f"--address={HEAD}:6379")
        # Nodes that share that folder overwrite each other's address in it.
        worker.start(hiding(Path(temporary), *second), Path("worker.log").resolve(), ready, env)
        run(*head.command(*ray.command("python", "job.py")), env=env)

    networks = set()
    for (square, of_task), (total, of_actor) in json.loads(Path("results.json").read_text()):
        assert (square, total, of_task) == (49, 5, of_actor)
        networks.add(of_task)
    assert len(networks) == 2


def test_the_arm_export_has_the_same_python_and_ray(ray: Profile, store: Path) -> None:
    run("mlpkg", "export", "-p", ray.name, "--platform", "linux-aarch64", "--zip", "arm.zip")
    run("unzip", "-q", "arm.zip", "-d", "arm")
    qemu = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "arm/bin/python"]
    on_arm = run(*hiding(store, *qemu, "-c", VERSIONS)).stdout.strip()
    assert on_arm == "3.9.23 2.51.2 07000000 aarch64"
    assert ray.output("python", "-c", VERSIONS) == "3.9.23 2.51.2 07000000 x86_64"


def test_its_checks_pass_and_bazel_starts(ray: Profile) -> None:
    run("mlpkg", "check", "-p", ray.name)
    Path("WORKSPACE").touch()
    bazel = ray.command("bazel", "--batch", f"--output_user_root={Path.cwd()}/out", "version")
    with network() as alone:
        assert "Build label: 4.2.2" in run(*alone.command(*bazel)).stdout
