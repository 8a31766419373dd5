"""Compares the hot loops of the NEON and baseline kernels for Arm, by llvm-mca's model of a core.

    python -m benchmarks.arm_loops FOLDER_OF_THE_MODULES [--core neoverse-v2]

It needs llvm-objdump and llvm-mca on the PATH, and fails if a NEON loop is not vectorised. The
model knows nothing of caches or branches, so its cycles are no measure of a call's speed.
"""

import argparse
import re
import string
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

# The vector instructions that each function of the NEON build must have.
COUNT, LEAST, MOST = "addv|addp", "smin|cmgt", "smax|bsl|bit|bif"
SHUFFLE = "tbl|ext|rev64|rev32|trn1|zip1"
MODELLED = {  # in its longest loop without branches
    "encode_runs": ("cmgt|cmge|cmeq",),
    "count_missing": ("cmeq",),
    "count_range": ("cmhi|cmhs",),
    "keep_range": ("cmhi|cmhs", COUNT, "tbl"),
    "partition": ("cmgt", COUNT, "tbl"),
    "sort_few": (LEAST, MOST),
    "merge": (LEAST, MOST),
}
OTHERS = {  # anywhere, since their loops have branches
    "transpose": (SHUFFLE,),
    "sort_small": (LEAST, MOST, SHUFFLE),
    "fold_bundles": ("cmgt|cmge|cmeq",),
    "interpolate": ("fadd", "fmul"),
    "11SharedCores_halve": (LEAST, MOST),
    "11SharedCores_select_leaf": (LEAST, MOST),
    "18ClippedSortedLanes_clip": ("fadd|fsub", "fmul"),
    "choose_within": (COUNT, "tbl"),
}
BITS = (16, 32, 64)
BRANCH = re.compile(r"(b|bl|br|blr|ret|b\.\w+|cbn?z|tbn?z)\b")


def output_of(*command: str, text: str = "") -> str:
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def instructions(folder: Path, target: str, bits: int, function: str) -> dict[int, str]:
    name = f"_{target}_{bits}"
    (module,) = folder.glob(f"{name}.*so")
    symbol = f"__pyx_f_7fastops_4_cpu_{len(name)}{name}_{function}"
    symbols = f"--disassemble-symbols={symbol},{symbol}.isra.0"  # GCC renames some
    listing = output_of("llvm-objdump", "--no-show-raw-insn", symbols, str(module))
    found = re.findall(r"^ *([0-9a-f]+):\s+(.*?)\s*(?:<.*|//.*)?$", listing, re.MULTILINE)
    return {int(address, 16): text for address, text in found}


def straight_loops(code: dict[int, str]) -> Iterator[list[str]]:
    """Each run of instructions whose only branch is at its end, and leads back to its start."""
    after_branch = min(code)
    for address, text in code.items():
        if BRANCH.match(text):
            target = re.search(r"0x[0-9a-f]+$", text)
            if target and after_branch <= int(target[0], 16) < address:
                yield [code[at] for at in range(int(target[0], 16), address, 4)]
            after_branch = address + 4


def cycles(loop: list[str], core: str) -> float:
    options = ("-mtriple=aarch64", f"-mcpu={core}", "-iterations=100")
    report = output_of("llvm-mca", *options, text="\n".join(loop))
    return int(re.findall(r"Total Cycles: +(\d+)", report)[0]) / 100


def require(needs: tuple[str, ...], code: Iterable[str], name: str) -> None:
    listing = "\n".join(code)
    for need in needs:
        if not re.search(rf"^({need})\s.*\bv\d+\.", listing, re.MULTILINE):
            sys.exit(f"{name} has no vector {need}")


def compare(folder: Path, bits: int, function: str, needs: tuple[str, ...], core: str) -> str:
    baseline, neon = (
        max(straight_loops(instructions(folder, target, bits, function)), key=len)
        for target in ("baseline", "neon")
    )
    require(needs, neon, f"the loop of {function} for {bits}-bit keys")
    turns = 1.0
    if function == "partition":  # which is not always unrolled. It compares each vector once
        turns = "".join(neon).count("cmgt") / "".join(baseline).count("cmgt")
    return f"{cycles(baseline, core) * turns:.0f} → {cycles(neon, core):.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--core", default="neoverse-v2")
    arguments = parser.parse_args()
    print(f"Cycles for a turn of each loop on {arguments.core}, baseline → NEON\n")
    print("| Loop | 16-bit keys | 32-bit | 64-bit |\n|---|---|---|---|")
    for function, needs in MODELLED.items():
        cells = [compare(arguments.folder, bits, function, needs, arguments.core) for bits in BITS]
        print(f"| `{function}` | {' | '.join(cells)} |")
    for function, needs in OTHERS.items():
        for bits in BITS:
            code = instructions(arguments.folder, "neon", bits, function)
            require(needs, code.values(), f"{function} for {bits}-bit keys")
    print("\nAlso vectorised:", ", ".join(name.lstrip(string.digits) for name in OTHERS))


if __name__ == "__main__":
    main()
