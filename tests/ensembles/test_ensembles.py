import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax.traverse_util import flatten_dict
from scipy import ndimage
from scipy.spatial import distance
from scipy.special import softmax
from scipy.stats import norm

from ensmix import InputError, load_config, train
from ensmix.augment.chain import Chain
from ensmix.core.dataset import Preprocess
from ensmix.core.types import Examples, Problem
from ensmix.ensembles.batch_ensemble import BatchEnsemble
from ensmix.ensembles.deep import Deep
from ensmix.ensembles.mimo import MIMO
from ensmix.ensembles.multi_view import MultiView
from ensmix.ensembles.rank1_bayesian import Rank1Bayesian
from ensmix.ensembles.repelling import Repelling
from ensmix.ensembles.single import Single
from ensmix.losses.base import CrossEntropy
from ensmix.networks.convnet import ConvNet
from ensmix.networks.mlp import MLP
from ensmix.optim.schedules import StepDecay
from ensmix.optim.sgd import SGD
from ensmix.predictors.members import Members
from ensmix.training.trainer import Trainer

NETWORK = ConvNet((4,))
RNG = np.random.default_rng(0)
LABELS = RNG.integers(3, size=(6, 2))
EXAMPLES = Examples(RNG.random((6, 2, 4, 4, 1), np.float32), LABELS, LABELS, LABELS)


def trainer_of(ensemble):
    return Trainer(
        ensemble=ensemble,
        augmentation=Chain({}),
        loss=CrossEntropy(),
        optimizer=SGD(learning_rate=0.5, l2=0.01),
        schedule=StepDecay(),
        preprocess=Preprocess((0,), (1,)),
        problem=Problem(
            members=ensemble.size, num_classes=3, num_examples=6, input_shape=(4, 4, 1)
        ),
        total_steps=1,
    )


def test_each_member_of_a_deep_ensemble_trains_as_if_alone():
    deep, single = trainer_of(Deep(NETWORK, 3, size=2)), trainer_of(Single(NETWORK, 3))
    before = jax.jit(deep.init)(np.uint32(0))
    after, _ = jax.jit(deep.step)(before, EXAMPLES)
    blank, features = jax.jit(single.init)(np.uint32(0)), deep.model(after).features

    def member(state, k):
        return {kind: tree[f"member_{k}"] for kind, tree in state.variables.items()}

    kernels = [member(before, k)["params"]["network"]["stem"]["kernel"] for k in range(2)]
    assert not np.allclose(*kernels)
    for k in range(2):
        own = jax.tree.map(lambda column, k=k: column[:, k : k + 1], EXAMPLES)
        alone, _ = jax.jit(single.step)(blank.replace(variables=member(before, k)), own)
        jax.tree.map(
            lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5),
            member(after, k),
            alone.variables,
        )
        x = EXAMPLES.inputs[:, 0]
        expected = jax.jit(single.model(alone).features)(x)[:, 0]
        np.testing.assert_allclose(jax.jit(features)(x)[:, k], expected, atol=1e-4)


def test_learned_weights_follow_the_mixtures_loss_and_weight_the_prediction():
    trainer = trainer_of(BatchEnsemble(NETWORK, 3, size=2, learned_weights=True))
    state, weights = jax.jit(trainer.init)(np.uint32(0)), np.array([0.8, 0.2], np.float32)
    state.variables["params"]["member_logits"] = jnp.log(weights)
    tiled = jax.tree.map(lambda column: column[:, [0, 0]], EXAMPLES)
    after, loss = jax.jit(trainer.step)(state, tiled)

    logits, _ = trainer.ensemble.apply(state.variables, tiled.inputs, train=True, mutable=True)
    of_true_class = softmax(np.asarray(logits), axis=-1)[range(6), :, LABELS[:, 0]]
    mixture = of_true_class @ weights
    assert loss == pytest.approx(-np.log(mixture).mean(), rel=1e-5)
    gradient = weights - (of_true_class * weights / mixture[:, None]).mean(axis=0)
    moved = after.variables["params"]["member_logits"] - np.log(weights)
    np.testing.assert_allclose(moved, -0.5 * 1.9 * gradient, atol=1e-5)

    prediction = Members().predict(trainer.model(state), {}, None, EXAMPLES.inputs[:, 0])
    expected = np.einsum("bkc,k->bc", np.exp(prediction.members), weights)
    np.testing.assert_allclose(np.exp(prediction.log_probs), expected, atol=1e-6)


def test_learned_weights_need_every_member_to_see_every_image():
    with pytest.raises(InputError, match="sampler to tiled"):
        BatchEnsemble(NETWORK, 3, sampler="dealt", learned_weights=True)


