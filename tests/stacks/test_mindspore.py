"""MindSpore 1.1.1 with its toolchain, beside a profile of Python 2.7 and CUDA 9.2."""

# mirror: profile mindspore-gpu
# mirror: conda --cuda 9.2 python=2.7.15 pip cudatoolkit=9.2 cudnn=7.6.5 gmp=6.1.2

import os
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest
from harness import Profile, run

Install = Callable[[str | Path], Profile]
Shell = Callable[[str], str]

# What a host with no development tools has.
BASIC_COMMANDS = """
    awk basename bash cat chmod cmp cp cut date diff dirname echo egrep env expr false fgrep find
    grep head hostname install ln ls mkdir mktemp mv printf pwd readlink rm rmdir sed sh sleep sort
    tail tee test touch tr true uname uniq unshare wc xargs
"""
HIDE_HOST_TOOLS = """
    for folder in /usr/include /usr/lib/gcc /usr/local /usr/share/perl /usr/share/aclocal; do
        [ ! -d $folder ] || mount -t tmpfs none $folder
    done
    for file in /usr/lib/*/crt?.o /usr/lib/*/Scrt1.o /usr/lib/*/libc.so; do
        [ ! -f $file ] || mount --bind /dev/null $file
    done
    mount --bind "$1" /usr/bin
    shift
    exec "$@"
"""


@pytest.fixture
def mindspore(install: Install) -> Profile:
    return install("mindspore-gpu")


@pytest.fixture
def cuda92(install: Install) -> Profile:
    return install(Path(__file__).with_name("cuda92.toml"))


@pytest.fixture(params=["mindspore", "cuda92"])
def each(request: pytest.FixtureRequest) -> Profile:
    profile: Profile = request.getfixturevalue(request.param)
    return profile


@pytest.fixture
def bare(mindspore: Profile, tmp_path_factory: pytest.TempPathFactory) -> Shell:
    """Run a script in the profile, where the host has no compiler, headers, make or perl."""
    basics = tmp_path_factory.mktemp("bin")
    for name in BASIC_COMMANDS.split():
        shutil.copy(f"/usr/bin/{name}", basics)
    hidden = ["unshare", "--map-root-user", "--mount", "sh", "-ec", HIDE_HOST_TOOLS, "sh"]
    as_user = ["unshare", f"--map-user={os.getuid()}", f"--map-group={os.getgid()}"]

    def shell(script: str) -> str:
        return run(*hidden, basics, *as_user, *mindspore.command("sh", "-ec", script)).stdout

    return shell


def write(files: dict[str, str]) -> None:
    for name, text in files.items():
        Path(name).write_text(text + "\n")


def test_it_adds_tensors_on_the_stub(mindspore: Profile) -> None:
    script = """
import numpy as np
from mindspore import Tensor, context, ops
context.set_context(device_target="CPU")
ones = Tensor(np.ones([1, 3], np.float32))
print(ops.tensor_add(ones, ones))"""
    write({"check.py": script})
    assert "[[2. 2. 2.]]" in mindspore.output("python", "check.py", driver_stub=True)


def test_only_the_driver_is_missing(mindspore: Profile) -> None:
    report = run("mlpkg", "check", "-p", mindspore.name).stdout
    assert re.findall(r"(?:driver|missing): ([^,]+),", report) == ["libcuda.so.1"]

    # The loader itself must agree, and take nothing else but glibc from the host.
    (library,) = mindspore.path.glob("lib/python3.7/site-packages/mindspore/_c_expression*.so")
    # Python's own search path counts too, so it is Python that the loader is asked about.
    preload = f"LD_PRELOAD={library.resolve()}"
    python = (mindspore.path / "bin/python").resolve()
    loaded = mindspore.output("env", "LD_TRACE_LOADED_OBJECTS=1", preload, python)
    assert set(re.findall(r"(\S+) => not found", loaded)) == {"libcuda.so.1"}
    from_host = set(re.findall(r"lib(\S+)\.so\S* => /(?:usr/)?lib", loaded))
    assert from_host <= {"c", "m", "dl", "pthread", "rt", "util"}


@pytest.mark.parametrize(
    ("command", "version"),
    [
        ("python --version", "Python 3.7.5"),
        ("gcc --version", " 7.3.0"),
        ("g++ --version", " 7.3.0"),
        ("x86_64-conda-linux-gnu-cc --version", " 7.3.0"),
        ("ld --version", "GNU ld"),
        ("openssl version", "OpenSSL 1.1.1g"),
        ("git --version", "git version 2.17.1"),
        ("cmake --version", "cmake version 3.18"),
        ("flex --version", "flex 2.6.4"),
        ("automake --version", " 1.16"),
        ("libtool --version", " 2.4.6"),
        ("make --version", "GNU Make"),
        ("patch --version", "GNU patch"),
    ],
)
def test_tool_versions(bare: Shell, command: str, version: str) -> None:
    assert version in bare(command).splitlines()[0]


