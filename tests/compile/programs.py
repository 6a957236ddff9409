"""The programs that are compiled for H100s, and what is wrong with one."""

import collections
import functools

import jax
import numpy as np

from benchmarks.h100 import CIFAR10, compiled, h100s, traced_step
from benchmarks.hlo import COLLECTIVES
from ensmix.config.loading import load_experiment
from ensmix.core.dataset import Split
from ensmix.runtime.devices import Devices
from ensmix.runtime.fitting_splits import FittingSplits
from ensmix.runtime.inference import Inference, jitted
from ensmix.training.setup import build_trainer

ROWS = 64
SMALL = {
    "network.name": "convnet",
    "network.widths": (16, 16),
    "augment.chain": (),
    "train.batch_size": ROWS,
    "train.dtype": "bfloat16",
}
# The count of the rows in the loss, then the sums in bfloat16 and those in float32.
GRADIENTS = {"all-reduce": 3}
# Under mixup, each device's last row takes its partner from the next device.
PARTNERS = {"collective-permute": 1}
# Each row's answer may be gathered: ten classes and an extra one, from up to 16 members.
_ANSWER_VALUES = 11 * 16
_ROW_VALUES = 4 * 32 * 32 * 3  # An image for each member.


def faults(program, rows, needed):
    """`needed` gives the most collectives of each kind, and allows none of any other."""
    found = [
        f"an all-gather of activations: {instruction.text[:200]}"
        for instruction in program.having("all-gather", "all-to-all")
        if instruction.most_values > rows * _ANSWER_VALUES
    ]
    found += [
        f"more than a row of partners: {instruction.text[:200]}"
        for instruction in program.having("collective-permute")
        if instruction.most_values > _ROW_VALUES
    ]
    counts = collections.Counter(instruction.kind for instruction in program.having(*COLLECTIVES))
    return found + [
        f"too many collectives: {count} x {kind}, where {needed.get(kind, 0)} will do"
        for kind, count in counts.items()
        if count > needed.get(kind, 0)
    ]


def assert_sound(program, count, needed, rows=ROWS):
    found = faults(program, rows, needed if count > 1 else {})
    assert not found, "\n".join(found)


def small_step(changes, count):
    return compiled(traced_step("cifar10_be", SMALL | changes, count))


def over_rows(function, using, shape, count):
    """As `Inference` compiles it."""
    devices = h100s(count)

    def replicated(leaf):
        return jax.ShapeDtypeStruct(np.shape(leaf), leaf.dtype, sharding=devices.replicated)

    batch = jax.ShapeDtypeStruct((ROWS, *shape), np.float32, sharding=devices.by_row)
    return compiled(jitted(function, devices).trace(jax.tree.map(replicated, using), batch))


@functools.cache
def fitted_predictor(name):
    """It is fitted on the CPU, to an untrained model that every predictor can use."""
    members = {"ensemble.name": "deep", "ensemble.size": 2, "network.dropout": 0.1}
    experiment = load_experiment("cifar10_be", SMALL | members | {"predictor.name": name})
    trainer, _ = build_trainer(experiment, CIFAR10, h100s(1))
    random = np.random.default_rng(0)
    state = jax.tree.map(
        lambda leaf: random.uniform(0, 0.1, leaf.shape).astype(leaf.dtype),
        trainer.abstract_state,
    )
    images = random.integers(256, size=(40, *CIFAR10.input_shape), dtype=np.uint8)
    splits = dict.fromkeys(
        ("train", "validation", "calibration"), Split(images, np.arange(40) % 10)
    )
    data = FittingSplits(splits, Inference(Devices.first(1), 40))
    model, predictor = trainer.model(state), experiment.make_predictor()
    return predictor.bind(model, predictor.prepare(model, data))
