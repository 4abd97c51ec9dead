"""How mlpkg's time grows with the files of a package and with the objects in its store."""

import hashlib
import io
import json
import tarfile
from pathlib import Path

from contenders import Results
from measuring import Desk

FILES, OBJECTS = 10_000, 200


def publish(channel: Path, name: str, file_count: int) -> dict[str, object]:
    """Writes a conda package, and returns its line of the channel's index."""
    record = {"name": name, "version": "1", "build": "0", "build_number": 0, "subdir": "noarch"}
    files = {f"share/{name}/{n // 20}/{n}": f"{n}\n" * 100 for n in range(file_count)}
    path = channel / f"{name}-1-0.tar.bz2"
    with tarfile.open(path, "w:bz2", compresslevel=1) as archive:
        for member, text in {"info/index.json": json.dumps(record), **files}.items():
            info = tarfile.TarInfo(member)
            info.size = len(text)
            archive.addfile(info, io.BytesIO(text.encode()))
    return {path.name: record | {"sha256": hashlib.sha256(path.read_bytes()).hexdigest()}}


def fill_channel(mirror: Path) -> None:
    channel = mirror / "conda-forge/noarch"
    channel.mkdir(parents=True)
    packages = publish(channel, "files1", FILES) | publish(channel, "files10", 10 * FILES)
    for number in range(10 * OBJECTS):
        packages |= publish(channel, f"filler{number}", 1)
    (channel / "repodata.json").write_text(json.dumps({"packages": packages}))


def grow(factor: int, desk: Desk) -> Results:
    who = "mlpkg" if factor == 10 else "a tenth"
    desk.variables["MLPKG_HOME"] = str(desk.folder / f"files{factor}")
    yield "files", who, desk.time("mlpkg", "install", f"files{factor}")

    desk.variables["MLPKG_HOME"] = str(desk.folder / f"objects{factor}")
    desk.run("mlpkg", "install", "-p", "others", *(f"filler{n}" for n in range(factor * OBJECTS)))
    yield "objects: install", who, desk.time("mlpkg", "install", "files1")
    yield "objects: no-op", who, desk.time_often(["mlpkg", "install"])
    yield "objects: run", who, desk.time_often(["mlpkg", "run", "--", "true"])