def test_mimo_joins_channels_and_sums_its_heads_losses():
    trainer = trainer_of(MIMO(MLP(()), 3, size=2))
    state = jax.jit(trainer.init)(np.uint32(0))
    joined = np.concatenate(EXAMPLES.inputs.swapaxes(0, 1), axis=-1).reshape(6, -1)
    logits = (joined @ np.asarray(state.variables["params"]["head"]["kernel"])).reshape(6, 2, 3)
    losses = -np.log(np.take_along_axis(softmax(logits, axis=-1), LABELS[..., None], -1))
    assert jax.jit(trainer.step)(state, EXAMPLES)[1] == pytest.approx(losses.mean(0).sum(), 1e-5)


def test_repelling_adds_the_mean_squared_cosine_of_the_members_factors():
    plain, repelling = (
        trainer_of(BatchEnsemble(NETWORK, 3, size=2)),
        trainer_of(Repelling(NETWORK, 3, size=2, repulsion=3)),
    )
    state = jax.jit(plain.init)(np.uint32(0))
    factors = [v for k, v in flatten_dict(state.variables["params"]).items() if k[-1] in ("r", "s")]
    expected = np.mean([(1 - distance.cosine(*factor)) ** 2 for factor in factors])
    without, with_it = (jax.jit(one.step)(state, EXAMPLES)[1] for one in (plain, repelling))
    assert with_it - without == pytest.approx(3 * expected, rel=1e-4)


@pytest.mark.parametrize(
    ("settings", "views"),
    [
        ({}, [(0, False), (0, True), (1, False), (1, True), (-1, False)]),
        ({"mirror": False, "offset": 2}, [(0, False), (2, False), (-2, False), (4, False)]),
    ],
)
@pytest.mark.parametrize("train", [False, True])
def test_multi_view_is_a_batch_ensemble_of_moved_and_mirrored_images(settings, views, train):
    plain = BatchEnsemble(MLP(()), 3, size=len(views))
    images = RNG.random((2, len(views), 6, 7, 3), np.float32)
    variables = plain.init(jax.random.key(0), images, train=False)

    seen = np.empty_like(images)
    for k, (pixels, mirrored) in enumerate(views):
        moved = ndimage.shift(images[:, k], (0, -pixels, -pixels, 0), order=0, mode="mirror")
        seen[:, k] = moved[:, :, ::-1] if mirrored else moved
    logits = MultiView(MLP(()), 3, size=len(views), **settings).apply(
        variables, images, train=train
    )
    np.testing.assert_allclose(logits, plain.apply(variables, seen, train=train), atol=1e-6)


def test_multi_view_needs_images():
    with pytest.raises(InputError, match="MultiView works only on images"):
        train(load_config("moons_ensemble:smoke", {"ensemble.name": "multi_view"}))


def linear_bayesian(**settings):
    trainer = trainer_of(Rank1Bayesian(MLP(()), 3, size=2, deviation=0.2, **settings))
    state = jax.jit(trainer.init)(np.uint32(0))
    return trainer, state, jax.device_get(state.variables["params"]["head"])


def test_the_bayesian_kl_term_is_annealed_and_divided_by_the_examples():
    trainer, state, head = linear_bayesian(num_examples=50, total_passes=4, annealing=0.5)
    points, weights = np.polynomial.hermite_e.hermegauss(10)
    divergence = 0
    for mean in np.concatenate([head["r"]["mean"], head["s"]["mean"]], axis=1).ravel():
        draws = mean + 0.2 * points
        log_ratio = norm.logpdf(draws, mean, 0.2) - norm.logpdf(draws, 1, 0.1)
        divergence += np.average(log_ratio, weights=weights)

    variables = state.variables
    for weight in (0.5, 1, 1):
        _, new = trainer.ensemble.apply(variables, EXAMPLES.inputs, train=True, mutable=True)
        sown = sum(jax.tree.leaves(new["losses"]))
        assert sown == pytest.approx(weight * divergence / 2 / 50, rel=1e-4)
        variables = variables | {"progress": new["progress"]}


def test_the_bayesian_factors_are_drawn_for_each_example_and_predict_by_their_means():
    trainer, state, head = linear_bayesian()
    x, r, s = EXAMPLES.inputs[0, 0].ravel(), head["r"]["mean"], head["s"]["mean"]
    mean = (x * s) @ head["kernel"] * r
    within = (0.2 * x) ** 2 @ head["kernel"] ** 2
    variance = within * (r**2 + 0.2**2) + (0.2 * mean / r) ** 2

    copies = np.tile(x, (20_000, 2, 1))
    drawn = trainer.ensemble.apply(
        state.variables, copies, train=True, rngs={"sample": jax.random.key(0)}
    )
    np.testing.assert_allclose(drawn.mean(axis=0), mean, atol=0.02)
    np.testing.assert_allclose(drawn.var(axis=0), variance, rtol=0.06)
    model = trainer.model(state)
    np.testing.assert_allclose(model.logits(x[None])[0], mean, atol=1e-5)
    first, second = model.logits(copies[:2, 0], jax.random.key(0))
    np.testing.assert_array_equal(first, second)
    assert not np.allclose(first, mean, atol=0.01)
