import dataclasses
import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax.traverse_util import flatten_dict
from scipy.special import softmax

from ensmix.augment.chain import Chain
from ensmix.core.dataset import Preprocess
from ensmix.core.types import Examples, Problem
from ensmix.ensembles import Ensemble
from ensmix.ensembles.batch_ensemble import BatchEnsemble
from ensmix.losses.base import CrossEntropy
from ensmix.networks.convnet import ConvNet
from ensmix.networks.mlp import MLP
from ensmix.optim.schedules import StepDecay
from ensmix.optim.sgd import SGD
from ensmix.training.trainer import Trainer


class Biases(Ensemble):
    """Each member's logits are its parameters, so the gradient has a closed form."""

    penalty: float = 0.0

    @nn.compact
    def __call__(self, inputs, *, train):
        logits = self.param("logits", nn.initializers.normal(1), (self.size, self.num_outputs))
        self.sow("losses", "penalty", self.penalty * logits.sum())
        return jnp.broadcast_to(logits, (len(inputs), *logits.shape))


class SummedBiases(Biases):
    member_losses = "sum"


@pytest.mark.parametrize(
    ("kind", "penalty", "weight"), [(Biases, 0, 1 / 2), (SummedBiases, 0, 1), (Biases, 0.3, 1 / 2)]
)
def test_a_step_follows_the_gradient_of_the_loss(kind, penalty, weight):
    trainer = Trainer(
        ensemble=kind(None, 3, size=2, penalty=penalty),
        augmentation=Chain({}),
        loss=CrossEntropy(),
        optimizer=SGD(learning_rate=0.5, momentum=0),
        schedule=StepDecay(),
        preprocess=Preprocess((0,), (1,)),
        problem=Problem(members=2, num_classes=3, num_examples=4, input_shape=(1,)),
        total_steps=1,
    )
    labels = np.array([[0, 1], [0, 2], [1, 2], [0, 2]])
    state = trainer.init(np.uint32(0))
    after, loss = jax.jit(trainer.step)(
        state, Examples(np.zeros((4, 2, 1)), labels, labels, labels)
    )

    logits = np.asarray(state.variables["params"]["logits"])
    probs, frequencies = softmax(logits, axis=1), np.eye(3)[labels].mean(axis=0)
    cross_entropy = -(frequencies * np.log(probs)).sum()
    gradient = weight * (probs - frequencies) + penalty
    assert loss == pytest.approx(weight * cross_entropy + penalty * logits.sum(), rel=1e-5)
    np.testing.assert_allclose(after.variables["params"]["logits"], logits - 0.5 * gradient, 1e-5)
    assert after.metrics.compute()["loss"] == pytest.approx(cross_entropy / 2, rel=1e-5)


@functools.cache
def compiled(network, shape, accumulate):
    trainer = Trainer(
        ensemble=BatchEnsemble(network, 3, size=2, sync_batch_norm=True),
        augmentation=Chain({}),
        loss=CrossEntropy(),
        optimizer=SGD(learning_rate=0.5, l2=0.01),
        schedule=StepDecay(),
        preprocess=Preprocess((0,), (1,)),
        problem=Problem(members=2, num_classes=3, num_examples=6, input_shape=shape),
        total_steps=1,
        accumulate=accumulate,
    )
    return jax.jit(trainer.init), jax.jit(trainer.step)


def stepped(network, inputs, accumulate):
    init, _ = compiled(network, inputs.shape[2:], 1)
    _, step = compiled(network, inputs.shape[2:], accumulate)
    labels = inputs.reshape(len(inputs), 2, -1)[..., :3].argmax(axis=-1)
    return jax.device_get(step(init(np.uint32(0)), Examples(inputs, labels, labels, labels)))


def assert_close(actual, expected):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), actual, expected)


def test_without_batch_norm_accumulation_changes_nothing():
    inputs = np.random.default_rng(0).normal(size=(6, 2, 4))
    assert_close(stepped(MLP((5,)), inputs, 3), stepped(MLP((5,)), inputs, 1))


def test_with_batch_norm_each_pass_has_its_own_statistics():
    inputs, network = np.random.default_rng(0).normal(size=(6, 2, 4, 4, 1)), ConvNet((4,))
    both = stepped(network, inputs, 2)[0].variables
    first, second = (stepped(network, inputs[n::2], 1)[0].variables for n in (0, 1))
    mean = jax.tree.map(lambda a, b: (a + b) / 2, first["params"], second["params"])
    assert_close(both["params"], mean)
    a, b, ours = (v["batch_stats"]["network"]["stem_norm"]["mean"] for v in (first, second, both))
    assert_close(ours, 0.9 * a + b)


@pytest.mark.parametrize("sync", [False, True])
def test_l2_covers_kernels_plain_norms_and_the_heads_bias(sync):
    ensemble = BatchEnsemble(ConvNet((4,)), 2, sync_batch_norm=sync)
    x = jnp.zeros((1, 4, 4, 4, 1))
    params = jax.eval_shape(lambda: ensemble.init(jax.random.key(0), x, train=False))["params"]
    roles = {field.name: field.default for field in dataclasses.fields(SGD)}["l2_roles"]
    decayed = {path[-1] for path in flatten_dict(params) if ensemble.role(path) in roles}
    assert decayed == {"kernel", "bias"} | (set() if sync else {"scale", "offset"})
