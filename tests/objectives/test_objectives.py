"""Each objective against its paper's formula, on linear members whose gradients are known."""

import dataclasses
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import log_softmax, softmax
from scipy.stats import entropy

import ensmix
from ensmix import InputError
from ensmix.augment import Augmentation, AugMix, Mixup
from ensmix.augment.chain import Chain
from ensmix.config.spec import built_in
from ensmix.core.attack import attacked
from ensmix.core.context import Context
from ensmix.core.dataset import Preprocess
from ensmix.core.types import Examples, Problem
from ensmix.ensembles import Ensemble
from ensmix.losses.base import CrossEntropy
from ensmix.objectives import Objective
from ensmix.objectives.adversarial import Adversarial
from ensmix.objectives.distil import Distil
from ensmix.objectives.jsd import JSD
from ensmix.objectives.member_jsd import MemberJSD
from ensmix.objectives.regmixup import RegMixup
from ensmix.optim.schedules import StepDecay
from ensmix.optim.sgd import SGD
from ensmix.training.trainer import Trainer
from tests.jobs import prepared
from tests.photo_files import write_photos
from tests.tiny import assert_same_run, stopping_at, train_tiny

RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(0.02, 0.98, (6, 2, 8, 8, 1)).astype(np.float32)
LABELS = RANDOM.integers(10, size=(6, 2))
EXAMPLES, TARGETS = Examples(X, LABELS, LABELS, LABELS), np.eye(10)[LABELS]


class Linear(Ensemble):
    """It also keeps the mean of what it last trained on, as batch norm would."""

    @nn.compact
    def __call__(self, inputs, *, train):
        kernel = self.param("kernel", nn.initializers.normal(0.3), (self.size, 64, 10))
        mean = self.variable("batch_stats", "mean", jnp.zeros, ())
        if train:
            mean.value = inputs.mean()
        return jnp.einsum("bkd,kdc->bkc", inputs.reshape(-1, self.size, 64), kernel)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Watched(Objective):
    """Keeps the batches of another objective's pass."""

    inner: Objective
    seen: list

    def __call__(self, batch, model):
        together = model.together

        def watch(*batches):
            jax.debug.callback(self.seen.append, batches)
            return together(*batches)

        model.together = watch
        return self.inner(batch, model)


def stepped(objective, links=(), accumulate=1):
    """The loss, the batches that the model saw, its kernel, and the state after the step."""
    trainer = Trainer(
        ensemble=Linear(None, 10, size=2),
        augmentation=Chain(objective.completed(dict(links), Context())),
        loss=CrossEntropy(),
        objective=Watched(inner=objective, seen=(seen := [])),
        optimizer=SGD(learning_rate=0.5, momentum=0),
        schedule=StepDecay(),
        preprocess=Preprocess((0,), (0.5,)),
        problem=Problem(members=2, num_classes=10, num_examples=6, input_shape=(8, 8, 1)),
        total_steps=1,
        accumulate=accumulate,
    )
    state = trainer.init(np.uint32(0), objective.load())
    after, loss = jax.jit(trainer.step)(state, EXAMPLES)
    jax.effects_barrier()
    kernel = np.asarray(state.variables["params"]["kernel"])
    return float(loss), jax.device_get(seen[-1]), kernel, after


def logits_of(inputs, kernel):
    return np.einsum("bkd,kdc->bkc", 2 * np.reshape(inputs, (-1, 2, 64)), kernel)


def cross_entropy(inputs, kernel, targets=TARGETS):
    return -(targets * log_softmax(logits_of(inputs, kernel), axis=-1)).sum(axis=-1).mean()


def divergence(probs):
    return np.mean([entropy(p, np.mean(probs, axis=0), axis=-1) for p in probs])


def test_jsd_holds_a_clean_view_and_two_of_augmix_together():
    loss, views, kernel, after = stepped(JSD(), {"augmix": AugMix(operations=("solarize",))})
    clean, first, second = (np.asarray(view.inputs) for view in views)
    np.testing.assert_array_equal(clean, X)
    assert (
        min(np.abs(first - X).max(), np.abs(second - X).max(), np.abs(first - second).max()) > 0.1
    )
    js = divergence([softmax(logits_of(x, kernel), axis=-1) for x in (clean, first, second)])
    assert loss == pytest.approx(cross_entropy(X, kernel) + 12 * js, rel=1e-4)
    assert after.figures["jsd"].compute() == pytest.approx(js, rel=1e-4)
    assert after.metrics.compute()["loss"] == pytest.approx(cross_entropy(X, kernel), rel=1e-4)
    assert after.variables["batch_stats"]["mean"] == pytest.approx(
        2 * np.mean([clean, first, second]), rel=1e-4
    )


