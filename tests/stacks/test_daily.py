"""Daily work in a project, with a real Python and real build backends in the sandbox."""

# mirror: profile bootstrap/seed.lock tests/stacks/sdists/python311-sdists.lock
# mirror: profile tests/stacks/sdists/python27-sdists.lock
# mirror: conda python=3.11 pip libgcc libstdcxx libzlib
# mirror: pypi -- --python-version 3.11 --only-binary=:all: setuptools wheel setuptools-scm six
# mirror: pypi -- --python-version 3.11 --only-binary=:all: hatchling hatch-vcs editables versioneer
# heavy mirror: conda python=3.11 jupyterlab websocket-client

import json
import os
import subprocess
import textwrap
from pathlib import Path

import pytest
from harness import run

PYTHON = "[packages]\npython = '3.11'\n"
COMMIT = "git add -A; git -c user.name=a -c user.email=a@example.org commit -qm next --allow-empty"
BACKENDS = {"setuptools": "setuptools.build_meta", "hatchling": "hatchling.build"}
EXTENSION = """
    #include <Python.h>
    static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast", "%s", -1, NULL};
    PyMODINIT_FUNC PyInit_fast(void) { return PyModule_Create(&module); }
"""


def write(path: str, text: str) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(textwrap.dedent(text))


def sh(script: str) -> str:
    return run("bash", "-ec", script).stdout.strip()


def python(code: str) -> str:
    return run("mlpkg", "run", "python", "-c", code).stdout.strip()


def exported(code: str) -> str:
    sh("mlpkg export --zip ../a.zip; rm -rf ../out; unzip -q ../a.zip -d ../out")
    return run(Path("../out/bin/python").resolve(), "-c", code, cwd=Path("/")).stdout.strip()


@pytest.fixture(autouse=True)
def in_project(in_own_folder: None) -> None:
    # The quote and the space must stay text in whatever a backend writes.
    Path("it's mine").mkdir()
    os.chdir("it's mine")


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("package", ["mine", "src/mine"])
def test_a_pyproject_is_installed_editable(backend: str, package: str) -> None:
    write(f"{package}/__init__.py", "def main(): print(1)")
    write(
        "pyproject.toml",
        f"""
        build-system = {{ requires = ["{backend}"], build-backend = "{BACKENDS[backend]}" }}
        [project]
        name = "mine"
        version = "1"
        requires-python = "==3.11.*"
        dependencies = ["six"]
        scripts.answer = "mine:main"
        [tool.mlpkg]
        """,
    )
    sh("mlpkg install")
    write(f"{package}/__init__.py", "def main(): print(22)")
    assert sh("mlpkg install --locked; mkdir logs; cd logs; mlpkg run answer") == "22"
    assert exported("import mine, six; mine.main(); assert '/out/' in mine.__file__") == "22"


@pytest.mark.parametrize("version", ["2.7.15", "3.11"])
def test_a_setup_py_that_declares_no_package(version: str) -> None:
    write("lib/setup.py", "from setuptools import *; setup(name='lib', packages=find_packages())")
    write("lib/models/__init__.py" if version < "3" else "lib/models/loose.py", "")
    write("lib/train.py", "V = 1")
    write("mlpkg.toml", f"[packages]\npython = '{version}'\n")
    sh("mlpkg install -e lib")
    write("lib/models/later.py", "V = 2")
    code = "import train, models.later; print(train.V + models.later.V)"
    assert python(code) == exported(code) == "3"


def test_an_editable_extension_is_built_again_under_the_same_lock() -> None:
    write("lib/pack/__init__.py", "")
    write("lib/fast.c", EXTENSION % "one")
    write(
        "lib/setup.py",
        """
        from setuptools import *
        setup(name="pack", packages=["pack"], ext_modules=[Extension("pack.fast", ["fast.c"])])
        """,
    )
    write("mlpkg.toml", PYTHON)
    sh("mlpkg install -e lib")
    assert python("import pack.fast; print(pack.fast.__doc__)") == "one"
    write("lib/fast.c", EXTENSION % "two")
    sh("mlpkg install --locked")
    assert python("import pack.fast; print(pack.fast.__doc__)") == "two"


VERSION_TOOLS = {
    "setuptools-scm": """
        build-system.requires = ["setuptools", "setuptools-scm"]
        project = { name = "lib", dynamic = ["version"] }
        tool.setuptools_scm = {}
    """,
    "hatch-vcs": """
        build-system = { requires = ["hatchling", "hatch-vcs"], build-backend = "hatchling.build" }
        project = { name = "lib", dynamic = ["version"] }
        tool.hatch.version.source = "vcs"
    """,
    "versioneer": """
        build-system.requires = ["setuptools", "versioneer"]
        project = { name = "lib", dynamic = ["version"] }
        [tool.versioneer]
        VCS = "git"
        style = "pep440"
        versionfile_source = "lib/_version.py"
        tag_prefix = "v"
    """,
}


