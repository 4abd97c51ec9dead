"""What it costs to run from a squashfs image, and with a private glibc."""

import contenders
from contenders import CORES, Results, Stack
from measuring import Command, Desk

# The level that mlpkg compresses an image at. mksquashfs's own default is far slower.
ZSTD_LEVEL = 3
PYTHON = "3.11"


def image(stack: Stack, desk: Desk, runs: int) -> Results:
    contenders.mlpkg_project(stack, desk)
    desk.run("mlpkg", "install", "--locked")
    desk.run("mlpkg", "export", "--squashfs", "kept.sqfs")
    start: Command = ["mlpkg", "run", "--image", "kept.sqfs", "--stage", "node", "--", "true"]
    yield "image: first start", "mlpkg", desk.time(*start)
    yield "image: second start", "mlpkg", desk.time_often(start)

    desk.remove("node")
    desk.run("unsquashfs", "-d", "tree", "kept.sqfs")
    options = f"-comp zstd -Xcompression-level {ZSTD_LEVEL} -processors {CORES}"
    peer = ["sh", "-c", f'exec mksquashfs tree "$0" {options}']
    for _ in range(runs):
        desk.remove("home/cache/export")
        yield "image", "mlpkg", desk.time_export("a.sqfs", "mlpkg", "export", "--squashfs")
        yield "image", "mksquashfs", desk.time_export("a.sqfs", *peer)


def launcher(desk: Desk) -> Results:
    for who, bundles in [("mlpkg", "true"), ("without it", "false")]:
        manifest = f'packages.python = "{PYTHON}"\ntarget.bundle-glibc = {bundles}\n'
        (desk.folder / "mlpkg.toml").write_text(manifest)
        desk.run("mlpkg", "install")
        yield "launcher", who, desk.time_often(["mlpkg", "run", "--", "python", "-c", "pass"])
