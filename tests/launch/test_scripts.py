"""The launch scripts against stand-ins. slurm_trial.sh tries Slurm's on a real Slurm."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.tiny import ROOT

AWKWARD = 'gs://bucket/it\'s a $(run) `x` & "more"'

# A VM is a home folder. ssh runs the command there, except that it installs a stand-in.
GCLOUD = """
import os, pathlib, shutil, subprocess, sys
verb, *words = sys.argv[4:]
vm, state = pathlib.Path("vm").absolute(), pathlib.Path("state")
print(verb, *(word for word in words if word == "--spot"), file=open("calls", "a"))
if verb == "list" and vm.exists():
    print(state.read_text())
elif verb == "create":
    vm.mkdir(), state.write_text("READY")
elif verb == "delete":
    shutil.rmtree(vm)
elif verb == "scp":
    shutil.copy(words[0], vm)
elif verb == "ssh":
    command = next(w for w in words if w.startswith("--command=")).removeprefix("--command=")
    if command.endswith("worker.sh install"):
        command = "mkdir -p ensmix-venv/bin && cp ../bin/trainer ensmix-venv/bin/ensmix"
    sys.exit(subprocess.call(command, shell=True, cwd=vm, env=os.environ | {"HOME": str(vm)}))
"""
# It is preempted, then loses a process, and then ends.
TRAINER = """
import json, pathlib, sys
starts = pathlib.Path("../starts")
print(json.dumps(sys.argv[1:]), file=starts.open("a"), flush=True)
count = len(starts.read_text().splitlines())
if count == 1:
    pathlib.Path("../state").write_text("PREEMPTED")
print("the results")
sys.exit([143, 75, 0][count - 1])
"""


def launch(script, *arguments):
    environment = {
        "PATH": f"{Path('bin').absolute()}:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "ENSMIX_POLL_SECONDS": "0.2",
    }
    command = [ROOT / "launch" / script, *arguments]
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=100
    )


@pytest.fixture(autouse=True)
def _stand_ins(tmp_path):
    (tmp_path / "bin").mkdir()
    for name, source in {"gcloud": GCLOUD, "trainer": TRAINER}.items():
        (tmp_path / "bin" / name).write_text(f"#!{sys.executable} -S\n{source}")
        (tmp_path / "bin" / name).chmod(0o755)


@pytest.mark.skipif(sys.platform != "linux", reason="a TPU VM has flock and setsid")
def test_a_spot_tpu_is_replaced_and_the_run_restarted_until_it_ends():
    done = launch("tpu.sh", "--zone=z", "--spot", "run", "train", "--workdir", AWKWARD)
    assert (done.returncode, done.stdout[-12:]) == (0, "the results\n"), done.stderr
    starts = list(map(json.loads, Path("starts").read_text().splitlines()))
    assert starts == [["train", "--workdir", AWKWARD, "--distributed"]] * 3
    calls = [c for c in Path("calls").read_text().splitlines() if c not in ("list", "ssh", "scp")]
    assert calls == ["create --spot", "delete", "create --spot"]
    assert Path("vm/ensmix/experiments/cifar10_caugmixup.py").exists()


def test_a_dry_run_prints_commands_that_a_shell_would_take_and_runs_none():
    options = "--zone=z", "--project=p", "--type=v6e-16", "--dry-run"
    done = launch("tpu.sh", *options, "run", "reproduce", "view-2", f"--workdir={AWKWARD}")
    commands = [shlex.split(line) for line in done.stdout.splitlines()]
    gcloud = {words[4]: words[5:] for words in commands if words[0] == "gcloud"}
    assert list(gcloud) == ["list", "create", "scp", "ssh"]
    assert gcloud["create"][1:3] == ["--accelerator-type=v6e-16", "--version=v2-alpha-tpuv6e"]
    assert all(words[-2:] == ["--zone=z", "--project=p"] for words in gcloud.values())
    assert f"--workdir={AWKWARD}" in shlex.split(gcloud["ssh"][2].removeprefix("--command="))
    assert not Path("calls").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tpu.sh", "create"], "Give --zone"),
        (["tpu.sh", "--zone", "z", "create"], "--NAME=VALUE"),
        (["tpu.sh", "--zone=z", "--spot", "run", "train"], "loses its disk"),
        (["tpu.sh", "--zone=z", "run", "train", f"--config={__file__}:cpu"], "not reach the VM"),
        (["slurm_table.sh", "digits"], "-- TABLE"),
        (["gpus.sh", "train", "--config=digits_be"], "0,1,2,3"),
        (["gpus.sh", "99", "list"], "finds no GPU"),
    ],
)
def test_mistakes(arguments, message):
    done = launch(*arguments)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
