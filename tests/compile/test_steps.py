"""Training steps, compiled for one H100 and for eight."""

import re
import types

import jax
import pytest

from benchmarks.h100 import CIFAR10, compiled, traced_step
from ensmix.config.spec import built_in
from tests.compile.programs import (
    GRADIENTS,
    PARTNERS,
    SMALL,
    assert_sound,
    fitted_predictor,
    small_step,
)

on_one_and_eight = pytest.mark.parametrize("count", [1, 8])
# XLA sends at most 30 MB in one all-reduce, so the paper's gradients take up to three more.
OF_THE_PAPER = PARTNERS | {"all-reduce": 6}


def papers_step(count, dtype="bfloat16"):
    return compiled(traced_step("cifar10_caugmixup", {"train.dtype": dtype}, count))


@pytest.mark.quick
def test_the_papers_step_stays_within_its_budget_on_one():
    step = papers_step(1)
    assert_sound(step, 1, {})
    assert len(step.convolutions) == 84
    assert len(step.having("while")) <= 1  # AugMix's, over the depth of its chains.
    assert len(step.kernels) <= 554
    assert 20e9 < sum(kernel.bytes_moved for kernel in step.kernels) <= 30e9
    assert not [one.text for one in step.having("reduce") if re.search(r"= \(?bf16", one.text)]


@pytest.mark.quick
def test_the_papers_step_sends_only_gradients_and_partners_on_eight():
    assert_sound(papers_step(8), 8, OF_THE_PAPER, rows=128)


@on_one_and_eight
def test_the_papers_step_in_float32(count):
    assert_sound(papers_step(count, "float32"), count, OF_THE_PAPER, rows=128)


@on_one_and_eight
@pytest.mark.parametrize("name", built_in("ensemble"))
def test_each_ensemble(name, count):
    size = {"ensemble.size": 3} if name == "by_part" else {}  # A member for each colour.
    assert_sound(small_step({"ensemble.name": name} | size, count), count, GRADIENTS)


@on_one_and_eight
@pytest.mark.parametrize("name", built_in("augment"))
def test_each_augmentation(name, count):
    needed = GRADIENTS | (PARTNERS if "mixup" in name or name == "cutmix" else {})
    if name == "forgetting_camixup":  # Every device keeps every example's count.
        needed |= {"all-reduce": GRADIENTS["all-reduce"] + 1}
    assert_sound(small_step({"augment.chain": (name,)}, count), count, needed)


@on_one_and_eight
@pytest.mark.parametrize("name", built_in("objective"))
def test_each_objective(name, count, monkeypatch):
    teacher = fitted_predictor("members")
    run = types.SimpleNamespace(predictor=teacher, model=teacher.model, data=CIFAR10)
    monkeypatch.setattr("ensmix.training.setup.load_run", lambda _: run)
    keys = {"distil": {"objective.teacher": "run"}, "adversarial": {"objective.steps": 3}}
    step = small_step({"objective.name": name} | keys.get(name, {}), count)
    assert_sound(step, count, GRADIENTS | (PARTNERS if name == "regmixup" else {}))


@on_one_and_eight
@pytest.mark.parametrize("name", built_in("optimizer"))
def test_each_optimizer(name, count):
    assert_sound(small_step({"optimizer.name": name}, count), count, GRADIENTS)


@on_one_and_eight
def test_the_deterministic_mode(count):
    changes = {"runtime.deterministic": True, "augment.chain": "crop_flip,augmix,camixup"}
    assert_sound(small_step(changes, count), count, GRADIENTS | PARTNERS)


def test_the_deterministic_modes_options_reach_the_compiler(monkeypatch):
    monkeypatch.setattr("ensmix.runtime.tuning._DETERMINISTIC_GPU_OPTIONS", {"no_such": True})
    with pytest.raises(jax.errors.JaxRuntimeError, match="no_such"):
        small_step({"runtime.deterministic": True}, 1)


@on_one_and_eight
def test_accumulation(count):
    needed = {"all-reduce": GRADIENTS["all-reduce"] + 1}  # The epoch's metrics follow the loop.
    assert_sound(small_step({"train.accumulate": 2}, count), count, needed)


@pytest.mark.parametrize(
    "changes", [{"ensemble.sync_batch_norm": True}, {"ensemble.norm_groups": 4}]
)
def test_batch_norm_across_devices_sends_its_sums_once_each_way(changes):
    norms = len(SMALL["network.widths"]) + 1
    needed = {"all-reduce": GRADIENTS["all-reduce"] + 2 * norms + 1}
    assert_sound(small_step(changes, 8), 8, needed)
