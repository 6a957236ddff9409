"""Real processes, on loopback."""

import signal
import socket
from pathlib import Path

import numpy as np
import pytest

import ensmix
from ensmix.cli import main
from tests.tiny import (
    assert_same_run,
    await_epochs,
    finish,
    python,
    stopping_at,
    tiny_arguments,
    train_tiny,
)

ALL_DEVICES = {"runtime.devices": None}
LONG = {"train.epochs": 40, "runtime.checkpoint_seconds": 0.2}


@pytest.fixture
def start():
    """Starts a process for each command, in folders of their own: they share no file."""
    started = []

    def start(*commands, devices=1):
        with socket.create_server(("127.0.0.1", 0)) as free:
            flags = [f"--coordinator=127.0.0.1:{free.getsockname()[1]}", "--num-processes=2"]
        for number, command in enumerate(commands):
            Path(f"host{number}").mkdir(exist_ok=True)
            words = "-m", "ensmix.main", *command, *flags, f"--process-id={number}"
            env = {"JAX_NUM_CPU_DEVICES": str(devices)}
            started.append(python(*words, cwd=f"host{number}", env=env))
        return started[-2:]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def test_two_processes_take_over_from_one_and_reach_the_same_run(tiny_run, start):
    with stopping_at(1), pytest.raises(ensmix.PreemptedError):
        train_tiny("host0/run")
    command = tiny_arguments("run", ALL_DEVICES | {"evaluate.batch_size": 77})
    lead, other = map(finish, start(command, command, devices=2))
    run = ensmix.load_run("host0/run")
    assert_same_run(run, tiny_run, tolerance=1e-3)
    ours, theirs = (np.load(r.workdir / "predictions/test.npz") for r in (run, tiny_run))
    np.testing.assert_allclose(ours["member_probs"], theirs["member_probs"], atol=1e-3)

    assert "4 x cpu in 2 processes" in lead[1]
    assert "Resuming after step 2 of epoch 1" in lead[1]
    assert "450 test examples" in lead[0]
    assert not {"epoch", "accuracy"} & set("".join(other).split())
    assert not list(Path("host1").iterdir())


@pytest.mark.slow
def test_sigterm_to_one_stops_both_and_one_process_finishes_the_run(start):
    command = tiny_arguments("run", ALL_DEVICES | LONG)
    lead, other = start(command, command)
    await_epochs("host0/run", 2, lead)
    other.terminate()
    assert "Stopped by SIGTERM" in finish(lead, 143)[1]
    finish(other, 143)
    assert_same_run(train_tiny("host0/run", LONG), train_tiny("unbroken", LONG), tolerance=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("victim", [0, 1])
def test_the_survivor_of_a_kill_says_so_and_nothing_is_lost(start, victim):
    command = tiny_arguments("run", ALL_DEVICES | LONG)
    both = start(command, command)
    await_epochs("host0/run", 12, both[0])
    both[victim].kill()
    errors = finish(survivor := both[1 - victim], None)[1]
    # JAX may notice first, and then aborts the process itself.
    message = {75: "Another process of this run has stopped", -signal.SIGABRT: "another task died"}
    assert message[survivor.returncode] in errors
    assert "Traceback" not in errors

    assert "Resuming" in next(map(finish, start(command, command)))[1]
    assert_same_run(ensmix.load_run("host0/run"), train_tiny("unbroken", LONG), tolerance=1e-3)


@pytest.mark.slow
def test_processes_with_different_configs_are_refused(start):
    for process in start(*(tiny_arguments("run", {"seed": seed}) for seed in (0, 1))):
        assert "Process 1 has another config" in finish(process, 2)[1]


@pytest.mark.slow
def test_a_probed_table_of_streamed_images_in_two_processes(start, tmp_path):
    from tests.tfds_files import write_tfds

    write_tfds(tmp_path / "data")
    keys = {"data.name": "tfds", "data.dataset": "colours", "data.validation_size": 12}
    keys |= {"runtime.stream": True, "probe.enabled": True, "predictor.name": "tt_mixup"}
    keys |= {"train.shared_epochs": 1, "shift.source": "generated", "shift.size": 3}
    flags = tiny_arguments("runs", ALL_DEVICES | keys)[2:]
    command = ["reproduce", "digits", "--seeds=1", "--rows=CAMixup", *flags]
    lead, _ = map(finish, start(command, command))
    assert "Report: " in lead[0]

    run, alone = ensmix.load_run("host0/runs/digits_camixup-paper-seed0"), train_tiny("one", keys)
    assert_same_run(run, alone, tolerance=1e-3)
    for key in ("count", "nll", "adversarial_accuracy", "mixup_loss"):
        expected = alone.results["probe"]["test"][key]
        assert run.results["probe"]["test"][key] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--num-processes=2"], "together"),
        (["--coordinator=node1", "--num-processes=2", "--process-id=0"], "HOST:PORT"),
        (["--coordinator=127.0.0.1:1", "--num-processes=2", "--process-id=2"], "from 0"),
    ],
)
def test_wrong_flags(flags, message, capsys):
    assert main([*tiny_arguments("run"), *flags]) == 2
    assert message in capsys.readouterr().err


_JOINS = """
import sys, jax
from ensmix.runtime import host, processes
host.may_use_accelerator = lambda: True
processes.join(sys.argv[1], 3, int(sys.argv[2]))
print(jax.config.values["jax_cuda_visible_devices"])
"""


def test_processes_that_see_the_same_gpus_share_them_out(tmp_path):
    Path("nvidia-smi").write_text("#!/bin/sh\nprintf 'GPU-%s\\n' $CARDS\n")
    Path("nvidia-smi").chmod(0o755)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    env = {"PATH": str(tmp_path), "CUDA_VISIBLE_DEVICES": "0,1,2,4"}
    started = [
        python("-c", _JOINS, address, str(index), env=env | {"CARDS": cards})
        for index, cards in enumerate(("a b c d e", "f g h i j", "a b c d e"))
    ]
    assert [finish(process)[0].strip() for process in started] == ["0,1", "all", "2,3"]
