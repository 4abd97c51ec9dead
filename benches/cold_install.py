#!/usr/bin/env python3
"""Time a cold install and the first import, by mlpkg, by micromamba with pip, and by pixi.

Each installs a profile's main closure, in the lock's versions, from one mirror with an empty cache.
They run in a network namespace that has only loopback, so the mirror is all that they can reach.

    cargo build --release
    tests/mirror DIR profile mindspore-gpu
    micromamba create -p PIXI -c conda-forge pixi
    PATH=PIXI/bin:$PATH benches/cold_install.py DIR
"""

import argparse
import contextlib
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parent.parent
PROFILES = CHECKOUT / "pkgs" / "profiles"
MODULES = {"mindspore-gpu": "mindspore", "python37": "numpy"}
ISOLATE = ["unshare", "--map-root-user", "--net", "sh", "-ec", 'ip link set lo up; exec "$@"', "sh"]

Table = dict[str, Any]
Command = list[str | Path]


@dataclass(frozen=True)
class Stack:
    profile: str
    # The lock's, by name.
    closures: dict[str, Table]
    # The mirror, as mlpkg's variables.
    mirror: dict[str, str]

    @property
    def channel(self) -> str:
        return self.mirror["MLPKG_CONDA_MIRROR"] + "/conda-forge"

    @property
    def index(self) -> str:
        return self.mirror["MLPKG_PYPI_INDEX"]

    @property
    def wheels(self) -> list[Table]:
        return list(self.closures["main"].get("wheel", []))


@dataclass(frozen=True)
class Plan:
    install: list[Command]
    python: Command
    # For the import only.
    variables: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    megabytes: float


def measure(commands: list[Command], folder: Path, variables: dict[str, str]) -> Cost:
    """The memory is the peak of the largest process."""
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "TMPDIR": str(folder), **variables}
    started, cpu, kibibytes = time.monotonic(), 0.0, 0
    for command in commands:
        with tempfile.TemporaryFile("w+") as log:
            process = subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log)
            _, process.returncode, usage = os.wait4(process.pid, 0)
            if process.returncode:
                log.seek(0)
                sys.exit(f"{log.read()}\n{command[0]} failed")
        cpu += usage.ru_utime + usage.ru_stime
        kibibytes = max(kibibytes, usage.ru_maxrss)
    return Cost(time.monotonic() - started, cpu, kibibytes * 1024 / 1e6)


def micromamba_create(stack: Stack, closure: str, prefix: Path) -> Command:
    packages = stack.closures[closure]["conda"]
    urls = [f"{stack.channel}/{it['subdir']}/{it['file']}#{it['sha256']}" for it in packages]
    explicit = prefix.with_suffix(".txt")
    explicit.write_text("\n".join(["@EXPLICIT", *urls]))
    root = prefix.with_suffix(".root")
    return ["micromamba", "create", "--no-rc", "-y", "-r", root, "-p", prefix, "-f", explicit]


def peer_variables(stack: Stack, prefix: Path, folder: Path) -> dict[str, str]:
    """Wheels that a peer installs find the prefix's libraries only by LD_LIBRARY_PATH."""
    stub = folder / "stub"
    if "driver-stub" in stack.closures:
        measure([micromamba_create(stack, "driver-stub", stub)], folder, {})
        (stub / "libcuda.so.1").symlink_to(next(stub.rglob("stubs/libcuda.so")))
    return {"LD_LIBRARY_PATH": f"{prefix}/lib:{stub}"}


def plan_mlpkg(stack: Stack, folder: Path) -> Plan:
    manifest = (PROFILES / f"{stack.profile}.toml").read_text()
    (folder / "mlpkg.toml").write_text(re.sub(r"(?m)^\[tools\]\n(.+\n)*", "", manifest))
    shutil.copy(PROFILES / f"{stack.profile}.lock", folder / "mlpkg.lock")
    stub = ["--driver-stub"] if "driver-stub" in stack.closures else []
    # This drops the tools from the lock, and solves nothing.
    return Plan([["mlpkg", "install"]], ["mlpkg", "run", *stub, "--", "python"])


def plan_micromamba(stack: Stack, folder: Path) -> Plan:
    prefix = folder / "env"
    python = prefix / "bin/python"
    install = [micromamba_create(stack, "main", prefix)]
    if pins := ["{name}=={version}".format_map(wheel) for wheel in stack.wheels]:
        options = ["--no-deps", "--disable-pip-version-check", "--index-url", stack.index]
        # This pip picks wheels for the host's glibc, which may be other files than the lock's.
        install.append([python, "-m", "pip", "install", *options, *pins])
    return Plan(install, [python], peer_variables(stack, prefix, folder))


