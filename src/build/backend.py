"""Ask a project's PEP 517 backend one question, under any Python from 2.7 on.

Usage: backend.py requires|metadata|wheel OUT. The file backend.json beside this one names the backend.
"""

import glob
import importlib
import json
import os
import shutil
import sys
import tempfile
import zipfile

import git_version
import wheels

# The project may have modules of these names.
del sys.modules["git_version"], sys.modules["wheels"]

question, out = sys.argv[1:]
answer = os.path.join(out, "answer")
work = os.path.realpath(sys.path.pop(0))
with open(os.path.join(work, "backend.json")) as file:
    settings = json.load(file)
if "MLPKG_GIT_DESCRIBE" in os.environ:
    git_version.describe(os.environ["MLPKG_GIT_DESCRIBE"], os.path.join(work, "source"))
sys.path[:0] = [os.path.abspath(str(folder)) for folder in settings["backend-path"]]
module, _, attributes = str(settings["build-backend"]).partition(":")
backend = importlib.import_module(module.strip())
for attribute in filter(None, attributes.strip().split(".")):
    backend = getattr(backend, attribute)


def ask():
    # type: () -> None
    if question == "wheel" and "editable" in settings:
        wheels.build_editable(backend, out, os.path.join(work, "source"), settings["editable"])
    elif question == "wheel" and "MLPKG_SNAPSHOT" in os.environ:
        wheels.build_snapshot(backend, out)
    elif question == "wheel":
        backend.build_wheel(out)
    elif question == "requires":
        requirements = list(getattr(backend, "get_requires_for_build_wheel", list)())
        if "editable" in settings:
            # Its snapshot is built as a plain wheel, from the same lock.
            requirements += getattr(backend, "get_requires_for_build_editable", list)()
        with open(answer, "w") as file:
            file.writelines(str(requirement) + "\n" for requirement in requirements)
    elif hasattr(backend, "prepare_metadata_for_build_wheel"):
        folder = tempfile.mkdtemp()
        backend.prepare_metadata_for_build_wheel(folder)
        shutil.copy(glob.glob(os.path.join(folder, "*.dist-info", "METADATA"))[0], answer)
    else:
        folder = tempfile.mkdtemp()
        wheel = zipfile.ZipFile(os.path.join(folder, backend.build_wheel(folder)))
        name = min(
            (name for name in wheel.namelist() if name.endswith(".dist-info/METADATA")), key=len
        )
        shutil.copy(wheel.extract(name, folder), answer)


try:
    ask()
except SystemExit as error:
    # setuptools takes every folder at the top for a package, and a working folder gains `logs`.
    is_worked_in = "editable" in settings or "MLPKG_SNAPSHOT" in os.environ
    if not (is_worked_in and "Multiple top-level packages" in str(error)):
        raise
    wheels.remove_folders_without_code()
    ask()
