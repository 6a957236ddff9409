import dataclasses

import flax.linen as nn
import jax
import numpy as np
import pytest
from scipy.special import softmax

from ensmix import InputError, load_config
from ensmix.core.types import Examples
from ensmix.ensembles import BatchEnsemble, Deep
from ensmix.losses import Focal, Loss
from ensmix.networks import MLP
from tests.batches import batch_of
from tests.jobs import trainer_of

RNG = np.random.default_rng(0)
LOGITS = RNG.normal(size=(5, 2, 3)).astype(np.float32)
BATCH = batch_of(LOGITS).replace(targets=RNG.dirichlet(np.ones(3), (5, 2)).astype(np.float32))


def focal(probs, targets, gamma):
    return -(targets * (1 - probs) ** gamma * np.log(probs)).sum(axis=-1)


@pytest.mark.parametrize("gamma", [0, 0.5, 2])
def test_the_focal_loss_is_its_formula_and_has_a_gradient_at_certainty(gamma):
    expected = focal(softmax(LOGITS, axis=-1), BATCH.targets, gamma)
    np.testing.assert_allclose(Focal(gamma=gamma)(LOGITS, BATCH), expected, rtol=1e-5)
    slope = jax.jit(jax.grad(lambda logits: Focal(gamma=gamma)(logits, BATCH).sum()))
    assert np.isfinite(slope(1e4 * LOGITS)).all()


def test_each_ensemble_combines_the_loss_in_its_own_way():
    probs, params = softmax(LOGITS, axis=-1), {"member_logits": np.log([0.8, 0.2])}
    by_member = focal(probs, BATCH.targets, 2).mean(axis=0)
    of_mixture = focal(0.8 * probs[:, 0] + 0.2 * probs[:, 1], BATCH.targets.mean(axis=1), 2)
    for ensemble, expected in [
        (BatchEnsemble(MLP(), 3, size=2), by_member.mean()),
        (Deep(MLP(), 3, size=2), by_member.sum()),
        (BatchEnsemble(MLP(), 3, size=2, learned_weights=True), of_mixture.mean()),
    ]:
        loss = jax.jit(ensemble.loss, static_argnums=3)
        assert loss(params, LOGITS, BATCH, Focal()) == pytest.approx(expected, rel=1e-5)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Unreduced(Loss):
    def __call__(self, logits, batch):
        return logits


class OwnLoss(BatchEnsemble):
    @nn.nowrap
    def loss(self, params, logits, batch, criterion):
        return super().loss(params, logits, batch, criterion) + 7


def first_loss(changes):
    trainer, _ = trainer_of(load_config("moons_ensemble", {"network.widths": ()} | changes))
    state = jax.eval_shape(trainer.init, np.uint32(0))
    labels = np.zeros((4, trainer.ensemble.size), int)
    blank = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), state)
    return jax.jit(trainer.step)(blank, Examples(np.ones((*labels.shape, 2)), *[labels] * 3))[1]


def test_the_step_minimises_the_configs_loss():
    changes = {"ensemble.name": "batch_ensemble", "loss.name": "focal", "loss.gamma": 3}
    assert first_loss(changes) == pytest.approx(np.log(2) / 8)


def test_an_ensemble_with_its_own_loss_is_given_the_configs():
    assert first_loss({"ensemble.name": f"{__name__}:OwnLoss"}) == pytest.approx(np.log(2) + 7)
    focal = first_loss({"ensemble.name": f"{__name__}:OwnLoss", "loss.name": "focal"})
    assert focal == pytest.approx(np.log(2) / 4 + 7)


def test_a_loss_of_the_wrong_shape_is_refused():
    with pytest.raises(InputError, match="one for each row and member"):
        first_loss({"ensemble.name": "single", "loss.name": f"{__name__}:Unreduced"})
