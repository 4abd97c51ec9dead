"""What each tool does with a stack, from an empty cache on. Each yields (work, who, cost)."""

import json
import os
import re
import shutil
import subprocess
import time
import tomllib
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from measuring import CHECKOUT, Command, Cost, Desk, Variables, serve

PROFILES = CHECKOUT / "pkgs" / "profiles"
CORES = len(os.sched_getaffinity(0))

Table = dict[str, Any]
Results = Iterator[tuple[str, str, Cost]]


@dataclass(frozen=True)
class Stack:
    profile: str
    module: str
    # Another version of a small project in its lock.
    change: str
    mirror: Path

    @cached_property
    def closures(self) -> dict[str, Table]:
        lock = tomllib.loads((PROFILES / f"{self.profile}.lock").read_text())
        platform = "linux-" + os.uname().machine.replace("x86_64", "64")
        return {it["name"]: it for it in lock["closure"] if it["platform"] == platform}

    @property
    def wheels(self) -> list[Table]:
        return list(self.closures["main"]["wheel"])

    @property
    def pins(self) -> list[str]:
        return ["{name}=={version}".format_map(wheel) for wheel in self.wheels]

    @cached_property
    def files(self) -> list[Path]:
        """Those of the main closure in the mirror, largest first."""
        names = {it["file"] for it in self.closures["main"]["conda"] + self.wheels}
        found = {path.name: path for path in self.mirror.glob("[!.]*/**/*") if path.name in names}
        return sorted(found.values(), key=lambda path: -path.stat().st_size)

    @property
    def other_wheels(self) -> list[Path]:
        """Builds of the same versions, which pip and uv may prefer."""
        stems = {"-".join(it["file"].split("-")[:2]) for it in self.wheels}
        found = (path for stem in stems for path in self.mirror.glob(f"pypi/files/{stem}-*.whl"))
        return [path for path in found if path not in self.files]

    def load(self, desk: Desk, *python: str | Path, variables: Variables | None = None) -> Cost:
        """The memory of an import is the framework's, so it is not counted."""
        cost = desk.run(*python, "-c", f"import {self.module}", variables=variables)
        return replace(cost, megabytes=0)


def mlpkg_project(stack: Stack, desk: Desk) -> None:
    manifest = (PROFILES / f"{stack.profile}.toml").read_text()
    (desk.folder / "mlpkg.toml").write_text(re.sub(r"(?m)^\[tools\]\n(.+\n)*", "", manifest))
    shutil.copy(PROFILES / f"{stack.profile}.lock", desk.folder / "mlpkg.lock")
    desk.variables["MLPKG_HOME"] = str(desk.folder / "home")
    # This drops the tools from the lock, and solves nothing.
    desk.run("mlpkg", "lock")


def mlpkg(stack: Stack, desk: Desk) -> Results:
    mlpkg_project(stack, desk)
    stub = ["--driver-stub"] if "driver-stub" in stack.closures else []
    python = ["mlpkg", "run", *stub, "--", "python"]

    def install(*words: str) -> Cost:
        return desk.time("mlpkg", "install", *words) + stack.load(desk, *python)

    yield "cold", "mlpkg", install("--locked")
    yield "no-op", "mlpkg", desk.time_often(["mlpkg", "install"])
    yield "run", "mlpkg", desk.time_often(["mlpkg", "run", "--", "true"])
    prefix = next(desk.folder.glob("home/store/*-env/bin/python")).parent.parent
    yield "generation", "mlpkg", install(f"pypi:{stack.change}")
    yield "generation", "floor: the import", stack.load(desk, *python)
    back, forth = ["mlpkg", "rollback", "1"], ["mlpkg", "rollback", "2"]
    yield "rollback", "mlpkg", desk.time_often([*back], [*forth])
    for work, generation in [("export", back), ("export again", forth)]:
        desk.run(*generation)
        yield work, "mlpkg", desk.time_export("a.zip", "mlpkg", "export", "--zip")

    key = subprocess.check_output(["mlpkg", "cache", "keygen", desk.folder / "key"], text=True)
    desk.run("mlpkg", "cache", "push", "cache/conda", "--key", "key")
    copy = desk.time("cp", "-a", prefix, "copied") + desk.run("sync")
    yield "cache", "floor: cp -a and sync", copy
    desk.remove("copied")
    desk.remove("home")
    with serve(desk.folder / "cache") as served:
        desk.run("mlpkg", "cache", "add", served["MLPKG_CONDA_MIRROR"], "--trust", key)
        yield "cache", "mlpkg", install("--locked")
    yield "lock", "mlpkg", relock(desk, "mlpkg")


def relock(desk: Desk, tool: str) -> Cost:
    """The first of the repeats may fill a cache, and the median passes over it."""
    return desk.time_often(["sh", "-c", f"rm {tool}.lock && exec {tool} lock"])


def channel(desk: Desk) -> str:
    return desk.variables["MLPKG_CONDA_MIRROR"] + "/conda-forge"


def micromamba_create(stack: Stack, desk: Desk, closure: str) -> Command:
    packages = stack.closures[closure]["conda"]
    urls = [f"{channel(desk)}/{it['subdir']}/{it['file']}#{it['sha256']}" for it in packages]
    prefix = desk.folder / closure
    explicit = prefix.with_suffix(".txt")
    explicit.write_text("\n".join(["@EXPLICIT", *urls]))
    root = prefix.with_suffix(".root")
    return ["micromamba", "create", "--no-rc", "-y", "-r", root, "-p", prefix, "-f", explicit]


