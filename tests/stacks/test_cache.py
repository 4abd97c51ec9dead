"""Real builds, pushed to nginx from one store and installed in another."""

# mirror: profile tests/stacks/builds/builds.lock
# mirror: source flex
# mirror: profile tests/stacks/sdists/python27-sdists.lock tests/stacks/sdists/python311-sdists.lock

import re
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from harness import CHECKOUT, Profile, run

HERE = Path(__file__).parent
MANIFESTS = [HERE / "builds/builds.toml", HERE / "sdists/python27-sdists.toml"]
MIRRORS = ["MLPKG_CONDA_MIRROR", "MLPKG_PYPI_INDEX", "MLPKG_SOURCE_MIRROR"]


@pytest.fixture
def nginx(tmp_path: Path) -> Iterator[str]:
    """The address of a cache that is set up as the manual says."""
    [location] = re.findall(r"(?s)```nginx\n(.*?)```", (CHECKOUT / "docs/cache.md").read_text())
    location = location.replace("/srv", str(tmp_path)).replace("/etc/nginx", str(tmp_path))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    spools = "".join(f"{kind}_temp_path spool;" for kind in kinds)
    Path("cache").mkdir()
    Path("pushers").write_text("ci:{PLAIN}sesame\n")
    Path("nginx.conf").write_text(
        "daemon off; pid nginx.pid; events {}"
        f"http {{ access_log off; {spools} server {{ listen 127.0.0.1:{port}; {location} }} }}"
    )
    command = ["/usr/sbin/nginx", "-p", str(tmp_path), "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as server:
        while not Path("nginx.pid").exists():
            assert server.poll() is None, "nginx did not start"
            time.sleep(0.05)
        yield f"127.0.0.1:{port}/cache"
        server.terminate()


def test_builds_reach_a_store_at_a_longer_path(
    install: Callable[[Path], Profile], nginx: str, tmp_path: Path
) -> None:
    key = run("mlpkg", "cache", "keygen", "key").stdout.strip()
    profiles = [install(manifest) for manifest in MANIFESTS]

    def push(address: str, profile: Profile) -> list[str]:
        return ["mlpkg", "cache", "push", f"http://{address}", "--key", "key", "-p", profile.name]

    refusal = run(*push(f"ci:wrong@{nginx}", profiles[0]), status=1).stderr
    assert "401" in refusal and "wrong" not in refusal
    pushes = [subprocess.Popen(push(f"ci:sesame@{nginx}", profile)) for profile in profiles * 2]
    assert [push.wait() for push in pushes] == [0] * 4

    other = {"MLPKG_HOME": str(tmp_path / "another-store" / ("at-a-longer-path" * 3))}
    other |= dict.fromkeys(MIRRORS, "file:///nowhere")
    run("mlpkg", "cache", "add", f"http://{nginx}", "--trust", key, env=other)
    for manifest in MANIFESTS:
        said = run("mlpkg", "install", "-f", manifest, "-p", manifest.stem, env=other).stderr
        assert "Took" in said and "Building" not in said and "warning" not in said, said

    builds, sdists = profiles
    assert run(*builds.command("greet"), env=other).stdout == "6.1.2\n"
    Path("words.l").write_text("%%\n[0-9]+ ECHO;\n")
    assert "yylex" in run(*builds.command("flex", "--stdout", "words.l"), env=other).stdout
    escape = "from markupsafe._speedups import escape; print(escape('<'))"
    assert run(*sdists.command("python", "-c", escape), env=other).stdout == "&lt;\n"
    run("mlpkg", "verify", env=other)