def test_variables_lead_to_their_packages(mindspore: Profile) -> None:
    variables = dict(re.findall(r"(?m)^(\w+)=(.*)", mindspore.output("env")))
    assert "LD_LIBRARY_PATH" not in variables
    assert Path(variables["CUDA_HOME"], "lib/libcudart.so.10.1").exists()
    assert Path(variables["CUDNN_INCLUDE_DIR"], "cudnn.h").exists()
    header = Path(variables["OPENSSL_ROOT_DIR"], "include/openssl/opensslv.h")
    assert "1.1.1g" in header.read_text()


@pytest.mark.parametrize("command", ["ssh -V", "curl --version"])
def test_host_programs_load_the_hosts_libraries(
    mindspore: Profile, store: Path, command: str
) -> None:
    program, option = command.split()
    traced = mindspore.command("env", "LD_DEBUG=libs", f"/usr/bin/{program}", option)
    loaded = re.findall(r"calling init: (\S+)", run(*traced).stderr)
    assert any("libcrypto" in path for path in loaded)
    assert not [path for path in loaded if path.startswith(str(store))]


def test_setuptools_builds_c_and_cxx_extensions(bare: Shell) -> None:
    module = """
#include <Python.h>
{includes}
static struct PyModuleDef definition = {{PyModuleDef_HEAD_INIT, "{name}", NULL, -1, NULL}};
PyMODINIT_FUNC PyInit_{name}(void) {{
    PyObject *module = PyModule_Create(&definition);
    {body}
    return module;
}}"""
    c = 'PyModule_AddStringConstant(module, "text", gmp_version);'
    cxx = """try { throw std::runtime_error(std::to_string(42)); }
        catch (std::exception &it) { PyModule_AddStringConstant(module, "text", it.what()); }"""
    setup = """from setuptools import Extension, setup
setup(ext_modules=[Extension("c", ["c.c"], libraries=["gmp"]), Extension("cxx", ["cxx.cpp"])])"""
    write(
        {
            "c.c": module.format(name="c", includes="#include <gmp.h>", body=c),
            "cxx.cpp": module.format(name="cxx", includes="#include <stdexcept>", body=cxx),
            "setup.py": setup,
        }
    )
    bare("python setup.py build_ext --inplace")
    assert bare("python -c 'import c, cxx; print(c.text, cxx.text)'") == "6.1.2 42\n"


def test_cmake_finds_and_links_the_profiles_libraries(bare: Shell) -> None:
    project = """
cmake_minimum_required(VERSION 3.18)
project(demo C CXX)
find_package(Threads REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(OpenMP REQUIRED)
find_library(GMP gmp REQUIRED)
add_library(part STATIC part.c)
add_executable(demo demo.cpp)
target_link_libraries(demo part Threads::Threads OpenSSL::Crypto OpenMP::OpenMP_CXX ${GMP})"""
    demo = """
#include <gmp.h>
#include <iostream>
#include <omp.h>
#include <openssl/crypto.h>
#include <thread>
extern "C" int part();
int main() {
    omp_set_num_threads(3);
    std::cout << part() << omp_get_max_threads() << ' ' << gmp_version << ' ';
    std::thread([] { std::cout << OpenSSL_version(OPENSSL_VERSION); }).join();
}"""
    write({"CMakeLists.txt": project, "demo.cpp": demo, "part.c": "int part() { return 7; }"})
    bare("cmake -S . -B build && cmake --build build")
    assert run("build/demo").stdout.startswith("73 6.1.2 OpenSSL 1.1.1")


def test_autoreconf_builds_with_libtool_and_flex(bare: Shell, tmp_path: Path) -> None:
    configure = """
AC_INIT([demo], [1])
AM_INIT_AUTOMAKE([foreign])
AC_PROG_CC
AC_PROG_LEX([noyywrap])
LT_INIT
AC_CONFIG_FILES([Makefile])
AC_OUTPUT"""
    makefile = """
lib_LTLIBRARIES = libpart.la
libpart_la_SOURCES = part.l
bin_PROGRAMS = demo
demo_LDADD = libpart.la"""
    write(
        {
            "configure.ac": configure,
            "Makefile.am": makefile,
            "part.l": '%option noyywrap\n%%\ncat printf("dog");\n%%',
            "demo.c": "int yylex(void); int main(void) { return yylex(); }",
        }
    )
    bare('autoreconf --install && ./configure --prefix="$PWD/out" && make install')
    assert (tmp_path / "out/lib/libpart.so.0").exists()
    assert bare("echo a cat | out/bin/demo") == "a dog\n"