def peer_variables(stack: Stack, desk: Desk, prefix: Path) -> Variables:
    """Wheels that a peer installs find the prefix's libraries only by LD_LIBRARY_PATH."""
    stub = desk.folder / "driver-stub"
    if "driver-stub" in stack.closures:
        desk.run(*micromamba_create(stack, desk, "driver-stub"))
        (stub / "libcuda.so.1").symlink_to(next(stub.rglob("stubs/libcuda.so")))
    return {"LD_LIBRARY_PATH": f"{prefix}/lib:{stub}"}


def micromamba_with(installer: Command, stack: Stack, desk: Desk) -> Cost:
    """These installers pick wheels for the host's glibc, which may be other files than the lock's."""
    prefix = desk.folder / "main"
    variables = peer_variables(stack, desk, prefix)
    index = desk.variables["MLPKG_PYPI_INDEX"]
    return (
        desk.time(*micromamba_create(stack, desk, "main"))
        + desk.run(*installer, "--no-deps", "--index-url", index, *stack.pins)
        + stack.load(desk, prefix / "bin/python", variables=variables)
    )


def pip(stack: Stack, desk: Desk) -> Results:
    installer: Command = ["main/bin/python", "-m", "pip", "install", "--disable-pip-version-check"]
    yield "cold", "micromamba + pip", micromamba_with(installer, stack, desk)
    # pip has replaced some of conda's files, which conda-pack would otherwise refuse.
    pack = ["conda-pack", "-p", "main", "--ignore-missing-files", "-j", str(CORES), "-o"]
    yield "export", "conda-pack", desk.time_export("a.tar.gz", *pack)


def uv(stack: Stack, desk: Desk) -> Results:
    installer: Command = ["uv", "pip", "install", "--python", "main/bin/python"]
    yield "cold", "micromamba + uv", micromamba_with(installer, stack, desk)


def uv_compiling(stack: Stack, desk: Desk) -> Results:
    """As mlpkg does, and uv by default does not."""
    desk.variables["UV_COMPILE_BYTECODE"] = "1"
    yield from ((work, f"{who}, with bytecode", cost) for work, who, cost in uv(stack, desk))


def pixi_project(stack: Stack, desk: Desk) -> None:
    main = stack.closures["main"]
    # Without a file of its own, pixi asks its vendor which projects the conda packages hold.
    projects = {it["name"]: next(iter(it.get("provides", [])), None) for it in main["conda"]}
    (desk.folder / "projects.json").write_text(json.dumps(projects))
    pin = '"{name}" = {{ version = "=={version}", build = "{build}" }}'
    lines = [
        "[workspace]",
        f'channels = ["{channel(desk)}"]',
        f'platforms = ["{main["platform"]}"]',
        f'conda-pypi-map = {{ "{channel(desk)}" = "projects.json" }}',
        f'pypi-options = {{ index-url = "{desk.variables["MLPKG_PYPI_INDEX"]}" }}',
        "[system-requirements]",
        f'libc = "{main["request"]["glibc"]}"',
        f'cuda = "{main["request"]["cuda"]}"' if "cuda" in main["request"] else "",
        "[dependencies]",
        *map(pin.format_map, main["conda"]),
        "[pypi-dependencies]",
        *map('"{name}" = "=={version}"'.format_map, stack.wheels),
    ]
    (desk.folder / "pixi.toml").write_text("\n".join(lines))
    desk.run("pixi", "lock", variables={"PIXI_CACHE_DIR": str(desk.folder / "for-locking")})
    desk.remove("for-locking")


def pixi(stack: Stack, desk: Desk) -> Results:
    pixi_project(stack, desk)
    prefix = desk.folder / ".pixi/envs/default"
    variables = peer_variables(stack, desk, prefix)

    def install() -> Cost:
        desk.remove(".pixi")
        cost = desk.time("pixi", "install", "--frozen")
        return cost + stack.load(desk, prefix / "bin/python", variables=variables)

    yield "cold", "pixi", install()
    yield "no-op", "pixi", desk.time_often(["pixi", "install"])
    yield "run", "pixi", desk.time_often(["pixi", "run", "true"])
    yield "generation", "pixi", install()
    yield "lock", "pixi", relock(desk, "pixi")


def decoding(stack: Stack, desk: Desk) -> Results:
    """Decodes every file with lbzip2, zstd or zlib, on every core, and keeps nothing."""

    def decode(path: Path) -> None:
        if path.suffix == ".whl":
            with zipfile.ZipFile(path) as wheel:
                wheel.testzip()
        else:
            line = 'lbzip2 -t "$0"' if path.suffix == ".bz2" else 'unzip -p "$0" \\*.zst | zstd -qt'
            subprocess.run(["sh", "-c", line, path], check=True)

    before, started = os.times(), time.monotonic()
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(decode, stack.files))
    cpu = sum(os.times()[:4]) - sum(before[:4])
    yield "cold", "floor: decoding", Cost(time.monotonic() - started, cpu, 0)
