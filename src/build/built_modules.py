"""Finds the modules that the build of an editable project has made, as if they were in its folder."""

import os
import sys

MYPY = False
if MYPY:
    from typing import Any


class BuiltModules:
    def __init__(self, files):
        # type: (dict[str, str]) -> None
        self.files = files

    def locate(self, name, path):
        # type: (str, Any) -> Any
        places = [os.path.join(folder, name.rpartition(".")[2]) for folder in path or sys.path]
        return next((self.files[place] for place in places if place in self.files), None)

    def find_spec(self, name, path=None, target=None):
        # type: (str, Any, object) -> Any
        file = self.locate(name, path)
        if file is None:
            return None
        from importlib.util import spec_from_file_location

        return spec_from_file_location(name, file)

    def find_module(self, name, path=None):
        # type: (str, Any) -> Any
        """Python 2 asks this, and then `load_module`."""
        self.found = self.locate(name, path)
        return self if self.found else None

    def load_module(self, name):
        # type: (str) -> Any
        imp = __import__("imp")
        load = imp.load_source if self.found.endswith(".py") else imp.load_dynamic
        return load(name, self.found)


def install(project, paths):
    # type: (str, list[str]) -> None
    here = os.path.join(os.path.dirname(__file__), "files")
    files = {}
    for path in paths:
        folder, name = os.path.split(path)
        files[os.path.join(project, folder, name.split(".")[0])] = os.path.join(here, path)
    sys.meta_path.append(BuiltModules(files))
