"""`python -m fastops`"""

import argparse
import sys

import fastops
from fastops import _demo


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m fastops", description=fastops.__doc__)
    parser.add_argument("--version", action="version", version=fastops.__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("demo", help="time a median composite beside NumPy")
    commands.add_parser("apitest", help="run API configurations", add_help=False)
    if argv[:1] == ["apitest"]:
        from fastops.apitest.cli import main as run_configs

        return run_configs(argv[1:])
    parser.parse_args(argv)
    return _demo.main()


if __name__ == "__main__":
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    sys.exit(main(sys.argv[1:]))
