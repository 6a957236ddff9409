"""The train state, and the `Trainer` whose step is compiled."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from clu import metrics
from flax import struct, traverse_util
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, UInt32

from ensmix.augment.chain import Chain, ChainState
from ensmix.averaging import Averaging
from ensmix.core.dataset import Preprocess, to_float
from ensmix.core.model import Model, initial_variables
from ensmix.core.types import Batch, Examples, Problem, PyTree
from ensmix.ensembles import Ensemble
from ensmix.losses import Loss
from ensmix.optim import Optimizer, Schedule
from ensmix.training.packing import barrier_small_gradients, pack, unpack

_PACKED = ("variables", "optimizer", "average")
Keys = dict[str, PRNGKeyArray]
EpochMetrics = metrics.Collection.create(
    loss=metrics.Average.from_output("loss"), accuracy=metrics.Average.from_output("correct")
)


class TrainState(struct.PyTreeNode):
    """Everything that changes in training. Random keys derive from `seed` and `step` alone."""

    seed: UInt32[Array, ""]
    step: Int[Array, ""]
    variables: dict[str, PyTree]
    optimizer: optax.OptState
    augment: ChainState
    metrics: metrics.Collection
    average: dict[str, PyTree] | None = None
    """The running average of `variables`, if the experiment keeps one."""

    def packed(self) -> "PackedState":
        arrays: dict[str, Any] = {name: pack(getattr(self, name)) for name in _PACKED}
        return PackedState(**vars(self) | arrays)


class PackedState(TrainState):
    """The state as it travels between steps. Each of its `_PACKED` fields is a few arrays."""


class EpochSummary(NamedTuple):
    is_finite: Bool[Array, ""]
    """Whether every weight and statistic is finite."""
    learning_rate: Float[Array, ""]
    train: dict[str, Float[Array, ""]]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Trainer:
    """The pure functions of training, `init` and `step`, with the components that they use."""

    ensemble: Ensemble
    augmentation: Chain
    loss: Loss
    optimizer: Optimizer
    schedule: Schedule
    preprocess: Preprocess
    problem: Problem
    total_steps: int
    accumulate: int = 1
    """The passes that a step is split into."""
    averaging: Averaging | None = None

    def init(self, seed: UInt32[Array, ""]) -> TrainState:
        variables = initial_variables(self.ensemble, jax.random.key(seed), self.problem.input_shape)
        return TrainState(
            seed=seed,
            step=jnp.zeros((), jnp.int32),
            variables=variables,
            optimizer=self._transformation(variables["params"]).init(variables["params"]),
            augment=self.augmentation.init(self.problem),
            metrics=EpochMetrics.empty(),
            average=optax.tree.zeros_like(variables) if self.averaging else None,
        )

    def step(
        self, state: TrainState, examples: Examples, is_sharded: bool = False
    ) -> tuple[TrainState, Float[Array, ""]]:
        """Returns the state after one update, and the loss before it."""
        batch, keys = self._draw_batch(state, state.step, examples)

        params = state.variables["params"]
        differentiate = self._one_pass if self.accumulate == 1 else self._several_passes
        loss, logits, updated, grads = differentiate(state.variables, batch, keys)
        grads = barrier_small_gradients(grads) if is_sharded else grads
        updates, optimizer = self._transformation(params).update(grads, state.optimizer, params)

        seen = EpochMetrics.single_from_model_output(
            loss=optax.softmax_cross_entropy(logits, batch.targets),
            correct=logits.argmax(axis=-1) == batch.labels,
            mask=batch.mask,
        )
        state = state.replace(
            step=state.step + 1,
            variables={**updated, "params": optax.apply_updates(params, updates)},
            optimizer=optimizer,
            augment=self.augmentation.observe(state.augment, batch, logits),
            metrics=state.metrics.merge(seen),
        )
        if self.averaging:
            own = state.average, state.variables, state.step, self.total_steps
            state = state.replace(average=self.averaging.update(*own))
        return state, loss

    def packed_step(
        self, state: PackedState, examples: Examples, is_sharded: bool = False
    ) -> tuple[PackedState, Array]:
        stepped, loss = self.step(self.unpacked(state), examples, is_sharded)
        return stepped.packed(), loss

    def unpacked(self, state: PackedState) -> TrainState:
        trees = {f: unpack(getattr(state, f), getattr(self.abstract_state, f)) for f in _PACKED}
        return TrainState(**vars(state) | trees)

    def packed_model(self, state: PackedState) -> Model:
        """Returns the model as `model` does, and leaves the rest of the state packed."""
        return self.model(
            state.replace(variables=unpack(state.variables, self.abstract_state.variables))
        )

    @property
    def abstract_packed_state(self) -> PackedState:
        return jax.eval_shape(TrainState.packed, self.abstract_state)

    @functools.cached_property
    def abstract_state(self) -> TrainState:
        return jax.eval_shape(self.init, np.uint32(0))

    def epoch_summary(self, state: PackedState) -> tuple[EpochSummary, metrics.Collection]:
        """Returns the summary of an epoch, and empty metrics for the next."""
        finite = [jnp.isfinite(array).all() for array in jax.tree.leaves(state.variables)]
        summary = EpochSummary(
            is_finite=jnp.array(finite).all(),
            learning_rate=self.learning_rate(state.step - 1),
            train=state.metrics.compute(),
        )
        return summary, optax.tree.zeros_like(state.metrics)

    def update_batch_stats(
        self, state: TrainState, examples: Examples, step: Int[Array, ""]
    ) -> TrainState:
        """Updates the average's batch norm statistics on the augmented batch of `step`."""
        assert state.average is not None
        batch, keys = self._draw_batch(state, step, examples)
        inputs = self.preprocess(batch.inputs[:: self.accumulate])
        _, updated = self.ensemble.apply(
            state.average, inputs, train=True, rngs=keys, mutable="batch_stats"
        )
        return state.replace(average={**state.average, **updated})

    def augmented(self, state: ChainState, key: PRNGKeyArray, examples: Examples) -> Batch:
        batch = Batch(
            inputs=to_float(examples.inputs),
            targets=jax.nn.one_hot(examples.labels, self.ensemble.num_outputs),
            labels=examples.labels,
            index=examples.index,
            group=examples.group,
            mask=jnp.ones_like(examples.labels, bool),
        )
        return self.augmentation.apply(state, key, batch)

    def learning_rate(self, step: jax.typing.ArrayLike) -> Float[Array, ""]:
        # Taken at the middle of the step, so that neither the first nor the last has rate 0.
        progress = (jnp.asarray(step, jnp.float32) + 0.5) / self.total_steps
        return self.optimizer.learning_rate * self.schedule(progress)

    def model(self, state: TrainState) -> Model:
        """Returns the model with the weights that train, and not their average."""
        return Model(state.variables, self.ensemble, self.preprocess, self.problem.num_classes)

    def final_variables(self, state: TrainState) -> PyTree:
        """Returns the variables that a run predicts with, if it ends in `state`."""
        is_averaged = self.averaging and self.averaging.use == "average"
        return state.average if is_averaged else state.variables

    def _draw_batch(self, state: TrainState, step: Array, examples: Examples) -> tuple[Batch, Keys]:
        """Returns the batch as the model sees it in that step, and the model's random keys."""
        key = jax.random.fold_in(jax.random.key(state.seed), step)
        augment_key, dropout_key, sample_key = jax.random.split(key, 3)
        batch = self.augmented(state.augment, augment_key, examples)
        return batch, {"dropout": dropout_key, "sample": sample_key}

    def _one_pass(self, variables: PyTree, batch: Batch, keys: Keys) -> tuple[PyTree, ...]:
        """Returns the loss, the logits, the updated statistics and the gradients."""
        (loss, (logits, updated)), grads = jax.value_and_grad(self._loss, has_aux=True)(
            variables["params"], variables, batch, keys
        )
        return loss, logits, updated, grads

    def _several_passes(self, variables: PyTree, batch: Batch, keys: Keys) -> tuple[PyTree, ...]:
        """Runs n passes. Pass i takes rows i, i + n, ..., so that each has some on every device."""
        passes, params = self.accumulate, variables["params"]

        def add_pass(carry: PyTree, part: PyTree) -> tuple[PyTree, PyTree]:
            statistics, total = carry
            loss, logits, updated, grads = self._one_pass({**statistics, "params": params}, *part)
            return (updated, optax.tree.add_scale(total, 1 / passes, grads)), (loss, logits)

        parts = jax.tree.map(lambda x: x.reshape(-1, passes, *x.shape[1:]).swapaxes(0, 1), batch)
        part_keys = {name: jax.random.split(key, passes) for name, key in keys.items()}
        statistics = {name: value for name, value in variables.items() if name != "params"}
        (updated, grads), (losses, logits) = jax.lax.scan(
            add_pass, (statistics, optax.tree.zeros_like(params)), (parts, part_keys)
        )
        return losses.mean(), jax.lax.collapse(logits.swapaxes(0, 1), 0, 2), updated, grads

    def _loss(
        self, params: PyTree, variables: PyTree, batch: Batch, keys: Keys
    ) -> tuple[Array, tuple[Array, dict[str, PyTree]]]:
        logits, updated = self.ensemble.apply(
            {**variables, "params": params},
            self.preprocess(batch.inputs),
            train=True,
            rngs=keys,
            mutable=[*(variables.keys() - {"params"}), "losses"],
        )
        updated = dict(updated)
        sown = sum(jnp.sum(term) for term in jax.tree.leaves(updated.pop("losses", {})))
        return self.ensemble.loss(params, logits, batch, criterion=self.loss.checked) + sown, (
            logits,
            updated,
        )

    def _transformation(self, params: PyTree) -> optax.GradientTransformation:
        paths = traverse_util.flatten_dict(params)
        roles = traverse_util.unflatten_dict({path: self.ensemble.role(path) for path in paths})
        return self.optimizer.build(self.learning_rate, roles)
