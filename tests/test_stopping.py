"""Signals and closed streams end a command cleanly. Each process here signals only itself, or its own group."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import COMMAND, TINY, snapshot, still_clip

from derain_cli.networks.weights import load_model


def run_with(preamble, line):
    """Runs `weatherfix` in a process group of its own, after some code that sets the scene."""
    defaults = "for number in (1, 2, 15): signal.signal(number, signal.SIG_DFL)"  # the test runner may ignore some
    program = f"import os, signal\n{defaults}\n{preamble}\nfrom derain_cli.cli import main\nmain()"
    command = [sys.executable, "-c", program, *line.split()]
    return subprocess.run(command, capture_output=True, text=True, timeout=180, start_new_session=True)


@pytest.mark.parametrize("sent", [signal.SIGHUP, signal.SIGINT, signal.SIGTERM])
def test_a_signal_in_mid_write_leaves_no_draft(cli, sent):
    still_clip("clip.mkv")
    cli("build-gt clip.mkv").assert_ok()
    before = snapshot()
    preamble = f"os.fsync = lambda _: signal.raise_signal({int(sent)})"
    finished = run_with(preamble, "build-gt clip.mkv --video clean.mkv --overwrite")
    assert (finished.returncode, finished.stderr, snapshot()) == (130, "", before)


def test_a_run_under_nohup_outlives_its_terminal(cli, photos):
    preamble = "signal.signal(signal.SIGHUP, signal.SIG_IGN)\nos.fsync = lambda _: signal.raise_signal(signal.SIGHUP)"
    assert run_with(preamble, "synth --kind snow photos pairs").returncode == 0


def test_a_second_ctrl_c_during_the_clean_up_is_quiet_and_leaves_no_draft(cli, photos):
    preamble = """
import shutil
remove = shutil.rmtree
def interrupted_again(*arguments, **options):
    shutil.rmtree = remove
    signal.raise_signal(signal.SIGINT)
def interrupted(_):
    shutil.rmtree = interrupted_again
    signal.raise_signal(signal.SIGINT)
os.fsync = interrupted
"""
    before = snapshot()
    finished = run_with(preamble, "synth --kind snow photos pairs")
    assert (finished.returncode, finished.stderr, snapshot()) == (130, "", before)


@pytest.mark.parametrize("sent", [signal.SIGHUP, signal.SIGTERM])
def test_a_signal_to_the_process_group_spares_the_workers_and_saves(cli, photos, sent):
    preamble = f"""
from derain_cli.training import batches, learner, validation
validation.HELD_OUT_PATCHES = 4
batches.worker_count = lambda device: 1  # as on a GPU
step, steps = learner.Learner.step, []
def signalled(*arguments):
    steps.append(None)
    if len(steps) == 2:
        os.system("kill -{int(sent)} 0")  # torch's workers take a SIGTERM from their own parent in good part
    return step(*arguments)
learner.Learner.step = signalled
"""
    finished = run_with(preamble, f"train sgan {TINY} --steps 50 --out run --quiet")
    assert (finished.returncode, finished.stderr) == (130, "")
    assert load_model("run/last.safetensors").training["step"] == 2


@pytest.mark.parametrize(
    "line", ["models --json", "models", "restore --kind snow photos/0.png -", "restore --kind snow photos out --json"]
)
def test_a_closed_stdout_is_one_line(cli, photos, line):
    finished = subprocess.run(
        [*COMMAND, *line.split()], stderr=subprocess.PIPE, text=True, preexec_fn=lambda: os.close(1)
    )
    assert (finished.returncode, finished.stderr.count("\n")) == (1, 1)
    assert "standard output" in finished.stderr and not Path("out").exists()


def test_a_reader_that_has_gone_is_one_line_and_costs_no_report(cli, photos):
    reading, writing = os.pipe()
    os.close(reading)
    command = [*COMMAND, "eval", "photos", "--targets", "photos", "--csv", "rows.csv"]
    finished = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, text=True)
    os.close(writing)
    assert (finished.returncode, finished.stderr.count("\n"), Path("rows.csv").exists()) == (1, 1, True)
