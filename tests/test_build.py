"""What setup.py decides for each platform."""

import runpy
import sys
from pathlib import Path

import pytest

pytest.importorskip("Cython")
pytest.importorskip("setuptools")


@pytest.fixture
def build(monkeypatch):
    for name in ("ARCHFLAGS", "FASTOPS_BASELINE_ONLY"):
        monkeypatch.delenv(name, raising=False)
    return runpy.run_path(str(Path(__file__).parents[1] / "setup.py"))


@pytest.mark.parametrize(
    ("platform", "archflags", "wanted"),
    [
        ("linux-x86_64", "", "avx2 avx512"),
        ("win-amd64", "", "avx2 avx512"),
        ("linux-aarch64", "-arch x86_64", "neon"),
        ("linux-ppc64le", "", ""),
        ("macosx-11.0-arm64", "", "neon"),
        ("macosx-10.13-x86_64", "", "avx2"),
        ("macosx-10.13-universal2", "", "avx2 neon"),
        ("macosx-10.13-universal2", "-arch arm64", "neon"),
        ("macosx-11.0-arm64", "-arch x86_64", "avx2"),
    ],
)
def test_instruction_sets(build, monkeypatch, platform, archflags, wanted):
    monkeypatch.setenv("ARCHFLAGS", archflags)
    assert list(build["targets"](platform)) == ["baseline", *wanted.split()]


def test_a_universal_build_compiles_each_instruction_set_for_its_own_architecture(build):
    assert build["targets"]("macosx-10.13-universal2") == {
        "baseline": [],
        "avx2": ["-march=x86-64-v3", "-mprfchw", "-arch", "x86_64"],
        "neon": ["-arch", "arm64"],
    }


def test_a_build_that_cannot_work_says_what_to_install(build, monkeypatch):
    monkeypatch.setitem(sys.modules, "ziglang", None)
    build["check_requirements"]("linux-x86_64")
    for platform, advice in [("win-amd64", "pip install ziglang"), ("win-arm64", "x86-64 Python")]:
        with pytest.raises(SystemExit, match=advice):
            build["check_requirements"](platform)
    monkeypatch.setattr(sys, "maxsize", 2**31 - 1)
    with pytest.raises(SystemExit, match="64-bit Python"):
        build["check_requirements"]("win32")
