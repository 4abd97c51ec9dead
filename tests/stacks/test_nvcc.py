"""The `nvcc` recipe compiles and links with its own gcc."""

# heavy mirror: conda cuda-nvcc-impl=12.1 cuda-cudart-static
# heavy mirror: conda gxx_impl_linux-64=10 sysroot_linux-64=2.17

from collections.abc import Callable
from pathlib import Path

import pytest
from harness import Profile, run

PROGRAM = """
#include <cstdio>
__global__ void twice(float *x) { *x *= 2; }
int main() { printf("gcc %d, CUDA %d", __GNUC__, CUDART_VERSION); }
"""


@pytest.mark.heavy
def test_it_compiles_with_a_gcc_that_it_accepts(install: Callable[[Path], Profile]) -> None:
    manifest = Path("nvcc.toml").resolve()
    manifest.write_text('[tools]\nnvcc = "12.1"\n')
    Path("k.cu").write_text(PROGRAM)
    install(manifest).output("nvcc", "-arch=sm_80", "k.cu", "-o", "k")
    assert run("./k").stdout == "gcc 10, CUDA 12010"
