"""Real exports, run as YARN leaves them: read-only, with new mtimes, behind a symlink, and no store."""

# mirror: profile python37
# heavy mirror: profile mindspore-gpu
# heavy mirror: profile tensorflowonspark-py27

import functools
import os
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import Profile, Word, run
from isolation import hiding

Install = Callable[[str], Profile]

EXTENSION = """
#include <Python.h>
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "tiny", "built", -1, NULL};
PyMODINIT_FUNC PyInit_tiny(void) { return PyModule_Create(&module); }
"""
SETUP = "from setuptools import *; setup(ext_modules=[Extension('tiny', ['tiny.c'])])"
RANKS = """
#include <mpi.h>
#include <stdio.h>
int main(void) {
    int one = 1, sum;
    MPI_Init(NULL, NULL);
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("%d\\n", sum);
    return MPI_Finalize();
}
"""
TENSOR_ADD = """
import numpy as np
from mindspore import Tensor, context, ops
context.set_context(device_target="CPU")
ones = Tensor(np.ones([2], np.float32))
print(ops.tensor_add(ones, ones))
"""
BEYOND_ZIP32 = """
name = "big"
version = "1"
[build]
script = '''
mkdir "$PREFIX/files" && cd "$PREFIX/files"
seq 66001 | xargs touch
truncate -s 4100M ../big
echo x > ../last
'''
"""
# What conda-pack 0.9.2 made of the packages of mindspore-gpu, in a separate run.
CONDA_PACK_BYTES = 1_174_000_000


@dataclass(frozen=True)
class Export:
    archive: Path
    top: Path
    store: Path

    def command(self, name: str, *arguments: Word, **variables: Word) -> list[Word]:
        settings = [f"{name}={value}" for name, value in variables.items()]
        return hiding(self.store, "env", "-i", *settings, self.top / "bin" / name, *arguments)

    def output(self, name: str, *arguments: Word, **variables: Word) -> str:
        return run(*self.command(name, *arguments, **variables)).stdout.strip()

    def python(self, script: str, **variables: Word) -> str:
        return self.output("python", "-c", script, **variables)


@pytest.fixture(scope="session")
def export(
    install: Install, store: Path, tmp_path_factory: pytest.TempPathFactory
) -> Callable[..., Export]:
    @functools.cache
    def once(name: str, *options: str) -> Export:
        folder = tmp_path_factory.mktemp("export")
        run("mlpkg", "export", "-p", install(name).name, "--zip", folder / "a.zip", *options)
        run("unzip", "-qDD", "a.zip", "-d", "real", cwd=folder)
        run("chmod", "-R", "a-w", "real", cwd=folder)
        (folder / "Python").symlink_to("real")
        return Export(folder / "a.zip", folder / "Python", store)

    return once


@pytest.fixture
def small(export: Callable[..., Export]) -> Export:
    return export("python37")


def test_it_holds_no_symlink_and_no_prefix(small: Export) -> None:
    with zipfile.ZipFile(small.archive) as archive:
        assert {it.external_attr >> 16 for it in archive.infolist()} <= {
            0o100644,
            0o100755,
            0o40755,
        }
    run("grep", "-rlF", "-e", small.store, "-e", "_placehold_", f"{small.top}/", status=1)


def test_certificates_curses_and_openssl_work(small: Export) -> None:
    count = small.python("import ssl; print(len(ssl.create_default_context().get_ca_certs()))")
    assert int(count) > 100
    colours = "import curses; curses.setupterm('ms-terminal'); print(curses.tigetnum('colors'))"
    assert small.python(colours) == "256"
    request = ["req", "-new", "-newkey", "rsa:2048", "-nodes", "-keyout", "key", "-subj", "/CN=a"]
    assert "CERTIFICATE REQUEST" in small.output("openssl", *request)


def test_console_scripts_and_children_get_this_python(small: Export) -> None:
    assert "/real/lib/python3.7/site-packages/pip" in small.output("pip", "--version")
    assert small.output("f2py", "-v") == small.python("import numpy; print(numpy.__version__)")
    assert "wheel" in small.output("wheel", "version")
    assert "Built-in functions" in small.output("pydoc", "builtins")
    assert "print" in small.output("2to3", "--list-fixes")
    assert small.output("python3-config", "--prefix") == str(small.top.resolve())
    Path("mine.py").write_text("import sys\ndef version(_): return sys.version[:5]")
    script = """
import mine, multiprocessing, subprocess
print(multiprocessing.get_context("spawn").Pool(1).map(mine.version, [0]), flush=True)
subprocess.run("cd /; python3 -c 'import mine; print(mine.version(0))'", shell=True)
"""
    assert small.python(script, PYTHONPATH=Path.cwd()) == "['3.7.5']\n3.7.5"


