"""A training step on the accelerator beside the CPU's, from the same weights and examples."""

import dataclasses

import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

from ensmix import load_config
from ensmix.config.spec import built_in
from ensmix.core.types import Examples
from ensmix.metrics import LabelledPredictions
from ensmix.runtime.tuning import compiler_options, run_once_options
from ensmix.training.job import sharded_step
from tests.jobs import trainer_of

ROWS, CLASSES = 64, 10
SMALL = {
    "network.name": "convnet",
    "augment.chain": (),
    "ensemble.sampler": "tiled",
    "train.batch_size": ROWS,
}
CONVOLUTIONS = {"network.widths": (8,)}
LINEAR = {"network.name": "mlp", "network.widths": ()}
NETWORKS = {
    "wide_resnet": {"network.name": "wide_resnet", "network.depth": 10, "network.width": 1},
    "whitened_net, muon": {
        "network.name": "whitened_net",
        "network.widths": (8,),
        "network.residuals": 1,
        "optimizer.name": "muon",
    },
    "resnet, accumulated": {
        "network.name": "resnet",
        "network.blocks": (1,),
        "network.width": 8,
        "network.stem": "imagenet",
        "train.accumulate": 2,
    },
    "vit, adamw": {
        "network.name": "vit",
        "network.width": 16,
        "network.depth": 1,
        "network.heads": 2,
        "network.hidden": 16,
        "network.patch": 7,
        "network.grid": 3,
        "optimizer.name": "adamw",
    },
}


def error(actual, expected):
    """As a share of the size of `expected`, over all the leaves."""
    actual, expected = (np.asarray(ravel_pytree(tree)[0], float) for tree in (actual, expected))
    return np.linalg.norm(actual - expected) / max(np.linalg.norm(expected), 1e-30)


def trainer_for(devices, changes):
    return trainer_of(load_config("cifar10_be", SMALL | changes), devices)[0]


def start(cpu, changes):
    """A state in which the gates that adapt are open, and a batch."""
    trainer, random = trainer_for(cpu, changes), np.random.default_rng(0)
    members = trainer.ensemble.size
    quickly = run_once_options(cpu, 0)
    state = jax.jit(trainer.init, out_shardings=cpu.replicated, compiler_options=quickly)(
        np.uint32(0)
    )
    sure = random.dirichlet(np.full(CLASSES, 0.1), (200, members)).astype(np.float32)
    guesses = LabelledPredictions(
        probs=sure.mean(axis=1), member_probs=sure, labels=np.arange(200) % CLASSES
    )
    state = jax.device_get(state)
    # A layer that starts at zero would pass no gradient to those before it.
    params = jax.tree.map(
        lambda x: x + 0.01 * random.standard_normal(x.shape, x.dtype), state.variables["params"]
    )
    state = state.replace(variables=state.variables | {"params": params})
    state = state.replace(augment=trainer.augmentation.adapt(state.augment, guesses))
    index = np.arange(ROWS * members, dtype=np.int32).reshape(ROWS, members)
    labels = random.integers(CLASSES, size=index.shape, dtype=np.int32)
    inputs = (255 * random.random((ROWS, members, 32, 32, 3)) ** 2).astype(np.uint8)
    return state, Examples(inputs=inputs, labels=labels, index=index, group=labels)


def stepped(devices, changes, state, examples):
    trainer = trainer_for(devices, changes)
    arguments = devices.replicate(state).packed(), devices.shard(examples)
    # On a CPU, optimising would be most of the time.
    step = sharded_step(trainer, devices).lower(*arguments).compile(run_once_options(devices, 0))
    packed, loss = step(*arguments)
    after, loss = jax.device_get((trainer.unpacked(packed), loss))
    moved = jax.tree.map(np.subtract, after.variables, state.variables)
    assert any(map(np.any, jax.tree.leaves(moved["params"]))), "There is no step to compare."
    return {"loss": loss, **moved, "augment": after.augment}


def assert_same_step(accelerator, cpu, changes):
    """With exact products, so that the tolerance can be tight."""
    state, examples = start(cpu, changes)
    with jax.default_matmul_precision("highest"):
        actual, expected = (stepped(on, changes, state, examples) for on in (accelerator, cpu))
    errors = {name: error(actual[name], expected[name]) for name in expected}
    assert max(errors.values()) < 1e-2, errors
    assert errors["loss"] < 1e-3, errors


@pytest.mark.parametrize("name", built_in("ensemble"))
def test_each_ensemble(accelerator, cpu, name):
    size = {"ensemble.size": 3} if name == "by_part" else {}  # A member for each colour.
    assert_same_step(accelerator, cpu, CONVOLUTIONS | {"ensemble.name": name} | size)


@pytest.mark.parametrize("name", built_in("augment"))
def test_each_augmentation(accelerator, cpu, name):
    assert_same_step(accelerator, cpu, LINEAR | {"augment.chain": (name,)})


@pytest.mark.parametrize("name", built_in("loss"))
def test_each_loss(accelerator, cpu, name):
    assert_same_step(accelerator, cpu, LINEAR | {"loss.name": name})


@pytest.mark.parametrize("name", NETWORKS)
def test_networks_with_deterministic_operations(accelerator, cpu, name):
    assert_same_step(dataclasses.replace(accelerator, deterministic=True), cpu, NETWORKS[name])


def test_the_papers_method_at_the_default_precision_and_in_bfloat16(accelerator, cpu):
    changes = NETWORKS["wide_resnet"] | {"augment.chain": "crop_flip,augmix,camixup"}
    state, examples = start(cpu, changes)
    expected = stepped(cpu, changes, state, examples)
    for dtype in ("float32", "bfloat16"):
        actual = stepped(accelerator, changes | {"train.dtype": dtype}, state, examples)
        assert error(actual["loss"], expected["loss"]) < 0.01, dtype
        assert error(actual["params"], expected["params"]) < 0.3, dtype


@pytest.mark.parametrize("name", ["batch_ensemble", "deep", "mimo", "rank1_bayesian"])
def test_the_head_is_exact_at_the_default_precision(accelerator, cpu, name):
    """A product in TensorFloat-32 would be off by about 3e-4, and one in bfloat16 by 2e-3."""
    changes = LINEAR | {"ensemble.name": name}
    state, examples = start(cpu, changes)

    def logits(devices):
        model = devices.replicate(trainer_for(devices, changes).model(state))
        inputs = devices.shard(examples.inputs[:, 0] / np.float32(255))
        function = jax.jit(type(model).logits, compiler_options=compiler_options(devices))
        return jax.device_get(function(model, inputs))

    assert error(logits(accelerator), logits(cpu)) < 3e-5
