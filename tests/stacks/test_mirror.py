"""Installing and building from what `mlpkg mirror` saved, with no network at all."""

# mirror: profile python37
# mirror: profile tests/stacks/builds/builds.lock
# mirror: source flex

from pathlib import Path

from harness import run
from isolation import hiding

BUILDS = Path(__file__).parent / "builds/builds.toml"
OFFLINE = """
mlpkg install profile:python37
mlpkg run -- python -c 'import numpy; print(numpy.ones(2).sum())'
mlpkg install --locked -f "$1"
mlpkg run -f "$1" -- sh -c 'greet && flex --version'
"""


def test_one_folder_serves_an_install_and_source_builds(mirror: Path, tmp_path: Path) -> None:
    run("mlpkg", "mirror", "saved", "-p", "python37")
    variables = run("mlpkg", "mirror", "saved", "-f", BUILDS).stdout
    command = hiding(mirror, "unshare", "-cn", "sh", "-ec", variables + OFFLINE, "sh", BUILDS)
    result = run(*command, env={"MLPKG_HOME": tmp_path / "empty"})
    assert result.stdout.split() == ["2.0", "6.1.2", "flex", "2.6.4"]
    assert "Building flex-2.6.4" in result.stderr