def test_blas_links_and_loads_under_each_name(small: Export) -> None:
    Path("dot.c").write_text(
        "double cblas_ddot(int, double *, int, double *, int);"
        "int main(void) { double x = 3; return cblas_ddot(1, &x, 1, &x, 1); }"
    )
    libraries = small.top / "lib"
    for name in ("blas", "cblas", "lapack", ":libopenblas.so.0", ":libblas.so.3"):
        run("cc", "dot.c", f"-L{libraries}", f"-l{name}", f"-Wl,-rpath,{libraries}")
        run("./a.out", status=9)
    names = ["libblas.so", "liblapack.so.3", "libopenblas.so.0"]
    script = f"from ctypes import *; print(len({{cast(CDLL(it).ddot_, c_void_p).value for it in {names}}}))"
    assert small.python(script) == "1"


def test_a_slim_export_is_smaller_and_works(small: Export, export: Callable[..., Export]) -> None:
    slim = export("python37", "--slim")
    assert slim.archive.stat().st_size < 0.7 * small.archive.stat().st_size
    assert slim.python("import numpy, sysconfig; print(numpy.linalg.solve([[2]], [6]))") == "[3.]"


@pytest.mark.heavy
def test_python_2_uses_its_bytecode(export: Callable[..., Export]) -> None:
    legacy = export("tensorflowonspark-py27")
    script = """
import inspect, pkg_resources, tensorflow as tf
assert 'def placeholder' in inspect.getsource(tf.placeholder)
print(pkg_resources.get_distribution('numpy').version)
"""
    result = run(*legacy.command("python", "-v", "-c", script))
    assert result.stdout == "1.16.6\n"
    lines = [line for line in result.stderr.splitlines() if "/site-packages/tensorflow" in line]
    assert sum("# precompiled from" in line for line in lines) > 1000
    assert not [line for line in lines if "has bad mtime" in line]


@pytest.mark.heavy
def test_mindspore_computes_with_the_driver_stub(
    export: Callable[..., Export], install: Install
) -> None:
    stub = install("mindspore-gpu").path / ".mlpkg/driver-stub/libcuda.so.1"
    run("cp", stub, ".")
    assert "[2. 2.]" in export("mindspore-gpu").python(TENSOR_ADD, LD_LIBRARY_PATH=os.getcwd())


@pytest.mark.heavy
def test_mindspore_is_no_larger_than_with_conda_pack(export: Callable[..., Export]) -> None:
    assert export("mindspore-gpu").archive.stat().st_size <= 1.1 * CONDA_PACK_BYTES


@pytest.mark.heavy
def test_java_reads_zip64_as_a_stream(tmp_path: Path) -> None:
    Path("pkgs").mkdir()
    Path("pkgs/big.toml").write_text(BEYOND_ZIP32)
    Path("mlpkg.toml").write_text(
        'name = "big"\n[packages]\nbig = { version = "1", source = true }'
    )
    own_store = {"MLPKG_HOME": tmp_path / "store"}
    run("mlpkg", "install", env=own_store)
    run("mlpkg", "export", "--zip", "a.zip", env=own_store)
    # From stdin, `jar` goes by the local headers alone, and checks each size and CRC.
    listed = run("sh", "-c", "java -m jdk.jartool/sun.tools.jar.Main tv < a.zip").stdout
    sizes = {line.split()[-1]: int(line.split()[0]) for line in listed.splitlines()}
    assert (sizes["big"], sizes["last"]) == (4100 << 20, 2)
    assert sum(name.startswith("files/") for name in sizes) == 66_001
    run("unzip", "-tq", "a.zip")


@pytest.mark.heavy
def test_the_tools_build_an_extension_and_an_mpi_program(export: Callable[..., Export]) -> None:
    full = export("mindspore-gpu", "--with-tools")
    Path("tiny.c").write_text(EXTENSION)
    full.output("python", "-c", SETUP, "build_ext", "--inplace")
    assert full.python("import tiny; print(tiny.__doc__)") == "built"

    Path("ranks.c").write_text(RANKS)
    full.output("mpicc", "ranks.c", "-o", "ranks")
    local = ["--oversubscribe", "--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo"]
    assert full.output("mpirun", *local, "-np", "2", "./ranks", HOME=os.getcwd()) == "2\n2"

    Path("CMakeLists.txt").write_text("project(p C)\nadd_library(p ranks.c)")
    full.output("cmake", ".")
    assert "Built target p" in full.output("make")
    Path("words.l").write_text("%%\n")
    assert "yylex" in full.output("flex", "-t", "words.l")
    full.output("git", "init", "repository")
    assert "sh-setup" in full.output(
        "python", "-c", "import os; os.system('ls $(git --exec-path)')"
    )
    assert full.output("openssl", "version").startswith("OpenSSL 1.1.1g")
