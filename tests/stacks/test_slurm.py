"""`mlpkg sbatch` under a real Slurm."""

# mirror: profile bootstrap/seed.lock
# mirror: conda python=3.11 pip libgcc libstdcxx libzlib
# mirror: pypi -- --python-version 3.11 --only-binary=:all: setuptools wheel

import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import run
from isolation import wait_for
from slurm import NODES, Slurm, cluster

PYPROJECT = """
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"

[project]
name = "mine"
version = "1"
requires-python = "==3.11.*"

[tool.setuptools]
packages = ["mine"]

[tool.mlpkg.env]
STAGE = "first"
"""
REPORT = "import mine, os, sys; print(mine.VALUE, os.environ['STAGE'], sys.prefix)"
JOB = f"""#!/bin/bash
# A comment, and a blank line.

#SBATCH --nodes=2
#SBATCH --output=out.txt
echo "$SLURM_JOB_NAME" "$@"
srun python -c "{REPORT}"
mlpkg run python -c "{REPORT}"
"""


@pytest.fixture(scope="module")
def slurm() -> Iterator[Slurm]:
    # The path of a socket must be short.
    with tempfile.TemporaryDirectory() as folder, cluster(Path(folder)) as started:
        yield started


@pytest.fixture(autouse=True)
def project(in_own_folder: None, slurm: Slurm) -> Iterator[None]:
    Path("pyproject.toml").write_text(PYPROJECT)
    Path("mine").mkdir()
    Path("mine/__init__.py").write_text("VALUE = 'submitted'")
    Path("job.sh").write_text(JOB)
    run("mlpkg", "install")
    yield
    slurm.run("scancel", "--me")


def roots(store: Path) -> list[Path]:
    return list(store.glob("roots/reserved-job-*"))


@pytest.mark.parametrize("stage", [[], ["--stage"]], ids=["from the store", "staged"])
@pytest.mark.parametrize("export", ["ALL", "NONE"])
def test_nothing_after_submission_changes_a_job(
    slurm: Slurm, store: Path, stage: list[str], export: str
) -> None:
    # Without the user's PATH, the job would not find mlpkg.
    program = run("sh", "-c", "command -v mlpkg").stdout.strip()
    Path("job.sh").write_text(JOB.replace("\nmlpkg run", f"\n{program} run"))
    words = [f"--export={export}", "--hold", "--parsable", "job.sh", "two words", "--flag"]
    job = slurm.run("mlpkg", "sbatch", *stage, "--", *words).stdout.strip()

    Path("mine/__init__.py").write_text("VALUE = 'edited'")
    Path("pyproject.toml").write_text(PYPROJECT.replace("first", "second"))
    run("mlpkg", "install")
    collected = slurm.run("mlpkg", "gc", "--older-than", "0d", env={"SQUEUE_STATES": "running"})
    assert "frozen for 1 job" in collected.stderr
    assert "gc --release trial" in run("mlpkg", "gc", env={"SLURM_CONF": "/dev/null"}).stderr
    slurm.run("scontrol", "release", job)
    slurm.drain()

    lines = [line for line in Path("out.txt").read_text().splitlines() if " into " not in line]
    lines = [line for line in lines if not line.startswith(("Using", "Mounted"))]
    assert lines[0] == "job.sh two words --flag", lines
    assert [line.split()[:2] for line in lines[1:]] == [["submitted", "first"]] * 3, lines
    assert all((str(store) in line) == (not stage) for line in lines[1:]), lines
    if stage and export == "ALL":
        assert all(list((slurm.folder / node).glob("mlpkg-*/*.use")) for node in NODES)
    assert "frozen" not in slurm.run("mlpkg", "gc").stderr
    assert not roots(store)


