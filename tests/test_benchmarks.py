import json
import sys
import time

import jax
import jax.numpy as jnp
import pytest

from benchmarks.accelerator_table import page
from benchmarks.flops import forward_flops
from benchmarks.trials import Outcome, Trial, outcomes_in, run_trials
from ensmix.ensembles.single import Single
from ensmix.networks.wide_resnet import WideResNet
from tests.tiny import finish, python


@pytest.mark.parametrize(("depth", "width"), [(10, 1), (16, 4)])
def test_the_arithmetic_is_that_of_the_networks_convolutions(depth, width):
    network, x = Single(WideResNet(depth, width), 10), jnp.zeros((1, 1, 32, 32, 3))
    traced = jax.make_jaxpr(lambda: network.init_with_output(jax.random.key(0), x, train=False))()
    convolutions = [e for e in traced.eqns if e.primitive.name == "conv_general_dilated"]
    products = sum(
        e.outvars[0].aval.size * e.invars[1].aval.size // e.invars[1].aval.shape[-1]
        for e in convolutions
    )
    assert forward_flops(depth, width) == 2 * products


@pytest.mark.slow
def test_the_step_benchmark_prints_its_line():
    process = python("-m", "benchmarks.step", "--depth=10", "--width=1", "--images=2")
    line = json.loads(finish(process, timeout=300)[0])
    assert (line["depth"], line["members"], line["dtype"]) == (10, 4, "float32")
    assert line["train_member_images_per_s"] > 0 < line["predict_member_images_per_s"]


@pytest.mark.slow
def test_the_epoch_benchmark_prints_its_line():
    tiny = ("--images=400", "--epochs=2", "--widths=4")
    process = python("-m", "benchmarks.overheads", "epoch", *tiny, env={"JAX_NUM_CPU_DEVICES": "1"})
    line = json.loads(finish(process, timeout=300)[0])
    assert line["epoch_s"] > 0 < line["bare_s"]


def test_trials_go_on_past_a_failure_and_a_hang_and_later_redo_only_those(tmp_path):
    def trial(name, code, minutes=1):
        return Trial(name, [sys.executable, "-c", code], minutes)

    trials = [
        trial("fails", "1 / 0"),
        trial("hangs", "import time; time.sleep(600)", minutes=0.005),
        Trial("absent", ["./no such program"], 1),
        trial("works", """print('{"rate": 2}'); print("A last word.")"""),
    ]
    deadline = time.monotonic() + 600

    def statuses(outcomes):
        return [outcome.status.partition(":")[0] for outcome in outcomes]

    running = run_trials(trials, tmp_path, deadline)
    assert next(running) == outcomes_in(tmp_path)["fails"]
    assert outcomes_in(tmp_path)["fails"].status == "failed: ZeroDivisionError: division by zero"
    assert statuses(running) == ["out of time", "failed", "done"]
    assert outcomes_in(tmp_path)["works"].figures == {"rate": 2}
    assert statuses(run_trials(trials, tmp_path, deadline)) == ["out of time", "failed", "failed"]
    assert outcomes_in(tmp_path)["hangs"].seconds >= 0.6
    assert not [*run_trials(trials, tmp_path, time.monotonic())]


def test_the_goals_are_judged_by_the_fastest_peer_and_the_best_validation():
    def step(rate, **others):
        figures = {"train_member_images_per_s": rate, "library": "", "peak_gb": 1, "compile": None}
        return Outcome("done", 1, figures | {"device": "gpu"} | others)

    def run(nll, accuracy, minutes):
        test = {"ensemble": {"accuracy": accuracy, "ece": 0.001}}
        results = {"validation": {"ensemble": {"nll": nll}}, "test": test}
        return Outcome("done", 60 * minutes, {"results": results})

    outcomes = {
        "step-bfloat16": step(140, first_losses=[2, 1]),
        "step-bfloat16-graphs": step(150, first_losses=[2, 1.1]),
        "peer-compiled": step(50, compile="default"),
        "peer-eager": step(100),
        "peer-elsewhere": step(200, device="cpu"),
        "slow": run(0.1, 0.99, 11),
        "chosen": run(0.2, 0.97, 9),
        "lucky": run(0.3, 0.98, 9),
        "last": Outcome(),
    }
    text = page(dict.fromkeys(("count", "kind", "jax", "python", "tiny"), 0), outcomes)
    assert "1.40 times the rate of the peer at its fastest (peer-eager)" in text
    assert "chosen has the lowest" in text
    assert (text.count("is missed"), text.count("is met")) == (2, 0)
    assert "10.00%, so the results are **not** the same" in text
    assert "| last | not run |" in text