def test_jsd_adds_augmix_before_any_mixing():
    assert [*JSD().completed({"mixup": Mixup(), "other": None}, Context())] == [
        *("other", "augmix", "mixup")
    ]


def test_member_jsd_is_taken_across_the_members():
    loss, _, kernel, _ = stepped(MemberJSD(weight=3))
    js = divergence(softmax(logits_of(X, kernel), axis=-1).swapaxes(0, 1))
    assert loss == pytest.approx(cross_entropy(X, kernel) + 3 * js, rel=1e-4)
    with pytest.raises(InputError, match="sampler to tiled"):
        prepared({"objective.name": "member_jsd"})


def test_regmixup_adds_the_mixed_loss_to_the_clean_one_however_the_step_is_split():
    loss, (clean, mixed), kernel, after = stepped(RegMixup(weight=0.5))
    np.testing.assert_array_equal(clean.inputs, X)
    other = np.roll(X, -1, axis=0)
    lam = ((mixed.inputs - other) * (X - other)).sum((2, 3, 4)) / ((X - other) ** 2).sum((2, 3, 4))
    assert 0.5 <= lam.min() < lam.max() < 0.8
    targets = lam[..., None] * TARGETS + (1 - lam[..., None]) * np.roll(TARGETS, -1, axis=0)
    expected = cross_entropy(X, kernel) + 0.5 * cross_entropy(mixed.inputs, kernel, targets)
    assert loss == pytest.approx(expected, rel=1e-4)

    in_parts, _, _, other = stepped(RegMixup(weight=0.5), accumulate=3)
    assert in_parts == pytest.approx(expected, rel=1e-4)
    kernels = (state.variables["params"]["kernel"] for state in (after, other))
    np.testing.assert_allclose(*kernels, atol=1e-5)


def test_adversarial_training_with_fgsm():
    loss, (_, hard), kernel, _ = stepped(Adversarial(epsilon=0.2, clean_share=0.25))
    errors = softmax(logits_of(X, kernel), axis=-1) - TARGETS
    expected = X + 0.1 * np.sign(np.einsum("bkc,kdc->bkd", errors, kernel)).reshape(X.shape)
    np.testing.assert_allclose(hard.inputs, expected.clip(0, 1), atol=1e-6)
    mixture = 0.25 * cross_entropy(X, kernel) + 0.75 * cross_entropy(hard.inputs, kernel)
    assert loss == pytest.approx(mixture, rel=1e-4)

    stronger, (harder,), _, _ = stepped(Adversarial(epsilon=0.2, clean_share=0, steps=20))
    assert np.abs(harder.inputs - X).max() == pytest.approx(0.1, abs=1e-6)
    assert stronger > cross_entropy(hard.inputs, kernel)


def test_pgd_finds_a_peak_inside_its_ball_that_fgsm_steps_over():
    def found(steps):
        return attacked(lambda x: -jnp.abs(x - jnp.array([0.3, 5])).sum(), jnp.zeros(2), 1, steps)

    np.testing.assert_allclose([found(1), found(100)], [[1, 1], [0.3, 1]], atol=0.03)


def test_distillation_follows_the_teachers_own_predictions(tiny_run):
    keys = {"teacher": str(tiny_run.workdir), "temperature": 2, "label_share": 0.25}
    loss, _, kernel, _ = stepped(Distil.in_context(Context(open_run=ensmix.load_run), **keys))
    taught = tiny_run.predictor(jax.random.key(0), X.reshape(-1, 8, 8, 1)).log_probs
    soft = (softmax(x / 2, axis=-1) for x in (np.reshape(taught, (6, 2, 10)), logits_of(X, kernel)))
    expected = 0.25 * cross_entropy(X, kernel) + 0.75 * 4 * entropy(*soft, axis=-1).mean()
    assert loss == pytest.approx(expected, rel=1e-4)
    with pytest.raises(InputError, match="other classes"):
        prepared(
            {"objective.name": "distil", "objective.teacher": keys["teacher"]}
            | {"data.in_domain_classes": 3}
        )


