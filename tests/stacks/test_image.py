"""`export --oci`: read by skopeo, unpacked by umoci, and run by runc."""

# mirror: profile python37 bootstrap/seed.lock
# mirror: conda python=3.7.5 six

import filecmp
import json
from collections.abc import Callable
from pathlib import Path

import pytest
from harness import Profile, run

SCRIPT = """
import getpass, os, ssl, subprocess, tempfile, numpy
assert ssl.create_default_context().get_ca_certs()
assert not os.path.exists("/etc/debian_version") and tempfile.gettempdir() == "/tmp"
subprocess.check_call("pip --version | grep -q /opt/profile && openssl version >&2", shell=True)
subprocess.check_call("test $(printf 两 | wc -m) = 1 && echo a | awk 1 | sed 1d", shell=True)
print(numpy.linalg.solve([[2]], [6])[0], getpass.getuser(), os.confstr("CS_GNU_LIBC_VERSION"))
"""


@pytest.fixture(scope="module")
def image(install: Callable[[str], Profile], tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("image") / "python37.tar"
    run("mlpkg", "export", "-p", install("python37").name, "--oci", path)
    return path


def layers(image: Path) -> dict[str, int]:
    manifest = json.loads(run("skopeo", "inspect", "--raw", f"oci-archive:{image}").stdout)
    return {layer["digest"]: layer["size"] for layer in manifest["layers"]}


def test_python_runs_under_runc(image: Path, tmp_path: Path) -> None:
    run("skopeo", "--insecure-policy", "copy", f"oci-archive:{image}", "oci:layout:latest")
    run("umoci", "unpack", "--rootless", "--image", "layout:latest", "bundle")
    config = json.loads(Path("bundle/config.json").read_text())
    config["process"] |= {"terminal": False, "args": ["python", "-c", SCRIPT]}
    config["root"]["readonly"] = True
    config["mounts"] = [it for it in config["mounts"] if not it["destination"].startswith("/sys")]
    config["mounts"].append({"destination": "/tmp", "type": "tmpfs", "source": "tmpfs"})
    Path("bundle/config.json").write_text(json.dumps(config))
    # crun refuses to start on a machine with both kinds of cgroups.
    runc = ["/usr/sbin/runc", f"--root={tmp_path}/state"]
    assert run(*runc, "run", "--bundle=bundle", "job").stdout == "3.0 root glibc 2.34\n"


def test_it_is_also_what_docker_saves(image: Path) -> None:
    found = run("skopeo", "inspect", f"docker-archive:{image}:localhost/python37:latest").stdout
    assert json.loads(found)["Architecture"] == "amd64"


def test_another_store_gives_the_same_bytes(image: Path, tmp_path: Path) -> None:
    env = {"MLPKG_HOME": str(tmp_path / "a-store-at-a-longer-path"), "TZ": "Asia/Tokyo"}
    run("mlpkg", "install", "profile:python37", env=env)
    run("sh", "-c", "umask 077; mlpkg export --oci other.tar", env=env)
    assert filecmp.cmp(image, "other.tar", shallow=False)


def test_a_small_change_keeps_the_large_layers(image: Path) -> None:
    run("mlpkg", "install", "-p", "changed", "profile:python37", "six")
    run("mlpkg", "export", "-p", "changed", "--oci", "changed.tar")
    before, after = layers(image), layers(Path("changed.tar"))
    assert len(before) > 4
    assert list(before)[:-2] == list(after)[:-2]
    assert list(before)[-2] != list(after)[-2]
    print(before, after, sep="\n")
