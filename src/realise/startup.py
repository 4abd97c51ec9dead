"""Runs when this environment's Python starts, because the environment is read-only."""

import os
import site
import sys

ADVICE = (
    "error: this Python belongs to an mlpkg profile, which pip cannot change\n"
    "hint: run `mlpkg install pypi:NAME` or `mlpkg remove pypi:NAME`, or use a virtual environment\n"
)
ELSEWHERE = ("-t", "--target", "--prefix", "--root", "--python", "--dry-run", "-h", "--help")


class PipGuard:
    """Stops every pip from installing here. One from before PEP 668 would install into ~/.local."""

    def find_spec(self, name, path=None, target=None):
        # type: (str, object, object) -> None
        if name != "pip._internal":
            return
        sys.meta_path = [finder for finder in sys.meta_path if id(finder) != id(self)]
        options = [word.split("=")[0] for word in getattr(sys, "argv", [])[1:]]
        command = next((word for word in options if not word.startswith("-")), None)
        if command in ("install", "uninstall") and not set(options) & set(ELSEWHERE):
            sys.stderr.write(ADVICE)
            sys.exit(1)

    find_module = find_spec


# Root ignores modes, and would write bytecode into the store.
if os.geteuid() == 0:
    sys.dont_write_bytecode = True

# For a Python that was started by its path, without the profile's PYTHONNOUSERSITE.
if site.ENABLE_USER_SITE and site.USER_SITE in sys.path:
    del sys.path[sys.path.index(site.USER_SITE) : sys.path.index(os.path.dirname(__file__))]
site.ENABLE_USER_SITE = False

if getattr(sys, "base_prefix", sys.prefix) == sys.prefix and not hasattr(sys, "real_prefix"):
    sys.meta_path.insert(0, PipGuard())
