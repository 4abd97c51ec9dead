"""Runs when an export's Python starts, under any version from 2.7 on."""

import os
import sys

MYPY = False
if MYPY:
    from typing import Any


def set_variables(root, stand_in, variables):
    # type: (str, str, list[tuple[str, str, Any]]) -> None
    os.environ["MLPKG_EXPORT"] = root
    os.environ.setdefault("PATH", "/usr/bin:/bin")
    for name, kind, raw in variables:
        value = getattr(os, "fsdecode", str)(raw).replace(stand_in, root)
        value = value.replace("/dev/null/mlpkg-home", os.environ.get("HOME", ""))
        if kind == "default":
            os.environ.setdefault(name, value)
        elif kind == "text":
            os.environ[name] = value
        elif value:
            os.environ[name] = ":".join(filter(None, [value, os.environ.get(name)]))
            if name == "PYTHONPATH":
                sys.path[:0] = value.split(":")


def trust_bytecode_3(library, modified):
    # type: (str, int) -> None
    loader = sys.modules["_frozen_importlib_external"].SourceFileLoader
    real_stats = loader.path_stats

    def path_stats(self, path):
        # type: (object, str) -> Any
        stats = real_stats(self, path)
        return dict(stats, mtime=modified) if path.startswith(library) else stats

    loader.path_stats = path_stats


def trust_bytecode_2(library, modified):
    # type: (str, int) -> None
    """Python 2 takes the source's mtime from the open file that it is given, so it gets a pipe."""
    imp = __import__("imp")
    header = imp.get_magic() + bytes(bytearray((modified >> n) & 255 for n in (0, 8, 16, 24)))

    def stand_in_for(source):
        # type: (str) -> Any
        try:
            with open(source + "c", "rb") as compiled:
                if sys.flags.optimize or compiled.read(len(header)) != header:
                    return open(source)  # noqa: SIM115
            reader, writer = os.pipe()
            os.close(writer)
            pipe = os.fdopen(reader)
            os.utime("/proc/self/fd/" + str(reader), (modified, modified))
            if os.fstat(reader).st_mtime == modified:
                return pipe
        except EnvironmentError:  # noqa: UP024 - two classes in Python 2
            pass
        return open(source)  # noqa: SIM115

    def load(name, source):
        # type: (str, str) -> Any
        with stand_in_for(source) as file:
            return imp.load_source(name, source, file)

    # pkg_resources knows these two classes, and would find no distributions through others.
    standard = os.path.join(os.path.dirname(os.__file__), "pkgutil.py")
    pkgutil = sys.modules.get("pkgutil") or load("pkgutil", standard)  # type: Any

    class Loader(pkgutil.ImpLoader):  # type: ignore[misc]
        def load_module(self, name):
            # type: (str) -> Any
            source = os.path.join(self.filename, "__init__.py")
            if self.etc[2] == imp.PY_SOURCE:
                self.file.close()
                return load(name, self.filename)
            if self.etc[2] == imp.PKG_DIRECTORY and os.path.isfile(source):
                sys.modules.setdefault(name, imp.new_module(name)).__path__ = [self.filename]
                return load(name, source)
            return pkgutil.ImpLoader.load_module(self, name)

    class Importer(pkgutil.ImpImporter):  # type: ignore[misc]
        def __init__(self, path):
            # type: (str) -> None
            if not (path.startswith(library) and os.path.isdir(path)):
                raise ImportError(path)
            self.path = path

        def find_module(self, name, path=None):
            # type: (str, object) -> Any
            try:
                return Loader(name, *imp.find_module(name.rpartition(".")[2], [self.path]))
            except ImportError:
                return None

    sys.path_hooks.append(Importer)
    sys.path_importer_cache.clear()


def open_anchor(root):
    # type: (str) -> None
    """Files that cannot work out the export's folder name it as /proc/self/fd/987."""
    anchor = "/proc/self/fd/987"
    if os.path.isdir(anchor) or not os.path.lexists(anchor):
        try:
            folder = os.open(root, os.O_RDONLY)
            try:
                os.dup2(folder, 987)
            finally:
                os.close(folder)
        except OSError:
            pass  # Under a low `ulimit -n`, Python runs without.


def may_have_driver(pattern):
    # type: (str) -> bool
    """`pattern` has at most one `*`. Importing `glob` would slow every start."""
    start, star, end = pattern.partition("*")
    if not star:
        return os.path.exists(pattern + "/libcuda.so.1")
    folder, lead = os.path.split(start)
    tail, slash, rest = end.partition("/")
    names = os.listdir(folder) if os.access(folder, os.R_OK) else []
    fitting = [name for name in names if name.startswith(lead) and name.endswith(tail)]
    libraries = [folder + "/" + name + slash + rest + "/libcuda.so.1" for name in fitting]
    return any(map(os.path.exists, libraries))


def adapt_to_host(root, driver_folders):
    # type: (str, list[str]) -> None
    """Most hosts need nothing, and then the script that decides is not run."""
    variables = os.environ
    has_caches = variables.get("XDG_CACHE_HOME") or os.access(variables.get("HOME", ""), os.W_OK)
    has_driver = variables.get("MLPKG_DRIVER_PATH") or any(map(may_have_driver, driver_folders))
    if has_caches and not has_driver:
        return
    import subprocess

    script = subprocess.Popen(["/bin/sh", root + "/.mlpkg/host.sh"], stdout=subprocess.PIPE)
    lines = getattr(os, "fsdecode", str)(script.communicate()[0]).splitlines()
    answer = dict(line.split("=", 1) for line in lines)
    variables.update(answer)
    # The loader reads its variable only at the start. A program that embeds Python is left running.
    is_own_program = os.path.realpath("/proc/self/exe").startswith(root + "/bin/")
    if "LD_LIBRARY_PATH" in answer and is_own_program:
        with open("/proc/self/cmdline", "rb") as file:
            os.execv(sys.executable, file.read().split(b"\0")[:-1])


def main(top, stand_in, variables, modified, driver_folders):
    # type: (str, str, list[tuple[str, str, Any]], int, list[str]) -> None
    here = os.path.dirname(__file__)
    root = os.path.realpath(os.path.join(here, top))
    if variables:
        open_anchor(root)
    if variables and os.environ.get("MLPKG_EXPORT") != root:
        set_variables(root, stand_in, variables)
        adapt_to_host(root, driver_folders)
    # Before 3.7, bytecode is good only for one mtime of its source, which many unpackers lose.
    if sys.version_info < (3, 7) and os.stat(__file__.rstrip("co")).st_mtime != modified:
        if sys.version_info < (3,):
            trust_bytecode_2(os.path.dirname(here), modified)
        elif sys.version_info >= (3, 5):
            trust_bytecode_3(os.path.dirname(here), modified)
