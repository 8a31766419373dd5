"""Runs code in a new interpreter."""

import os
import subprocess
import sys
import textwrap


def run_python(code, before="", **environment):
    prelude = before + "\nimport os, sys, time, numpy as np, fastops\n"
    inherited = {k: v for k, v in os.environ.items() if not k.endswith(("_THREADS", "OPS_CPU"))}
    done = subprocess.run(
        [sys.executable, "-W", "ignore", "-c", prelude + textwrap.dedent(code)],
        env=inherited | environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    return (done.stdout + done.stderr).strip()
