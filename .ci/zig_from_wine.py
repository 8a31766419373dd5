"""Takes the place of ziglang's __main__ under Wine, and runs the Linux build of that compiler.

zig.exe locks the files of its cache in a way that Wine has not implemented.
"""

import ctypes
import os
import re
import sys
from pathlib import Path


def for_linux(argument: str) -> bytes:
    drives = os.environ["WINEPREFIX"] + "/dosdevices"
    slashed = argument.replace("\\", "/")
    return re.sub(r"([A-Z]):/", lambda drive: f"{drives}/{drive[1].lower()}:/", slashed).encode()


command = ["env", "-C", os.getcwd(), str(Path(__file__).with_name("zig")), *sys.argv[1:]]
arguments = (ctypes.c_char_p * (len(command) + 1))(*map(for_linux, command))
# Windows' own functions cannot wait for a Linux program.
sys.exit(ctypes.CDLL("ntdll")["__wine_unix_spawnvp"](arguments, True))
