"""The command, with real worker processes."""

import ctypes
import faulthandler
import os
import signal
import subprocess
import sys
from unittest import mock

import pytest

from fastops._cpu.backend import CPU
from fastops.apitest import batch, workers
from fastops.apitest.case import run_case
from fastops.apitest.cli import main
from fastops.apitest.logs import LogFolder
from fastops.apitest.outcome import Outcome, Verdict

ACCESS_VIOLATION = 0xC0000005


def config(name):
    return f'paddle.nanmedian(Tensor([5, 8],"float32"), axis=1, name="{name}", )'


def run_sabotaged(parsed, checks, place):
    """In the worker, with a kernel that misbehaves as the case's name says."""
    real, fault = CPU.select, parsed.kwargs.get("name")

    def select(self, *args):
        if fault == "crash":
            faulthandler.disable()
            if os.name == "nt":
                ctypes.windll.kernel32.TerminateProcess(ctypes.c_void_p(-1), ACCESS_VIOLATION)
            import resource

            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            signal.raise_signal(signal.SIGSEGV)
        if fault == "hang":
            sum(range(10**11))  # in C, holding the GIL
        (values, *indices), is_empty = real(*args)
        return (values + (fault == "wrong"), *indices), is_empty

    with mock.patch.object(type(CPU), "select", select):
        return run_case(parsed, checks, place)


def report_place(parsed, checks, place):
    return Verdict(Outcome.PASS, f"{place} {os.getpid()}")


@pytest.fixture
def apitest(tmp_path, capsys):
    def run(lines, *flags):
        path = tmp_path / "configs.txt"
        path.write_text("\n".join(lines))
        status = main([f"--api_config_file={path}", *flags])
        return status, capsys.readouterr().out.splitlines()

    return run


def tags(lines):
    return [line[1 : line.index("]")] for line in lines[:-1]]


def test_the_sample_passes_in_two_workers(capsys):
    assert main(["--sample", "--num_workers_per_gpu=2", "--accuracy=True"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert sorted(tags(lines)) == ["Pass"] * 34 + ["Skip"]
    assert lines[-1] == "35 cases: 34 passed (4 refused by both), 1 skipped, 0 failed"


def test_one_config(capsys):
    assert main(["--api_config", config("fine"), "--paddle_only", "--test_cpu=True"]) == 0
    assert capsys.readouterr().out.splitlines()[0] == f"[Pass] {config('fine')}"


def test_each_fault_costs_one_case_and_stays_in_the_checkpoint(apitest, tmp_path, monkeypatch):
    monkeypatch.setattr(batch, "run_case", run_sabotaged)
    configs = [*map(config, ("wrong", "crash", "hang")), "paddle.log(", config("fine")]
    flags = (f"--log_dir={tmp_path / 'logs'}", "--timeout=1")
    status, lines = apitest(["# a comment", *configs], *flags)
    assert status == 1
    assert tags(lines) == ["accuracy error", "crash", "timeout", "parse error", "Pass"]
    assert ("status 0xC0000005" if os.name == "nt" else f"signal {signal.SIGSEGV.value}") in lines[
        1
    ]
    assert "configs.txt, line 5: " in lines[3]
    assert lines[-1].endswith("4 failed (accuracy error: 1, parse error: 1, timeout: 1, crash: 1)")

    monkeypatch.delattr(workers.Worker, "submit")  # nothing may run again
    status, lines = apitest(configs, *flags)
    assert status == 1
    assert lines[-1].startswith("5 cases (4 from the checkpoint): 1 passed")
    names = ("accuracy_error", "crash", "timeout", "parse_error", "pass")
    assert {path.name: path.read_text() for path in tmp_path.glob("logs/*.txt")} == {
        f"api_config_{name}.txt": f"{text}\n" for name, text in zip(names, configs, strict=True)
    }


def test_an_interrupted_run_resumes(apitest, tmp_path, monkeypatch):
    configs, flag = [config(name) for name in "abcd"], f"--log_dir={tmp_path}"
    with monkeypatch.context() as patch:
        steps = [*map(batch.parse, configs[:2]), KeyboardInterrupt]
        patch.setattr(batch, "parse", mock.Mock(side_effect=steps))
        assert apitest(configs, flag) == (130, [f"[Pass] {text}" for text in configs[:2]])
    with (tmp_path / "checkpoint.jsonl").open("a") as checkpoint:
        checkpoint.write('{"config": "cut sho')
    status, lines = apitest(configs, flag)
    assert (status, lines[:-1]) == (0, [f"[Pass] {text}" for text in configs[2:]])
    assert "(4 from the checkpoint)" in apitest(configs, flag)[1][0]
    assert (tmp_path / "api_config_pass.txt").read_text().splitlines() == configs


def test_a_verdict_is_reused_only_while_it_holds(tmp_path):
    log = LogFolder(tmp_path, "paddle_only on cpu", 5, [])
    for outcome in Outcome:
        log.add(outcome.name, Verdict(outcome))

    def rerun(mode, timeout):
        later = LogFolder(tmp_path, mode, timeout, [])
        return {outcome for outcome in Outcome if later.recall(outcome.name) is None}

    always = {Outcome.SKIP, Outcome.PARSE_ERROR}
    assert rerun("paddle_only on cpu", 5) == always
    assert rerun("paddle_only on cpu", 6) == always | {Outcome.TIMEOUT}
    assert rerun("accuracy on cpu", 5) == set(Outcome)
    log.add("CRASH", Verdict(Outcome.PASS))
    log.close()
    assert not (tmp_path / "api_config_crash.txt").exists()
    assert (tmp_path / "api_config_pass.txt").read_text() == "PASS\nCRASH\n"


def test_bad_lines_are_shown_short_and_as_text(apitest):
    status, lines = apitest(["\x1b[2Jpaddle", f"paddle.log({'1,' * 10**6})"])
    assert status == 1
    assert lines[0].startswith(r"[parse error] \x1b[2Jpaddle")
    assert lines[1].endswith("line 2: the line is longer than 4096 characters")
    assert len(lines[1]) < 500


def test_patterns(tmp_path, capsys):
    for name in ("b1.txt", "a1.txt", "a2.txt"):
        (tmp_path / name).write_text(name[:2])
    assert main([f"--api_config_file_pattern={tmp_path}/a*.txt, {tmp_path}/?1.txt"]) == 1
    shown = [line.split()[2] for line in capsys.readouterr().out.splitlines()[:-1]]
    assert shown == ["a1", "a2", "b1"]


def test_each_gpu_gets_its_own_worker(apitest, monkeypatch):
    monkeypatch.setattr(batch, "run_case", report_place)
    monkeypatch.setattr(workers, "why_unusable", lambda place: "")
    _, lines = apitest(map(config, "abcdef"), "--gpu_ids=1,3")
    seen = sorted({line.partition("# ")[2] for line in lines[:-1]})
    assert [entry.split()[0] for entry in seen] == ["CUDAPlace(index=1)", "CUDAPlace(index=3)"]


@pytest.mark.parametrize(
    ("flags", "places", "accuracy"),
    [
        ([], [None], True),
        (["--gpu_ids=0,1-2", "--num_workers_per_gpu=2"], [0, 1, 2, 0, 1, 2], True),
        (["--gpu_ids=-1", "--test_cpu=False", "--paddle_only=False"], [0, 1, 2], True),
        (["--gpu_ids=1", "--test_cpu", "--paddle_only=True"], [None], False),
        (["--gpu_ids=", "--accuracy=False"], [None], False),
    ],
)
def test_flags(flags, places, accuracy, monkeypatch):
    monkeypatch.setattr(batch, "run_batch", run_batch := mock.Mock())
    monkeypatch.setattr(workers, "why_unusable", lambda place: "absent" * (place.index > 2))
    main(["--sample", *flags])
    settings = run_batch.call_args.args[1]
    assert [getattr(place, "index", None) for place in settings.places] == places
    assert settings.checks.accuracy is accuracy


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "--api_config"),
        (["--api_config= "], "no configs"),
        (["--api_config_file=absent.txt"], "absent.txt"),
        (["--api_config_file_pattern=absent*.txt"], "no file matches 'absent*.txt'"),
        (["--sample", "--accuracy", "--paddle_only"], "choose one"),
        (["--sample", "--test_cpu=maybe"], "True or False"),
        (["--sample", "--timeout=nan"], "above 0"),
        (["--sample", "--required_memory=0"], "above 0"),
        (["--sample", "--num_workers_per_gpu=0"], "from 1 to"),
        (["--sample", "--gpu_ids=3-1"], "ranges"),
        (["--sample", "--gpu_ids=63"], "GPU 63 cannot be used"),
        (["--sample", f"--log_dir={__file__}"], "exists"),
    ],
)
def test_a_run_that_cannot_start_says_why(flags, cause, capsys):
    assert main(flags) == 2
    assert cause in capsys.readouterr().err


