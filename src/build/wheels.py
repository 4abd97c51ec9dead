"""Makes the wheel of an editable project and that of its snapshot, under any Python from 2.7 on."""

import glob
import os
import re
import shutil
import zipfile

MYPY = False
if MYPY:
    from typing import Any

# Where setuptools and its like work, apart from the project's own folders.
WORK_FOLDERS = ("build", "dist", "__pycache__")


def files_in(top):
    # type: (str) -> set[str]
    found = set()  # type: set[str]
    for folder, inner, names in os.walk(top):
        inner[:] = [name for name in inner if not name.startswith(".")]
        inner[:] = [name for name in inner if not name.endswith(".egg-info")]
        if folder == top:
            inner[:] = [name for name in inner if name not in WORK_FOLDERS]
        found.update(os.path.relpath(os.path.join(folder, name), top) for name in names)
    return {path for path in found if os.path.isfile(os.path.join(top, path))}


def remove_folders_without_code():
    # type: () -> None
    for folder in filter(os.path.isdir, os.listdir(".")):
        has_code = any(path.endswith((".py", ".pyi")) for path in files_in(folder))
        if not has_code and not os.path.islink(folder):
            shutil.rmtree(folder)


def read(path):
    # type: (str) -> bytes
    with open(path, "rb") as file:
        return file.read()


def as_bytes(text):
    # type: (Any) -> bytes
    return text if isinstance(text, bytes) else text.encode("utf-8")


def in_literal(text):
    # type: (Any) -> bytes
    """What stands for `text` between either kind of Python's quotes."""
    return as_bytes(text.encode("unicode_escape")).replace(b"'", b"\\x27").replace(b'"', b"\\x22")


class Wheel:
    """A wheel in memory, each of whose members has its contents and its mode."""

    def __init__(self, path):
        # type: (str) -> None
        self.path = path
        self.project = re.sub(r"\W", "_", os.path.basename(path).split("-")[0])
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            self.files = {member.filename: archive.read(member) for member in members}
            self.modes = {member.filename: member.external_attr for member in members}

    def save(self):
        # type: () -> None
        with zipfile.ZipFile(self.path, "w") as archive:
            for name in sorted(self.files):
                member = zipfile.ZipInfo(name)
                member.external_attr = self.modes.get(name, 0o100644 << 16)
                archive.writestr(member, self.files[name])


def develop_folder():
    # type: () -> str
    """The folder that `setup.py develop` puts on the path, which is where it writes its metadata."""
    written = sorted(glob.glob("*.egg-info") + glob.glob("*/*.egg-info"), key=len)
    usual = "src" if os.path.isdir("src") else "."
    return os.path.abspath(os.path.dirname(written[0]) if written else usual)


def build_editable(backend, out, copy, real):
    # type: (Any, str, str, str) -> None
    """The backend works in `copy`, and the wheel leads to the `real` folder."""
    before = files_in(copy)
    is_pep_660 = hasattr(backend, "build_editable")
    build = backend.build_editable if is_pep_660 else backend.build_wheel
    wheel = Wheel(os.path.join(out, build(out)))
    modules = [path for path in files_in(copy) - before if path.endswith((".py", ".so"))]
    made = {path: read(os.path.join(copy, path)) for path in modules}
    folder = develop_folder()
    if not is_pep_660:
        for name in list(wheel.files):
            if not re.match(r"[^/]+\.(dist-info|data)/", name):
                contents = wheel.files.pop(name)
                if name.endswith(".so"):
                    made[os.path.relpath(os.path.join(folder, name), copy)] = contents
    # The finder of setuptools knows only declared packages, and research code often declares none.
    if not is_pep_660 or any(name.endswith("_finder.py") for name in wheel.files):
        wheel.files["_mlpkg_develop_" + wheel.project + ".pth"] = as_bytes(folder) + b"\n"

    for name, contents in wheel.files.items():
        if name.endswith((".py", ".pth")):
            path = in_literal(real) if name.endswith(".py") else as_bytes(real)
            wheel.files[name] = contents.replace(as_bytes(copy), path)
    if made:
        carry(wheel, made, real)
    wheel.save()


def carry(wheel, made, real):
    # type: (Wheel, dict[str, bytes], str) -> None
    """Takes along the modules that the build has made, which pip would leave among the sources."""
    package = "_mlpkg_built_" + wheel.project
    for path, contents in made.items():
        wheel.files[package + "/files/" + path] = contents
    finder = read(os.path.join(os.path.dirname(__file__), "built_modules.py"))
    call = "\n\ninstall(" + ", ".join(map(repr, [real, sorted(made)])) + ")\n"
    wheel.files[package + "/__init__.py"] = finder + as_bytes(call)
    wheel.files[package + ".pth"] = as_bytes("import " + package + "\n")


def build_snapshot(backend, out):
    # type: (Any, str) -> None
    """Adds to the wheel what could be imported from the editable project, but is not declared."""
    before = files_in(".")
    wheel = Wheel(os.path.join(out, backend.build_wheel(out)))
    if not os.path.exists("setup.py") or not glob.glob("*.egg-info"):
        return
    declared = {name.split("/")[0] for name in wheel.files}
    with_code = {path.split("/")[0] for path in before if path.endswith(".py")} - {"setup.py"}
    # It comes after site-packages on the path, as the project's folder did.
    beside = "_mlpkg_snapshot_" + wheel.project
    for path in sorted(before):
        top = path.split("/")[0]
        if top in with_code and top not in declared:
            wheel.files[beside + "/" + path] = read(path)
            wheel.files[beside + ".pth"] = as_bytes(beside + "\n")
        elif top in with_code and path not in wheel.files:
            wheel.files[path] = read(path)
    wheel.save()