@dataclasses.dataclass(frozen=True, kw_only=True)
class Probing(Objective):
    fault: str = ""

    def __call__(self, batch, model):
        if self.fault == "no pass":
            return model.predict(batch.inputs).sum(), {}
        logits, features = model(batch)
        if self.fault:
            return model.criterion(logits, batch), {}
        model(batch.replace(inputs=batch.inputs * jnp.nan))  # A later pass must leave no trace.
        figures = {
            "same": jnp.abs(model.head(features) - logits).max(),
            "other": jnp.abs(model.head(features + 1) - logits).max(),
            "again": jnp.abs(model.view().inputs - batch.inputs).max(),
            "fresh": jnp.abs(model.view(redraw=Augmentation).inputs - batch.inputs).max(),
        }
        return model.loss(logits, batch), figures


PROBING = {"objective.name": f"{__name__}:Probing"}


@pytest.mark.parametrize("ensemble", ["batch_ensemble", "deep", "mimo"])
def test_an_objective_reaches_the_head_and_further_views(ensemble):
    setup, _ = prepared(PROBING | {"ensemble.name": ensemble})
    state, _ = jax.jit(setup.trainer.step)(setup.initial_state(), EXAMPLES)
    found = {name: float(mean.compute()) for name, mean in state.figures.items()}
    assert max(found["same"], found["again"]) < 1e-5 < 0.1 < min(found["other"], found["fresh"])
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(state.variables))


@pytest.mark.parametrize(
    ("fault", "message"), [("no pass", "no training pass"), ("rows", "one num")]
)
def test_an_objective_that_breaks_the_contract_is_told_how(fault, message):
    with pytest.raises(InputError, match=message):
        prepared(PROBING | {"objective.fault": fault})


def keys_of(name, teacher):
    own = {"objective.teacher": str(teacher.workdir)} if name == "distil" else {}
    return {"objective.name": name, "ensemble.sampler": "tiled"} | own


def quick_or_slow(cases, quick):
    return [pytest.param(*case, marks=[] if case in quick else pytest.mark.slow) for case in cases]


PAIRS = [(o, e) for o in built_in("objective") for e in built_in("ensemble")]


@pytest.mark.parametrize(("name", "ensemble"), quick_or_slow(PAIRS, PAIRS[::7]))
def test_every_objective_works_with_every_ensemble_in_several_passes(name, ensemble, tiny_run):
    data, teacher = {}, tiny_run
    if ensemble == "by_part":  # Its members share out the last axis, and digits have one channel.
        write_photos("photos")
        data = {"data.name": "photos", "data.path": "photos", "data.size": 8}
        teacher = train_tiny("teacher", data) if name == "distil" else teacher
    changes = keys_of(name, teacher) | data | {"ensemble.name": ensemble, "train.accumulate": 2}
    changes |= (
        {"ensemble.size": 1, "objective.name": name.removeprefix("member_")}
        if ensemble == "single"
        else {}
    )
    setup, _ = prepared(changes)
    state = setup.trainer.abstract_state
    after, _ = jax.eval_shape(setup.trainer.step, state, setup.abstract_examples)
    assert jax.tree.map(np.shape, after) == jax.tree.map(np.shape, state)


@pytest.mark.parametrize(
    "name", quick_or_slow([(name,) for name in built_in("objective")], [("distil",)])
)
def test_a_run_resumes_on_eight_devices_with_its_figures(name, tiny_run):
    changes = keys_of(name, tiny_run) | {"train.epochs": 2, "augment.chain": "crop_flip"}
    changes |= {"optimizer.learning_rate": 0.02}
    whole = train_tiny("whole", changes)
    with stopping_at(2), pytest.raises(ensmix.PreemptedError):
        train_tiny("run", changes)
    resumed = train_tiny("run", changes | {"runtime.devices": 8})
    assert_same_run(resumed, whole, tolerance=2e-3)
    assert resumed.history[0]["train"] == pytest.approx(whole.history[0]["train"], abs=0.01)
    assert len(whole.history[0]["train"]) == 2 + (name != "supervised")
    ensmix.export("run", "model")
    assert str(tiny_run.workdir) not in Path("model/config.json").read_text()
