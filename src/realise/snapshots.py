"""In a frozen job, imports an editable project's snapshot even from the project's own folder."""

import os
import sys


class SnapshotFinder:
    def find_spec(self, name, path=None, target=None):
        # type: (str, object, object) -> object
        if name not in os.environ.get("MLPKG_JOB_MODULES", "").split(":"):
            return None
        from importlib.machinery import PathFinder

        return PathFinder.find_spec(name, [os.path.dirname(__file__)])


if os.environ.get("MLPKG_JOB_MODULES") and sys.version_info >= (3, 4):
    sys.meta_path.insert(0, SnapshotFinder())  # type: ignore[arg-type]
