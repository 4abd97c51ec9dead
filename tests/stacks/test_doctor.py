"""`mlpkg doctor` on real CUDA libraries."""

# mirror: profile mindspore-gpu
# heavy mirror: profile mxnet-cu92 pytorch
# heavy mirror: conda cuda-cuobjdump=12.1
# heavy mirror: conda cuda-cuobjdump=13.2
# heavy mirror: conda python=3.11 cuda-nvcc-impl=12.0

import json
import re
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
from harness import Profile, run

Install = Callable[[str | Path], Profile]

# cuobjdump calls it invalid, even straight from NVIDIA's wheel.
UNREADABLE = {"libcufile.so.0"}


def doctor(profile: Profile, options: str, status: int | None) -> Any:
    command = ["mlpkg", "doctor", "--json", "-p", profile.name, *options.split()]
    return json.loads(run(*command, status=status).stdout)


def said(report: Any, status: str, topic: str) -> str:
    findings = [it for it in report["findings"] if (it["status"], it["topic"]) == (status, topic)]
    return "\n".join(line for it in findings for line in [it["summary"], *it["details"]])


def images(names: str) -> set[tuple[str, str]]:
    """cuobjdump's names drop the suffix f, and have a stray a on some code older than sm_90."""
    names = re.sub(r"(sm_[3-8]\d)a|(sm_\d+)f", r"\1\2", names)
    return set(re.findall(r"(?m)\.(sm_\w+)\.(cubin|ptx)$", names))


def test_mindspore_is_compiled_from_ptx_on_a_v100(install: Install) -> None:
    report = doctor(install("mindspore-gpu"), "--gpu sm_70 --driver 450.80.02 --glibc 2.41", 0)
    assert re.search(r"from PTX for sm_70\n.*/mindspore/", said(report, "warning", "kernels"))


def test_nccl_has_no_code_for_an_a100(install: Install) -> None:
    report = doctor(install("mindspore-gpu"), "--gpu sm_80 --driver 450.80.02", 1)
    assert "no code for sm_80" in said(report, "failed", "kernels")
    assert "lib/libnccl.so.2.7.8 has" in said(report, "failed", "kernels")
    assert "lib/libnvblas.so.10.2.1.243" not in report["kernels"]


def test_mindspore_needs_a_newer_glibc_than_its_tag_says(install: Install) -> None:
    report = doctor(install("mindspore-gpu"), "--glibc 2.17", 1)
    assert re.search(r"/mindspore/\S+ needs glibc 2\.27", said(report, "failed", "glibc"))


@pytest.mark.heavy
def test_mxnet_needs_driver_396_and_no_executable_stack(install: Install) -> None:
    mxnet = install("mxnet-cu92")
    assert "396.37" in said(doctor(mxnet, "--driver 390.25", 1), "failed", "driver")
    doctor(mxnet, "--driver 396.37 --gpu sm_60 --glibc 2.41", 0)


@pytest.mark.heavy
@pytest.mark.parametrize(
    # Each cuobjdump refuses the architectures that are much older or newer than itself.
    ("name", "version"),
    [("mxnet-cu92", "12.1"), ("mindspore-gpu", "12.1"), ("pytorch", "13.2")],
)
def test_architectures_agree_with_cuobjdump(install: Install, name: str, version: str) -> None:
    manifest = Path(f"cuobjdump-{version}.toml").resolve()
    manifest.write_text(f'[packages]\ncuda-cuobjdump = "{version}"\n')
    cuobjdump = install(manifest).path / "bin/cuobjdump"

    profile = install(name)
    root, kernels = profile.path, doctor(profile, "", None)["kernels"]
    compared = {path: it for path, it in kernels.items() if Path(path).name not in UNREADABLE}
    assert len(compared) > 10
    for path, it in compared.items():
        ours = [f".{architecture}.cubin" for architecture in it["native"]]
        ours += [f".{ptx['architecture']}.ptx" for ptx in it["ptx"]]
        theirs = run(cuobjdump, "-lelf", "-lptx", root / path).stdout
        assert images("\n".join(ours)) == images(theirs), path


@pytest.mark.heavy
def test_what_nvcc_compiles_for_sm_50_is_flagged_for_sm_80(install: Install) -> None:
    manifest = Path("nvcc12.toml").resolve()
    manifest.write_text('[packages]\npython = "3.11"\ncuda-nvcc-impl = "12.0"\n')
    profile = install(manifest)
    Path("k.cu").write_text("__global__ void twice(float *x) { *x *= 2; }")
    nvcc = (profile.path / "bin/nvcc").resolve()
    target = "-gencode=arch=compute_50,code=sm_50"
    run(nvcc, target, "-shared", "-Xcompiler=-fPIC", "k.cu", "-o", "libk.so")
    with zipfile.ZipFile("k-1-py3-none-any.whl", "w") as wheel:
        wheel.write("libk.so")
        wheel.writestr("k-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: k\nVersion: 1\n")
    run("mlpkg", "install", "-p", profile.name, "pypi:./k-1-py3-none-any.whl")

    report = doctor(profile, "--driver 525.60.13 --gpu sm_52", 0)
    assert "accepts gcc up to 12" in said(report, "ok", "nvcc")
    report = doctor(profile, "--driver 525.60.13 --gpu sm_80", 1)
    assert "libk.so has native code for sm_50, and no PTX" in said(report, "failed", "kernels")
