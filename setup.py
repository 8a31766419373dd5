"""Compiles the kernels once for each instruction set and key width."""

import os
import sysconfig
from collections.abc import Iterator
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

SOURCES = Path("fastops/_cpu")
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
    "-fno-tree-slp-vectorize",  # it reloads pairs of fresh stores as one vector, which stalls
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
    MACROS.append(("FASTOPS_INLINE_BYTES", "1"))
else:
    FLAGS.append("-g0")


def extension(source: Path, flags: list[str]) -> Extension:
    return Extension(
        f"fastops._cpu.{source.stem}",
        [str(source)],
        include_dirs=[numpy.get_include()],
        define_macros=MACROS,
        extra_compile_args=FLAGS + flags,
        extra_link_args=LINK_FLAGS,
    )


def stub(name: str, *parts: str) -> Path:
    """A module that only includes the shared source."""
    path = GENERATED / f"{name}.pyx"
    text = "".join(f'include "{SOURCES / part}.pxi"\n' for part in parts)
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return path


def extensions() -> Iterator[Extension]:
    for source in sorted(SOURCES.glob("*.pyx")):
        yield extension(source, [])
    for target, flags in TARGET_FLAGS.items():
        yield extension(stub(f"_{target}_loops", "loops/loops"), flags)
        for bits in KEY_BITS:
            parts = (f"kernels/keys/key{bits}", f"kernels/simd/{target}", "kernels/kernels")
            yield extension(stub(f"_{target}_{bits}", *parts), flags)


if __name__ == "__main__":  # cythonize starts processes that import this file
    setup(
        ext_modules=cythonize(
            list(extensions()),
            include_path=[".", *(str(SOURCES / part) for part in ("", "kernels", "loops"))],
            build_dir="build",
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
