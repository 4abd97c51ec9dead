"""Images, modules, a lab's store and a login node's limits, with the real tools."""

# mirror: profile python37

import os
import re
from collections.abc import Callable
from pathlib import Path

import pytest
from harness import Profile, Word, run

SUM = "import numpy, ssl; print(numpy.arange(10).sum())"
# Few test machines let a user open /dev/fuse, so this mounts a copy in place of the image.
MOUNTER = """#!/bin/sh -e
mount -t tmpfs none "$2"
unsquashfs -force -dest "$2" "$1"
"""
TWO_RANKS = """
mount --bind /dev/null /dev/fuse
rank() { mlpkg run --image "$1" --stage node -- python -c "$2"; }
rank "$1" "$2" & rank "$1" "$2"; wait
while grep -q " $PWD/node/" /proc/mounts; do sleep 0.2; done
! rank damaged.sqfs "$2"
"""
LMOD = "/usr/share/lmod/lmod/init/bash"
MANY_CORES = """
#define _GNU_SOURCE
#include <sched.h>
int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *set) {
    for (int core = 0; core < 128; core++) CPU_SET_S(core, size, set);
    return 0;
}
"""
# The test's user has more ids in /etc/subuid, and two of them are a lab and its member.
TWO_USERS = """
trap 'rm -rf lab member' EXIT
as() { user=$1; shift; setpriv --reuid "$user" --regid "$user" --clear-groups "$@"; }
mkdir -m 755 lab member; chown 1:1 lab; chown 2:2 member
as 1 env MLPKG_HOME="$PWD/lab" mlpkg install profile:python37
mkdir -m 1777 lab/borrowers; chown 1:1 lab/borrowers
export MLPKG_HOME=$PWD/member MLPKG_SHARED=$PWD/lab
as 2 mlpkg run -p python37 python -c "$1"
as 2 mlpkg install --offline -p mine profile:python37
as 1 env MLPKG_HOME="$PWD/lab" sh -c 'mlpkg remove profile:python37; mlpkg gc'
as 2 mlpkg verify
as 2 mlpkg run -p mine python -c "$1"
find member/store -path '*-env/*' -name 'libopenblas*.so' -size +1M | wc -l
"""


