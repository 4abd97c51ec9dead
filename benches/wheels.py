"""What wheels cost where Python is in place already: large ones, many small ones, and one more."""

import contextlib
import functools
import hashlib
import http.server
import subprocess
import threading
import time
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import contenders
from contenders import Results, Stack
from measuring import Command, Desk, Server, Variables

SMALL_WHEELS = 1000
LATENCY_SECONDS = 0.02
# Each is added in turn. None is in PyTorch's lock, and none depends on anything.
ADDED = {
    "add": ["six", "idna", "iniconfig", "pluggy", "decorator"],
    "add, slow disk": ["toml", "colorama", "certifi"],
}
# Holds up each system call that names a file, lists a folder, or changes a file's state.
FILE_CALLS = "%file,getdents64,flock,fchmod,fsync,fdatasync,syncfs"
SLOW_DISK: Command = [
    *("strace", "--follow-forks", "--seccomp-bpf", "--output=/dev/null"),
    *(f"--trace={FILE_CALLS}", f"--inject={FILE_CALLS}:delay_enter=2ms"),
]


class DistantFiles(http.server.SimpleHTTPRequestHandler):
    """Takes one round trip to connect, and one for each request."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self) -> None:
        time.sleep(LATENCY_SECONDS)
        super().setup()

    def send_head(self) -> Any:
        time.sleep(LATENCY_SECONDS)
        return super().send_head()

    def copyfile(self, source: Any, outputfile: object) -> None:
        with contextlib.suppress(ConnectionError):
            self.connection.sendfile(source)

    def log_message(self, *_: object) -> None:
        pass


@contextlib.contextmanager
def distant_mirror(folder: Path) -> Iterator[Variables]:
    with Server(("127.0.0.1", 0), functools.partial(DistantFiles, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        base = f"http://127.0.0.1:{server.server_port}"
        yield {"MLPKG_CONDA_MIRROR": f"{base}/conda", "MLPKG_PYPI_INDEX": f"{base}/pypi/simple"}
        server.shutdown()


def publish_small_wheels(mirror: Path) -> list[str]:
    """Writes an index of wheels with three short modules each, and returns their pins."""
    names = [f"small{number}" for number in range(SMALL_WHEELS)]
    for name in names:
        folder = mirror / "pypi/simple" / name
        folder.mkdir(parents=True)
        code = "".join(f"def {name}_{n}(value):\n    return value + {n}\n" for n in range(20))
        files = {f"{name}/{module}.py": code for module in ("__init__", "core", "extra")}
        about = f"{name}-1.dist-info"
        files[f"{about}/METADATA"] = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n"
        files[f"{about}/WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        files[f"{about}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{about}/RECORD"])
        wheel = folder / f"{name}-1-py3-none-any.whl"
        with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED) as archive:
            for path, text in files.items():
                archive.writestr(path, text)
        wheel.with_suffix(".whl.metadata").write_text(files[f"{about}/METADATA"])
        address = f"{wheel.name}#sha256={hashlib.sha256(wheel.read_bytes()).hexdigest()}"
        link = f'<a href="{address}" data-core-metadata="true">{wheel.name}</a>'
        (folder / "index.html").write_text(link)
    return [f"{name}==1" for name in names]


def conda_pins(stack: Stack) -> list[str]:
    return ["{name}={version}={build}".format_map(it) for it in stack.closures["main"]["conda"]]


def large_with_mlpkg(work: str, stack: Stack, desk: Desk) -> Results:
    contenders.mlpkg_project(stack, desk)
    desk.run("mlpkg", "install", "-p", "python", *conda_pins(stack))
    cost = desk.time("mlpkg", "install", "--locked")
    yield work, "mlpkg", cost + stack.load(desk, "mlpkg", "run", "--", "python")


def uv_install(stack: Stack, desk: Desk, who: str) -> Command:
    """Puts Python in place, and returns the command that installs pins into it."""
    desk.run(*contenders.micromamba_create(stack, desk, "main"))
    command: Command = ["uv", "pip", "install", "--python", "main/bin/python", "--no-deps"]
    command += ["--index-url", desk.variables["MLPKG_PYPI_INDEX"]]
    return command + ["--compile-bytecode"] * ("bytecode" in who)


def large_with_uv(work: str, stack: Stack, desk: Desk, who: str) -> Results:
    cost = desk.time(*uv_install(stack, desk, who), *stack.pins)
    variables = {"LD_LIBRARY_PATH": str(desk.folder / "main/lib")}
    yield work, who, cost + stack.load(desk, "main/bin/python", variables=variables)


def small_with_mlpkg(pins: list[str], stack: Stack, desk: Desk) -> Results:
    python = [pin for pin in conda_pins(stack) if pin.startswith("python=")]
    desk.run("mlpkg", "init")
    desk.run("mlpkg", "install", *python)
    manifest = desk.folder / "mlpkg.toml"
    projects = "".join('{} = "=={}"\n'.format(*pin.split("==")) for pin in pins)
    manifest.write_text(manifest.read_text().replace("[pypi]", "") + f"[pypi]\n{projects}")
    # uv gets no lock, but neither is it asked to follow dependencies.
    desk.run("mlpkg", "lock", variables={"MLPKG_HOME": str(desk.folder / "for-locking")})
    yield "small wheels", "mlpkg", desk.time("mlpkg", "install", "--locked")


def small_with_uv(pins: list[str], stack: Stack, desk: Desk, who: str) -> Results:
    yield "small wheels", who, desk.time(*uv_install(stack, desk, who), *pins)


def add_each(who: str, desk: Desk, command: Command, spec: str) -> Results:
    def megabytes() -> float:
        return int(subprocess.check_output(["du", "-sB1", desk.folder]).split()[0]) / 1e6

    for work, projects in ADDED.items():
        for project in projects:
            before = megabytes()
            cost = desk.time(*SLOW_DISK * ("slow" in work), *command, spec.format(project))
            yield work, who, replace(cost, written_megabytes=megabytes() - before)


def add_with_mlpkg(stack: Stack, desk: Desk) -> Results:
    contenders.mlpkg_project(stack, desk)
    desk.run("mlpkg", "install", "--locked")
    yield from add_each("mlpkg", desk, ["mlpkg", "install"], "pypi:{}")


def add_with_pixi(stack: Stack, desk: Desk) -> Results:
    contenders.pixi_project(stack, desk)
    desk.run("pixi", "install")
    yield from add_each("pixi", desk, ["pixi", "add", "--pypi"], "{}")