@pytest.mark.parametrize("tool", VERSION_TOOLS)
def test_a_version_from_tags_is_that_of_the_lock(tool: str, tmp_path: Path) -> None:
    repository = tmp_path / "repository"
    write("mlpkg.toml", PYTHON)
    write(f"{repository}/lib/__init__.py", "")
    write(f"{repository}/lib/table.csv", "")
    write(f"{repository}/pyproject.toml", VERSION_TOOLS[tool])
    sh(f"git init -q {repository}")
    if tool == "versioneer":
        setup = "setup(version=versioneer.get_version(), cmdclass=versioneer.get_cmdclass())"
        write(f"{repository}/setup.py", f"import versioneer\nfrom setuptools import *\n{setup}")
        tools = "--with pypi:versioneer --with pypi:setuptools"
        sh(f"mlpkg install; mlpkg run {tools} env -C {repository} versioneer install --no-vendor")
    sh(f"cd {repository}; {COMMIT}; git tag v1.4; {COMMIT}")
    commit = sh(f"git -C {repository} rev-parse HEAD")
    later = f"1.4+1.g{commit[:7]}" if tool == "versioneer" else f"1.5.dev1+g{commit[:9]}"
    version = "import importlib.metadata as m; print(m.version('lib'))"

    sh(f"mlpkg install 'pypi:lib @ git+file://{repository}@v1.4'")
    assert python(version) == "1.4"
    sh(f"mlpkg install 'pypi:lib @ git+file://{repository}@{commit}'")
    assert python(version) == later
    sh(f"mlpkg install pypi:{repository}")
    assert python(version) == later
    has_data = python("import lib, os; print(os.path.exists(lib.__path__[0] + '/table.csv'))")
    assert has_data == str(tool != "versioneer")

    sh(f"git -C {repository} tag v2")
    other_store = f"export MLPKG_HOME={tmp_path}/store; mlpkg install --locked"
    assert sh(f'{other_store}; mlpkg run python -c "{version}"') == later


@pytest.mark.parametrize("version", ["2.7.15", "3.11"])
def test_the_recorded_interpreter_follows_installs_and_a_job_does_not(version: str) -> None:
    manifest = f"[packages]\npython = '{version}'\n[env]\nDATA = '{{project}}/%s'\n"
    write("mlpkg.toml", manifest % "old")
    sh("mlpkg install")
    recorded = python("import sys; print(sys.executable)")
    report = "import os, pkgutil; has_six = bool(pkgutil.find_loader('six')); "
    report += "print(os.environ['DATA'][-3:] + str(has_six))"
    job = "import subprocess, sys; print('in'); sys.stdout.flush(); sys.stdin.readline(); "
    job += f"subprocess.call([sys.executable, '-c', {report!r}])"
    with subprocess.Popen(
        [recorded, "-c", job], env={}, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as running:
        assert running.stdout
        assert running.stdout.readline() == "in\n"
        leases = Path(os.environ["MLPKG_HOME"], "leases")
        assert len(list(leases.glob(f"*.{running.pid}.*"))) == 1
        write("mlpkg.toml", manifest % "new")
        sh("mlpkg install pypi:six")
        assert running.communicate("\n")[0] == "oldFalse\n"
    for path in (recorded, ".venv/bin/python"):
        assert run("env", "-i", path, "-c", report).stdout == "newTrue\n"
    sh("mlpkg run true")
    assert not list(leases.glob(f"*.{running.pid}.*"))


JUPYTER_CLIENT = """
    import json, sys, urllib.request, websocket

    address = sys.argv[1]

    def post(path):
        request = urllib.request.Request(f"http://{address}{path}?token=t", b"{}")
        return json.load(urllib.request.urlopen(request))

    def imports_model(kernel):
        socket = websocket.create_connection(f"ws://{address}/api/kernels/{kernel}/channels?token=t")
        header = {"msg_id": "1", "msg_type": "execute_request", "session": "s", "version": "5.3"}
        content = {"code": "import model", "silent": False}
        request = {"header": header, "parent_header": {}, "metadata": {}, "content": content}
        socket.send(json.dumps(request | {"channel": "shell"}))
        while (reply := json.loads(socket.recv()))["msg_type"] != "execute_reply":
            pass
        return reply["content"]["status"] == "ok"

    kernel = post("/api/kernels")["id"]
    print(json.dumps(imports_model(kernel)), flush=True)
    input()
    post(f"/api/kernels/{kernel}/restart")
    print(json.dumps(imports_model(kernel)))
"""


@pytest.mark.heavy
def test_a_restarted_kernel_has_what_was_installed_meanwhile() -> None:
    write("mlpkg.toml", PYTHON + "jupyterlab = '*'\nwebsocket-client = '*'\n")
    write("client.py", JUPYTER_CLIENT)
    write("lib/model.py", "")
    write("lib/setup.py", "import setuptools; setuptools.setup(name='model', py_modules=['model'])")
    sh("mlpkg install")
    lab = ["mlpkg", "run", "jupyter-lab", "--no-browser", "--ip=127.0.0.1", "--port=0"]
    lab += ["--IdentityProvider.token=t", "--LabApp.extension_manager=readonly"]
    with subprocess.Popen(lab, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr
            line = next(line for line in server.stderr if "http://127.0.0.1:" in line)
            client = ["mlpkg", "run", "client.py", line.split("/")[2]]
            with subprocess.Popen(
                client, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            ) as user:
                assert user.stdout
                assert json.loads(user.stdout.readline()) is False
                sh("mlpkg install pypi:./lib")
                assert json.loads(user.communicate("\n")[0]) is True
        finally:
            server.terminate()