def plan_pixi(stack: Stack, folder: Path) -> Plan:
    main = stack.closures["main"]
    # Without a file of its own, pixi asks its vendor which projects the conda packages hold.
    projects = {it["name"]: next(iter(it.get("provides", [])), None) for it in main["conda"]}
    (folder / "projects.json").write_text(json.dumps(projects))
    pin = '"{name}" = {{ version = "=={version}", build = "{build}" }}'
    lines = [
        "[workspace]",
        f'channels = ["{stack.channel}"]',
        f'platforms = ["{main["platform"]}"]',
        f'conda-pypi-map = {{ "{stack.channel}" = "projects.json" }}',
        f'pypi-options = {{ index-url = "{stack.index}" }}',
        "[system-requirements]",
        f'libc = "{main["request"]["glibc"]}"',
        f'cuda = "{main["request"]["cuda"]}"' if "cuda" in main["request"] else "",
        "[dependencies]",
        *map(pin.format_map, main["conda"]),
        "[pypi-dependencies]",
        *map('"{name}" = "=={version}"'.format_map, stack.wheels),
    ]
    (folder / "pixi.toml").write_text("\n".join(lines))
    measure([["pixi", "lock"]], folder, {"PIXI_CACHE_DIR": str(folder / "cache-for-locking")})
    shutil.rmtree(folder / ".pixi", ignore_errors=True)
    prefix = folder / ".pixi/envs/default"
    variables = peer_variables(stack, prefix, folder)
    return Plan([["pixi", "install", "--frozen"]], [prefix / "bin/python"], variables)


PLANS = {"mlpkg": plan_mlpkg, "micromamba+pip": plan_micromamba, "pixi": plan_pixi}


def run_once(stack: Stack, tool: str) -> tuple[Cost, Cost]:
    """What the install and the first import cost."""
    with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
        folder = Path(scratch)
        plan = PLANS[tool](stack, folder)
        os.sync()
        install = measure(plan.install, folder, stack.mirror)
        command = [*plan.python, "-c", f"import {MODULES[stack.profile]}"]
        return install, measure([command], folder, plan.variables)


@contextlib.contextmanager
def serve(mirror: Path) -> Iterator[dict[str, str]]:
    command: Command = [sys.executable, CHECKOUT / "tests/mirror", mirror, "serve"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield dict(re.findall(r"(\w+)=(\S+)", server.stdout.readline()))
        finally:
            server.terminate()


def report(results: dict[str, list[tuple[Cost, Cost]]]) -> None:
    def total(tool: str) -> float:
        return statistics.median(install.wall + first.wall for install, first in results[tool])

    headings = ("install s", "import s", "total s", "CPU s", "install MB", "mlpkg/this")
    print(f"{'median':16}", *(f"{heading:>10}" for heading in headings))
    for tool, runs in results.items():
        cells = (
            statistics.median(install.wall for install, _ in runs),
            statistics.median(first.wall for _, first in runs),
            total(tool),
            statistics.median(install.cpu + first.cpu for install, first in runs),
            statistics.median(install.megabytes for install, _ in runs),
            total("mlpkg") / total(tool),
        )
        print(f"{tool:16}", *(f"{cell:10.2f}" for cell in cells))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("mirror", type=Path, metavar="DIR")
    parser.add_argument("--profile", choices=MODULES, default="mindspore-gpu")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--mlpkg", type=Path, default=CHECKOUT / "target/release/mlpkg")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if not args.isolated:
        os.execvp(ISOLATE[0], [*ISOLATE, sys.executable, *sys.argv, "--isolated"])
    if args.mlpkg.name != "mlpkg" or not args.mlpkg.is_file():
        parser.error(f"{args.mlpkg} is not a binary called mlpkg")
    os.environ["PATH"] = f"{args.mlpkg.absolute().parent}:{os.environ['PATH']}"
    if absent := [peer for peer in ("micromamba", "pixi") if not shutil.which(peer)]:
        parser.error(f"not on PATH: {', '.join(absent)}")

    lock = tomllib.loads((PROFILES / f"{args.profile}.lock").read_text())
    platform = "linux-" + os.uname().machine.replace("x86_64", "64")
    closures = {it["name"]: it for it in lock["closure"] if it["platform"] == platform}
    results: dict[str, list[tuple[Cost, Cost]]] = {tool: [] for tool in PLANS}
    with serve(args.mirror) as mirror:
        # In turns, so that a change in the machine's load falls on all alike.
        for tool in list(PLANS) * args.runs:
            install, first = run_once(Stack(args.profile, closures, mirror), tool)
            print(f"{tool}: {install.wall:.1f} + {first.wall:.1f} s", file=sys.stderr)
            results[tool].append((install, first))
    report(results)


if __name__ == "__main__":
    main()