def test_mpicxx_builds_what_mpirun_runs(bare: Shell) -> None:
    source = """
#include <iostream>
#include <mpi.h>
int main() {
    int rank, sum;
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int mine = rank + 1;
    MPI_Allreduce(&mine, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    std::cout << std::to_string(rank) + ":" + std::to_string(sum) + "\\n";
    MPI_Finalize();
}"""
    write({"sum.cpp": source})
    loopback = "--mca btl self,vader --mca oob_tcp_if_include lo"
    printed = bare(f"mpicxx sum.cpp -o sum && mpirun --oversubscribe {loopback} -np 2 ./sum")
    assert sorted(printed.split()) == ["0:3", "1:3"]


def test_git_commits(bare: Shell) -> None:
    commit = "git -c user.name=a -c user.email=a@localhost commit -qm first --allow-empty"
    assert bare(f"git init -q && {commit} && git log --format=%s") == "first\n"


def test_two_cudas_work_at_once_and_share_objects(mindspore: Profile, cuda92: Profile) -> None:
    script = """import ctypes, sys
cudnn = ctypes.CDLL("libcudnn.so.7")
print("%d.%d %d" % (sys.version_info[0], sys.version_info[1], cudnn.cudnnGetCudartVersion()))
sys.stdin.read()"""
    first = cuda92.command("python", "-u", "-c", script)
    with subprocess.Popen(first, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as old:
        assert old.stdout and old.stdout.readline() == "2.7 9020\n"
        assert mindspore.output("python", "-c", script) == "3.7 10010"
    assert (mindspore.path / "lib/libgmp.so").samefile(cuda92.path / "lib/libgmp.so")


def test_no_module_is_compiled_again(each: Profile) -> None:
    imports = "import json, sysconfig, setuptools; sysconfig.get_config_vars()"
    log = run(*each.command("python", "-v", "-c", imports)).stderr
    assert re.search(r"(?m)(precompiled|code object) from .*_sysconfigdata.*\.pyc'?$", log)
    assert re.findall(r"(?m)^(?:import \S+ # from|# code object from) .*\.py$", log) == []


def test_python_as_root_leaves_the_store_clean(mindspore: Profile, cuda92: Profile) -> None:
    # In a user namespace, root ignores the modes of this user's files just as the real one does.
    root = ["unshare", "--map-root-user"]
    for profile in (mindspore, cuda92):
        for options in ([], ["-O"], ["-OO"]):
            run(*root, *profile.command("python", *options, "-c", "import setuptools"))
        run(*root, profile.path / "bin/python", "-c", "import setuptools")
    run("mlpkg", "verify")


@pytest.mark.parametrize(
    "command",
    ["pip install six", "python -m pip --log log install --user six", "pip uninstall pip"],
)
def test_pip_refuses_with_advice(each: Profile, command: str) -> None:
    refusal = run(*each.command(*command.split()), status=1, env={"PIP_NO_INDEX": "1"})
    assert "mlpkg install pypi:NAME" in refusal.stderr


def test_pip_still_lists_and_installs_elsewhere(each: Profile, mirror: Path) -> None:
    assert "setuptools" in each.output("pip", "list", "--disable-pip-version-check")
    offline = ["--no-index", "--disable-pip-version-check", "-f", f"{mirror}/pypi/files"]
    each.output("pip", "install", *offline, "-tplace", "six")
    assert Path("place/six.py").exists()


def test_python_ignores_the_user_site_but_not_pythonpath(each: Profile, tmp_path: Path) -> None:
    series = each.output("python", "-c", "import sys; print('%d.%d' % sys.version_info[:2])")
    user_site = tmp_path / f".local/lib/python{series}/site-packages"
    user_site.mkdir(parents=True)
    (user_site / "mine.py").touch()
    for python in (each.command("python"), [each.path / "bin/python"]):
        command = [*python, "-c", "import json, mine"]
        assert "mine" in run(*command, status=1, env={"HOME": tmp_path}).stderr
        run(*command, env={"HOME": tmp_path, "PYTHONPATH": user_site})