@pytest.fixture(scope="module")
def image(install: Callable[[str], Profile], tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("image") / "python37.sqfs"
    run("mlpkg", "export", "-p", install("python37").name, "--squashfs", path)
    return path


def test_unsquashfs_finds_what_a_tar_holds_in_no_more_bytes_than_a_zip(image: Path) -> None:
    run("mlpkg", "export", "-p", "python37", "--tar", "a.tar.zst")
    run("mlpkg", "export", "-p", "python37", "--zip", "a.zip")
    run("sh", "-ec", "mkdir tar; tar -C tar -xf a.tar.zst")
    run("unsquashfs", "-d", "image", image)
    assert run("diff", "-r", "tar", "image").stdout == ""
    assert image.stat().st_size <= Path("a.zip").stat().st_size


def test_an_import_from_an_image_hardly_touches_the_shared_file_system(image: Path) -> None:
    command: list[Word] = [
        "mlpkg",
        "run",
        "--image",
        image,
        "--stage",
        "node",
        "--",
        "python",
        "-c",
        SUM,
    ]
    traced = run("strace", "-fo", "calls", "-e", "%file", *command, env={"MLPKG_HOME": "/none"})
    assert traced.stdout == "45\n"
    calls = Path("calls").read_text().splitlines()
    assert sum(str(image.parent) in call or "/none" in call for call in calls) < 10


def test_ranks_share_a_mount_that_goes_after_them_and_no_damaged_image_is_mounted(
    image: Path,
) -> None:
    Path("squashfuse_ll").write_text(MOUNTER)
    Path("squashfuse_ll").chmod(0o755)
    damaged = bytearray(image.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    Path("damaged.sqfs").write_bytes(damaged)
    script: list[Word] = ["timeout", "600", "sh", "-ec", TWO_RANKS, "sh", image, SUM]
    result = run("unshare", "-rm", *script, env={"PATH": f"{Path.cwd()}:{os.environ['PATH']}"})
    assert result.stdout == "45\n45\n"
    assert result.stderr.count("Mounted") == 1
    assert "damaged.sqfs\n  it is damaged" in result.stderr


def test_a_full_disk_is_named_and_nothing_stays_on_it(image: Path) -> None:
    script = 'mkdir node; mount -t tmpfs -o size=8m none node; ! "$@"; du -sk node'
    command: list[Word] = ["mlpkg", "run", "--image", image, "--stage", "node", "true"]
    result = run("unshare", "-rm", "sh", "-ec", script, "sh", *command, env={"PATH": only_mlpkg()})
    assert "no space left in" in result.stderr
    assert "--stage" in result.stderr
    assert int(result.stdout.split()[0]) < 100


def only_mlpkg() -> str:
    """A PATH on which squashfuse cannot mount."""
    Path("no-fuse").mkdir()
    for name in ("squashfuse", "squashfuse_ll"):
        Path("no-fuse", name).symlink_to("/bin/false")
    return f"{Path('no-fuse').resolve()}:{os.environ['PATH']}"


@pytest.mark.parametrize("system", ["Lmod", "Environment Modules"])
def test_a_module_loads_and_unloads_cleanly(install: Callable[[str], Profile], system: str) -> None:
    install("python37")
    odd = 'a "b" $c [d] \\ {e} $(touch oops)'
    run("mlpkg", "init", "--from", "profile:python37")
    with Path("mlpkg.toml").open("a") as manifest:
        manifest.write(f"\n[env]\nODD = '{odd}'\nKEPT = {{ default = 'x' }}\n")
        manifest.write("NEW = { default = 'y' }\n")
    run("mlpkg", "install")
    use, load = run("mlpkg", "modulefile", "modules").stdout.splitlines()
    init = LMOD if system == "Lmod" else f"{os.environ['MLPKG_TEST_MODULES']}/init/bash"
    script = f"""
        . {init}; {use}; env >before; {load}
        echo "$ODD|$KEPT|$NEW"; python -c '{SUM}'
        {load.replace("load", "unload", 1)}; env >after
    """
    Path("mlpkg.toml").write_text("")
    run("mlpkg", "gc", "--older-than", "0d")
    result = run("bash", "-c", script, env={"ODD": "mine", "KEPT": "mine"})
    assert result.stdout == f"{odd}|mine|y\n45\n", result.stderr

    def variables(file: str) -> set[str]:
        bookkeeping = "_*(LMOD|ModuleTable|MODULES|LOADEDMODULES|LMFILES)"
        lines = Path(file).read_text().splitlines()
        return {line for line in lines if not re.match(bookkeeping, line)}

    assert variables("before") == variables("after")


def test_a_member_extends_the_profile_of_another_user_and_the_labs_gc_spares_it() -> None:
    # The tests' own folders are closed to other users.
    folder = Path(run("mktemp", "-d", "-p", "/tmp").stdout.strip())
    run("sh", "-ec", f"chmod 755 {folder}; cp $(command -v mlpkg) {folder}")
    try:
        script = ["bash", "-ec", TWO_USERS, "bash", SUM]
        env = {"PATH": f"{folder}:/usr/bin:/bin", "HOME": "/nonexistent", "TMPDIR": "/tmp"}
        result = run("unshare", "--map-auto", "-r", *script, cwd=folder, env=env)
    finally:
        run("rm", "-rf", folder)
    assert result.stdout == "45\n45\n0\n"
    assert f"--release {folder}/member" in result.stderr


@pytest.fixture
def login_node(in_own_folder: None) -> dict[str, Word]:
    """The variables for an empty store on a machine that seems to have 128 cores."""
    Path("cores.c").write_text(MANY_CORES)
    run("gcc", "-shared", "-fPIC", "-o", "cores.so", "cores.c")
    return {"MLPKG_HOME": Path("store").resolve(), "LD_PRELOAD": Path("cores.so").resolve()}


def count_calls(kinds: str, *command: str, env: dict[str, Word]) -> int:
    run("strace", "-fo", "calls", "-e", kinds, "-e", "status=successful", *command, env=env)
    return Path("calls").read_text().count(" = ")


def test_slurm_limits_the_threads(login_node: dict[str, Word]) -> None:
    def threads(**variables: str) -> int:
        return count_calls("/^clone", "mlpkg", "verify", env=login_node | variables)

    one = threads(SLURM_CPUS_PER_TASK="1")
    assert one < 4
    assert threads(SLURM_CPUS_ON_NODE="2") == one + 1
    assert threads(SLURM_CPUS_PER_TASK="1", SLURM_CPUS_ON_NODE="64") == one


def test_generations_reads_as_much_for_each_further_generation() -> None:
    env: dict[str, Word] = {"MLPKG_HOME": Path("store").resolve()}
    counts = []
    for number in range(12):
        Path("mlpkg.toml").write_text(f"env.NUMBER = '{number}'")
        run("mlpkg", "install", env=env)
        run("mlpkg", "generations", env=env)
        if number % 4 == 3:
            counts.append(count_calls("%file", "mlpkg", "generations", env=env))
    assert 0 < counts[2] - counts[1] <= 1.2 * (counts[1] - counts[0])


def test_many_cores_under_tight_limits(login_node: dict[str, Word]) -> None:
    script = """
        ulimit -u 100 -v 4000000
        mlpkg install profile:python37; mlpkg verify; mlpkg export --squashfs a.sqfs
        mlpkg run --image a.sqfs --stage node python -V; mlpkg remove-store --yes
    """
    assert run("bash", "-ec", script, env=login_node).stdout == "Python 3.7.5\n"
    assert not Path("store").exists()
