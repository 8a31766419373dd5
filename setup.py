"""Compiles the kernels once for each instruction set and key width."""

import os
import sysconfig
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

KERNELS = Path("fastops/_cpu/kernels")
GENERATED = Path("build/generated")
KEY_BITS = (16, 32, 64)

TARGET_FLAGS = {"baseline": []}
if sysconfig.get_platform().endswith("x86_64"):
    TARGET_FLAGS["avx2"] = ["-march=x86-64-v3"]
    TARGET_FLAGS["avx512"] = ["-march=x86-64-v4", "-mprefer-vector-width=512"]

FLAGS = [
    "-O3",
    "-ffp-contract=off",  # fused multiply-adds would make results differ between targets
    "-fno-trapping-math",  # lets loops with conditions vectorise, and changes no value
    "-fno-math-errno",
]
MACROS = [
    ("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION"),
    ("NPY_TARGET_VERSION", "NPY_2_0_API_VERSION"),
    # The kernels count on inlining to turn constant arguments into specialised loops.
    ("CYTHON_INLINE", "inline __attribute__((always_inline))"),
]
LINK_FLAGS = []
if os.environ.get("FASTOPS_SANITIZE"):
    LINK_FLAGS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    FLAGS += [*LINK_FLAGS, "-O1", "-g1", "-fno-wrapv"]
    MACROS.append(("FASTOPS_POCKET_BYTES", "1"))
else:
    FLAGS.append("-g0")


def kernel_build(target: str, bits: int) -> Extension:
    stub = GENERATED / f"_{target}_{bits}.pyx"
    parts = (f"keys/key{bits}", f"simd/{target}", "kernels")
    text = "".join(f'include "{part}.pxi"\n' for part in parts)
    if not stub.exists() or stub.read_text() != text:
        stub.parent.mkdir(parents=True, exist_ok=True)
        stub.write_text(text)
    return Extension(
        f"fastops._cpu.{stub.stem}",
        [str(stub)],
        include_dirs=[numpy.get_include()],
        define_macros=MACROS,
        extra_compile_args=FLAGS + TARGET_FLAGS[target],
        extra_link_args=LINK_FLAGS,
    )


if __name__ == "__main__":  # cythonize starts processes that import this file
    setup(
        ext_modules=cythonize(
            [kernel_build(target, bits) for target in TARGET_FLAGS for bits in KEY_BITS],
            include_path=[str(KERNELS)],
            nthreads=os.cpu_count(),
            compiler_directives={
                "language_level": 3,
                "boundscheck": False,
                "wraparound": False,
                "cdivision": True,
                "auto_pickle": False,
                "infer_types": True,
            },
        ),
        options={"build_ext": {"parallel": os.cpu_count()}},
    )
