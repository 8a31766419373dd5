"""The command line of ``python -m fastops apitest``."""

import argparse
import re
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fastops.apitest import sources
from fastops.places import HOST, CUDAPlace, Place

_EXTRA = ("ml_dtypes", "pebble", "tqdm")
_MAX_GPUS = 64
_MAX_WORKERS = 256
_MAX_AMOUNT = 1e9  # of GB or seconds


def main(argv: list[str]) -> int:
    """Return 0 if no case failed, 1 if one did, 2 if the run was not possible, 130 on Ctrl-C."""
    parser = _parser()
    try:
        return _run(parser, parser.parse_args(argv))
    except SystemExit as stop:
        return int(stop.code or 0)
    except OSError as error:
        print(f"{parser.prog}: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Interrupted. A run with the same --log_dir resumes.", file=sys.stderr)
        return 130


def _run(parser: argparse.ArgumentParser, flags: argparse.Namespace) -> int:
    if missing := [name for name in _EXTRA if find_spec(name) is None]:
        raise OSError(
            f"it needs {', '.join(missing)}, from the apitest extra of fastops-array. "
            'In a checkout of fastops, run: pip install ".[apitest]"'
        )
    from fastops.apitest.batch import Settings, run_batch
    from fastops.apitest.case import Checks

    if flags.accuracy and flags.paddle_only:
        parser.error("choose one of --accuracy and --paddle_only")
    if flags.accuracy is False and flags.paddle_only is False:
        parser.error("--accuracy and --paddle_only are both off, which leaves nothing to do")
    files = _files(flags)
    lines = list(sources.lines_of(flags.api_config or "", "--api_config"))
    lines += [line for path in files for line in sources.lines_of_file(path)]
    if not lines:
        raise OSError("no configs to run: there are only blank lines and comments")
    accuracy = not flags.paddle_only and flags.accuracy is not False
    devices = [HOST] if flags.test_cpu or not flags.gpu_ids else _gpus(flags.gpu_ids)
    settings = Settings(
        Checks(accuracy, flags.required_memory),
        devices * flags.num_workers_per_gpu,
        flags.timeout,
        flags.log_dir,
        files,
    )
    return 0 if run_batch(lines, settings) else 1


def _files(flags: argparse.Namespace) -> list[Path]:
    if flags.api_config_file_pattern is not None:
        return list(dict.fromkeys(sources.matching_files(flags.api_config_file_pattern)))
    return [] if flags.api_config_file is None else [flags.api_config_file]


def _gpus(ids: list[int]) -> list[Place]:
    from fastops.apitest.workers import why_unusable

    wants_all = ids == [-1]
    places: list[Place] = []
    for index in range(_MAX_GPUS) if wants_all else ids:
        if cause := why_unusable(CUDAPlace(index)):
            if wants_all and places:
                break
            raise OSError(f"GPU {index} cannot be used ({cause}). --test_cpu runs on the CPU")
        places.append(CUDAPlace(index))
    return places


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m fastops apitest",
        description="Run calls written in PaddleAPITest's notation, one a line.",
        allow_abbrev=False,
    )
    source = parser.add_mutually_exclusive_group(required=True).add_argument
    source("--api_config", metavar="CALL", help="one config")
    source("--api_config_file", metavar="FILE", type=Path, help="a file of configs")
    source("--api_config_file_pattern", metavar="GLOBS", help="patterns, separated by commas")
    source(
        "--sample",
        dest="api_config_file",
        action="store_const",
        const=sources.SAMPLE,
        help="the configs that come with fastops",
    )
    add = parser.add_argument
    switch: dict[str, Any] = {"nargs": "?", "const": True, "type": _boolean, "metavar": "BOOL"}
    add("--accuracy", **switch, help="compare with a NumPy reference (the default)")
    add("--paddle_only", **switch, help="only run each call, forward and backward")
    add("--test_cpu", **switch, help="run on the CPU, even with --gpu_ids")
    add("--gpu_ids", type=_gpu_ids, metavar="IDS", help="0,2 or 0-3, or -1 for all (default: CPU)")
    add(
        "--num_workers_per_gpu",
        type=_worker_count,
        default=1,
        metavar="N",
        help="processes for each GPU, or for the CPU (default: %(default)s)",
    )
    add(
        "--required_memory",
        type=_amount,
        default=4,
        metavar="GB",
        help="skip a case that needs more (default: %(default)s)",
    )
    add(
        "--timeout",
        type=_amount,
        default=600,
        metavar="SECONDS",
        help="for each case (default: %(default)s)",
    )
    add("--log_dir", type=Path, metavar="FOLDER", help="write outcomes here, and resume from it")
    return parser


def _boolean(text: str) -> bool:
    if text.lower() in ("true", "1", "yes", "y"):
        return True
    if text.lower() in ("false", "0", "no", "n"):
        return False
    raise argparse.ArgumentTypeError(f"{text!r} must be True or False")


def _amount(text: str) -> float:
    try:
        if 0 < float(text) <= _MAX_AMOUNT:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} must be a number above 0, up to {_MAX_AMOUNT:g}")


def _worker_count(text: str) -> int:
    if text.isdecimal() and 1 <= int(text) <= _MAX_WORKERS:
        return int(text)
    raise argparse.ArgumentTypeError(f"{text!r} must be an integer from 1 to {_MAX_WORKERS}")


def _gpu_ids(text: str) -> list[int]:
    if text.strip() == "-1":
        return [-1]
    ids: set[int] = set()
    for part in filter(None, map(str.strip, text.split(","))):
        found = re.fullmatch(r"([0-9]+)(?:-([0-9]+))?", part)
        if not found or not int(found[1]) <= int(found[2] or found[1]) < _MAX_GPUS:
            raise argparse.ArgumentTypeError(
                f"{text!r} must be -1, or numbers and ranges below {_MAX_GPUS}, such as 0,2-3"
            )
        ids.update(range(int(found[1]), int(found[2] or found[1]) + 1))
    return sorted(ids)
