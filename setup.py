"""Compiles the kernels once for each instruction set and key width."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

SOURCES = Path("fastops/_cpu")
GENERATED = Path("build/generated")
KEY_BITS = (16, 32, 64)
PROCESSES = min(os.cpu_count() or 1, 16)

# The flags of each instruction set beyond the baseline, by architecture. Haswell is alone
# in not listing PREFETCHW, and it ignores that instruction.
TARGETS = {
    "x86_64": {
        "avx2": ["-march=x86-64-v3", "-mprfchw"],
        "avx512": ["-march=x86-64-v4", "-mprfchw", "-mprefer-vector-width=512"],
    },
    "arm64": {"neon": []},
}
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
if sanitize := os.environ.get("FASTOPS_SANITIZE"):
    sanitizers = "thread" if sanitize == "thread" else "address,undefined"
    LINK_FLAGS = [f"-fsanitize={sanitizers}", "-fno-sanitize-recover=all"]
    FLAGS += [*LINK_FLAGS, "-O1", "-g1", "-fno-wrapv"]
    if "address" in sanitizers:
        MACROS.append(("FASTOPS_INLINE_BYTES", "1"))
else:
    FLAGS.append("-g0")


def architectures(platform: str) -> list[str]:
    """Of a platform such as win-amd64. A build for macOS may have two, which ARCHFLAGS can name."""
    machine = platform.rpartition("-")[2]
    if platform.startswith("macosx"):
        if named := re.findall(r"-arch\s+(\S+)", os.environ.get("ARCHFLAGS", "")):
            return named
        if machine == "universal2":
            return ["x86_64", "arm64"]
    return [{"amd64": "x86_64", "aarch64": "arm64"}.get(machine, machine)]


def targets(platform: str) -> dict[str, list[str]]:
    """The instruction sets to build, with their flags."""
    found: dict[str, list[str]] = {"baseline": []}
    wanted = architectures(platform)
    for architecture in wanted:
        alone = ["-arch", architecture] if len(wanted) > 1 else []  # replaces Python's own two
        found |= {name: flags + alone for name, flags in TARGETS.get(architecture, {}).items()}
    if platform.startswith("macosx"):
        found.pop("avx512", None)  # macOS hides it from a thread that has not yet used it
    return {"baseline": []} if os.environ.get("FASTOPS_BASELINE_ONLY") else found


def extension(source: Path, flags: list[str]) -> Extension:
    return Extension(
        f"fastops._cpu.{source.stem}",
        [source.as_posix()],
        include_dirs=[numpy.get_include()],
        define_macros=MACROS,
        extra_compile_args=FLAGS + flags,
        extra_link_args=LINK_FLAGS + flags,
    )


def stub(name: str, *parts: str) -> Path:
    """A module that only includes the shared source."""
    path = GENERATED / f"{name}.pyx"
    text = "".join(f'include "{SOURCES.as_posix()}/{part}.pxi"\n' for part in parts)
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return path


def extensions() -> Iterator[Extension]:
    for source in sorted(SOURCES.glob("*.pyx")):
        yield extension(source, [])
    for target, flags in targets(sysconfig.get_platform()).items():
        yield extension(stub(f"_{target}_loops", "loops/loops"), flags)
        for bits in KEY_BITS:
            parts = (f"kernels/keys/key{bits}", f"kernels/simd/{target}", "kernels/kernels")
            yield extension(stub(f"_{target}_{bits}", *parts), flags)


class BuildWithZig(build_ext):
    """For Windows, where MSVC lacks vector types and GCC misaligns the vectors that it spills.

    The ziglang package is Clang with the headers and a linker for Windows.
    """

    def build_extension(self, ext: Extension) -> None:
        is_free_threaded = sysconfig.get_config_var("Py_GIL_DISABLED")
        python = "python{}{}".format(*sys.version_info) + ("t" if is_free_threaded else "")
        macros = ext.define_macros + ([("Py_GIL_DISABLED", "1")] if is_free_threaded else [])
        final = Path(self.get_ext_fullpath(ext.name))
        built = Path(self.build_temp, final.name)  # the linker leaves other files beside it
        for path in (built, final):
            path.parent.mkdir(parents=True, exist_ok=True)
        # Zig spells the names of processors with underscores.
        flags = [flag.replace("x86-64-", "x86_64_") for flag in ext.extra_compile_args]
        flags += ["-fwrapv", "-DNDEBUG", "-DMS_WIN64="]
        flags += [f"-D{name}={value}" for name, value in macros]
        flags += [f"-I{folder}" for folder in ext.include_dirs + self.include_dirs]
        compiled = built.with_suffix(".obj")
        library = Path(sys.base_prefix, "libs", f"{python}.lib")
        zig = [sys.executable, "-m", "ziglang", "cc", "-target", "x86_64-windows-gnu"]
        subprocess.run([*zig, *flags, "-c", *ext.sources, "-o", compiled], check=True)
        # Apart from those flags, or Zig would build its C runtime again for each instruction set.
        subprocess.run([*zig, "-O2", "-shared", "-s", compiled, library, "-o", built], check=True)
        shutil.copy(built, final)


def check_requirements(platform: str) -> None:
    if sys.maxsize < 2**32:
        sys.exit("fastops needs a 64-bit Python, and this one has 32 bits.")
    if platform == "win-arm64":
        sys.exit("fastops does not build for Windows on Arm. Install an x86-64 Python.")
    if platform == "win-amd64" and not find_spec("ziglang"):
        sys.exit("fastops is compiled with Zig's Clang on Windows. Run `pip install ziglang`.")


if __name__ == "__main__":  # cythonize starts processes that import this file
    check_requirements(sysconfig.get_platform())
    setup(
        ext_modules=cythonize(
            list(extensions()),
            include_path=[".", *(str(SOURCES / part) for part in ("", "kernels", "loops"))],
            build_dir="build",
            nthreads=PROCESSES,
            compiler_directives={
                "language_level": 3,
                "boundscheck": False,
                "wraparound": False,
                "cdivision": True,
                "auto_pickle": False,
                "infer_types": True,
                "freethreading_compatible": True,
            },
        ),
        cmdclass={"build_ext": BuildWithZig} if sys.platform == "win32" else {},
        options={"build_ext": {"parallel": PROCESSES}},
    )
