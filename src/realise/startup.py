"""Runs when this environment's Python starts, because the environment is read-only."""

import os
import sys

MYPY = False
if MYPY:
    from typing import Any

ADVICE = (
    "error: this Python belongs to an mlpkg profile, which pip cannot change\n"
    "hint: run `mlpkg install pypi:NAME` or `mlpkg remove pypi:NAME`, or use a virtual environment\n"
)
NO_PIP = (
    "error: the Python of this mlpkg profile has no pip\n"
    "hint: run `mlpkg install pypi:NAME`, or `mlpkg install pypi:URL` for a file\n"
)
READ_ONLY = (
    "hint: the packages of an mlpkg profile are read-only. For one that writes into its own folder,\n"
    "  run `mkdir -p vendor && cp -rL --no-preserve=mode {folder} vendor`,\n"
    '  and put `PYTHONPATH = "{{project}}/vendor"` under [env]\n'
)
ELSEWHERE = {"-t", "--target", "--prefix", "--root", "--python", "--dry-run", "-h", "--help"}
CHANGING = ("install", "uninstall")
# The commands that may have one of those words among their arguments.
READING = ("download", "help", "index", "search", "show", "wheel")


def is_pip_changing_this_python(argv):
    # type: (list[str]) -> bool
    folder, program = os.path.split(argv[0])
    # While `-m pip` imports the package, the program is `-m`, or `-c` in Python 2.
    if not program.startswith(("pip", "-")) and os.path.basename(folder) != "pip":
        return False  # Such as a `setup.py install` that imports pip.
    options = {word.split("=")[0] if word.startswith("--") else word[:2] for word in argv[1:]}
    command = next((word for word in argv[1:] if word in CHANGING + READING), None)
    return command in CHANGING and not options & ELSEWHERE


class PipGuard:
    """Stops every pip from installing here. One from before PEP 668 would install into ~/.local."""

    def find_spec(self, name, path=None, target=None):
        # type: (str, object, object) -> None
        if name != "pip._internal":
            return
        sys.meta_path = [finder for finder in sys.meta_path if id(finder) != id(self)]
        if is_pip_changing_this_python(getattr(sys, "argv", None) or [""]):
            sys.stderr.write(ADVICE)
            sys.exit(1)

    find_module = find_spec


class PipAdvice:
    """Comes last, so it is asked for pip only where there is none."""

    def find_spec(self, name, path=None, target=None):
        # type: (str, object, object) -> None
        if name == "pip" and getattr(sys, "argv", [""])[0] == "-m":
            sys.stderr.write(NO_PIP)


def advise_on_writing(kind, error, traceback, show=sys.excepthook):
    # type: (type[BaseException], BaseException, Any, Any) -> None
    show(kind, error, traceback)
    site_packages = os.path.dirname(__file__) + "/"
    path = getattr(error, "filename", None)
    is_refusal = getattr(error, "errno", None) in (1, 13, 30)  # EPERM, EACCES and EROFS.
    if is_refusal and isinstance(path, str) and path.startswith(site_packages):
        package = path[len(site_packages) :].split("/")[0]
        sys.stderr.write(READ_ONLY.format(folder=site_packages + package))


sys.excepthook = advise_on_writing

# Root ignores modes, and would write bytecode into the store.
if os.geteuid() == 0:
    sys.dont_write_bytecode = True

if getattr(sys, "base_prefix", sys.prefix) == sys.prefix and not hasattr(sys, "real_prefix"):
    sys.meta_path.insert(0, PipGuard())
if sys.version_info >= (3,):
    sys.meta_path.append(PipAdvice())