def test_a_running_job_outlives_its_profile_and_a_cancelled_one_leaves_no_root(
    slurm: Slurm, store: Path
) -> None:
    more = 'MORE = "1"\n[tool.mlpkg.tasks]\nsay = "echo $STAGE"\n'
    Path("pyproject.toml").write_text(PYPROJECT + more)
    run("mlpkg", "install")
    wait = "touch started; until [ -e go ]; do sleep 0.2; done"
    script = f'#!/bin/sh\n{wait}\npython -c "{REPORT}"\nmlpkg run say\n'
    submit = 'printf %s "$1" | mlpkg sbatch -- --output=out.txt'
    slurm.run("sh", "-c", submit, "sh", script)
    held = slurm.run("mlpkg", "sbatch", "--", "--parsable", "--hold", "job.sh").stdout.strip()
    wait_for(Path("started").exists)

    Path("mine/__init__.py").unlink()
    run("mlpkg", "rollback")
    run("mlpkg", "remove", f"profile:{Path(run('mlpkg', 'path').stdout.strip()).name}")
    Path("pyproject.toml").write_text(PYPROJECT + more.replace("$STAGE", "edited"))
    assert "frozen for 2 jobs" in slurm.run("mlpkg", "gc", "--older-than", "0d").stderr
    slurm.run("scancel", held)
    Path("go").touch()
    slurm.drain()

    lines = Path("out.txt").read_text().splitlines()
    assert [line.split()[:2] for line in lines] == [["submitted", "first"], ["first"]]
    slurm.run("mlpkg", "gc")
    assert not roots(store)


@pytest.mark.parametrize("stage", [[], ["--stage"]], ids=["from the store", "staged"])
def test_a_job_keeps_its_variant_and_its_scripts_own_values(slurm: Slurm, stage: list[str]) -> None:
    variants = '[tool.mlpkg.variants]\ngpu.env.STAGE = "gpu"\ndev.env.STAGE = "dev"\n'
    Path("pyproject.toml").write_text(PYPROJECT + variants)
    run("mlpkg", "install", "--variant", "gpu")
    script = f'mlpkg run python -c "{REPORT}"; STAGE=own python -c "{REPORT}"'
    words = ["--variant", "gpu", *stage, "--", "--wait", "-o", "out.txt", "--wrap", script]
    slurm.run("mlpkg", "sbatch", *words, env={"MLPKG_VARIANT": "dev"})
    lines = [line.split() for line in Path("out.txt").read_text().splitlines()]
    assert [words[1] for words in lines if words[0] == "submitted"] == ["gpu", "own"], lines


def test_arrays_wrap_and_sbatchs_own_output_and_status(slurm: Slurm, store: Path) -> None:
    wrap = "python -c 'import mine; print(mine.VALUE)'; echo $SLURM_JOB_NAME; exit 7"
    words = ["--array", "1-2", "-o", "%a.txt", "--wait", "--wrap", wrap]
    assert slurm.run("mlpkg", "sbatch", "--", *words, status=7).stdout.startswith("Submitted batch")
    assert [Path(f"{task}.txt").read_text() for task in (1, 2)] == ["submitted\nwrap\n"] * 2

    refused = slurm.run("mlpkg", "sbatch", "--", "-p", "nowhere", "job.sh", status=1)
    assert "invalid partition" in refused.stderr
    slurm.drain()
    slurm.run("mlpkg", "gc")
    assert not roots(store)


def test_staged_jobs_with_the_same_code_share_an_image(slurm: Slurm) -> None:
    words = ["mlpkg", "sbatch", "--stage", "--", "--wait", "--wrap", "python -c 'import mine'"]
    slurm.run(*words)
    assert "Exporting" not in slurm.run(*words).stderr


def test_a_script_that_slurm_would_refuse_is_refused(slurm: Slurm) -> None:
    for text, cause in [(JOB.replace("\n", "\r\n"), "DOS"), ("ls\n", "#!"), ("\n", "empty")]:
        Path("job.sh").write_bytes(text.encode())
        assert cause in slurm.run("mlpkg", "sbatch", "job.sh", status=1).stderr


def test_the_doctor_is_asked_where_the_manifest_has_a_target(slurm: Slurm) -> None:
    Path("pyproject.toml").write_text(PYPROJECT + '[tool.mlpkg.target]\nglibc = "2.28"\n')
    run("mlpkg", "install")
    Path("stubs").mkdir()
    Path("stubs/libcuda.so.1").touch()
    env = {"LD_LIBRARY_PATH": Path("stubs").resolve()}
    words = ["--", "--test-only", "job.sh"]
    assert "behind a stub" in slurm.run("mlpkg", "sbatch", *words, env=env, status=1).stderr
    assert "to start at" in slurm.run("mlpkg", "sbatch", "--no-doctor", *words, env=env).stderr