def test_without_the_extra_it_says_what_to_install(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "pebble", None)
    assert main(["--sample"]) == 2
    assert 'pip install ".[apitest]"' in capsys.readouterr().err


def test_the_log_folder_loses_no_file_and_no_line(tmp_path):
    good, bad = 'paddle.log(Tensor([2],"float32"))', "paddle.nothing("
    before = {
        "api_config_crash.txt": b"theirs\r\n\xff",
        "api_config_timeout.txt": b"",
        "api_config_pass.txt": b"no end of line",
        "api_config_parse_error.txt": f"# the input\n{bad}\n{good}\n".encode(),
    }
    for name, content in before.items():
        (tmp_path / name).write_bytes(content)
    flags = [f"--api_config_file={tmp_path}/api_config_parse_error.txt", f"--log_dir={tmp_path}"]
    for _ in range(2):
        assert main(flags) == 1
        after = {path.name: path.read_bytes() for path in tmp_path.glob("*.txt")}
        assert after == before | {"api_config_pass.txt": f"no end of line\n{good}\n".encode()}


def test_an_outcome_file_that_is_run_again_stays(tmp_path):
    config, rerun = 'paddle.log(Tensor([9999],"float32"))', tmp_path / "api_config_skip.txt"
    main([f"--api_config={config}", f"--log_dir={tmp_path}", "--required_memory=1e-9"])
    assert main([f"--api_config_file={rerun}", f"--log_dir={tmp_path}"]) == 0
    assert rerun.read_text() == (tmp_path / "api_config_pass.txt").read_text() == config + "\n"


def test_text_that_stdout_cannot_encode(tmp_path):
    path = tmp_path / "configs.txt"
    path.write_text('paddle.log(Tensor([2],"float32"), name="中")\né(', "utf-8")
    command = [sys.executable, "-m", "fastops", "apitest", f"--api_config_file={path}"]
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    output = subprocess.run(command, env=environment, capture_output=True, text=True).stdout
    assert 'name="\\u4e2d"' in output
    assert "2 cases: 1 passed" in output
