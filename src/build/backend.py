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

question, out = sys.argv[1:]
answer = os.path.join(out, "answer")
with open(os.path.join(sys.path.pop(0), "backend.json")) as file:
    settings = json.load(file)
sys.path[:0] = [os.path.abspath(str(folder)) for folder in settings["backend-path"]]
module, _, attributes = str(settings["build-backend"]).partition(":")
backend = importlib.import_module(module.strip())
for attribute in filter(None, attributes.strip().split(".")):
    backend = getattr(backend, attribute)

if question == "wheel":
    backend.build_wheel(out)
elif question == "requires":
    requirements = getattr(backend, "get_requires_for_build_wheel", list)()  # type: list[str]
    with open(answer, "w") as file:
        file.writelines(str(requirement) + "\n" for requirement in requirements)
elif hasattr(backend, "prepare_metadata_for_build_wheel"):
    folder = tempfile.mkdtemp()
    backend.prepare_metadata_for_build_wheel(folder)
    shutil.copy(glob.glob(os.path.join(folder, "*.dist-info", "METADATA"))[0], answer)
else:
    folder = tempfile.mkdtemp()
    wheel = zipfile.ZipFile(os.path.join(folder, backend.build_wheel(folder)))
    name = min((name for name in wheel.namelist() if name.endswith(".dist-info/METADATA")), key=len)
    shutil.copy(wheel.extract(name, folder), answer)
