"""The train state, and the `Trainer` whose step is compiled."""

import dataclasses
import functools
from collections.abc import Callable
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
from ensmix.objectives import Learner, Objective
from ensmix.objectives.base import Figures, Supervised
from ensmix.optim import Optimizer, Schedule
from ensmix.training.packing import barrier_small_gradients, pack, unpack

_PACKED = ("variables", "optimizer", "average")
Keys = dict[str, PRNGKeyArray]
Draw = Callable[..., Batch]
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
    loaded: PyTree = None
    """The objective's fixed arrays. As constants of the step, they would be compiled into it."""
    figures: dict[str, metrics.Average] | None = None
    """This epoch's means of what the objective logs."""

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


class _Pass(NamedTuple):
    loss: Float[Array, ""]
    figures: Figures
    batch: Batch
    """The batch that the logits are for."""
    logits: Float[Array, "B K C"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Trainer:
    """The pure functions of training, `init` and `step`, with the components that they use."""

    ensemble: Ensemble
    augmentation: Chain
    loss: Loss
    objective: Objective = dataclasses.field(default_factory=Supervised)
    optimizer: Optimizer
    schedule: Schedule
    preprocess: Preprocess
    problem: Problem
    total_steps: int
    accumulate: int = 1
    """The passes that a step is split into."""
    averaging: Averaging | None = None

    def init(self, seed: UInt32[Array, ""], loaded: PyTree = None) -> TrainState:
        """`loaded` is what the objective's `load` returns."""
        variables = initial_variables(self.ensemble, jax.random.key(seed), self.problem.input_shape)
        state = TrainState(
            seed=seed,
            step=jnp.zeros((), jnp.int32),
            variables=variables,
            optimizer=self._transformation(variables["params"]).init(variables["params"]),
            augment=self.augmentation.init(self.problem),
            metrics=EpochMetrics.empty(),
            average=optax.tree.zeros_like(variables) if self.averaging else None,
            loaded=loaded,
        )
        figures = {name: metrics.Average.empty() for name in self._logged_names(state)}
        return state.replace(figures=figures or None)

    def step(
        self, state: TrainState, examples: Examples, is_sharded: bool = False
    ) -> tuple[TrainState, Float[Array, ""]]:
        """Returns the state after one update, and the loss before it."""
        params = state.variables["params"]
        differentiate = self._one_pass if self.accumulate == 1 else self._several_passes
        (loss, figures, batch, logits), updated, grads = differentiate(
            state, *self._prepare(state, state.step, examples)
        )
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
            figures=state.figures
            and {
                name: mean.merge(metrics.Average.from_model_output(figures[name]))
                for name, mean in state.figures.items()
            },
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
        return jax.eval_shape(self.init, np.uint32(0), self.objective.load())

    def epoch_summary(self, state: PackedState) -> tuple[EpochSummary, dict[str, PyTree]]:
        """Returns the summary of an epoch, and the state's fields that start afresh after it."""
        own = {name: mean.compute() for name, mean in (state.figures or {}).items()}
        finite = [jnp.isfinite(array).all() for array in jax.tree.leaves(state.variables)]
        summary = EpochSummary(
            is_finite=jnp.array(finite).all(),
            learning_rate=self.learning_rate(state.step - 1),
            train=own | state.metrics.compute(),
        )
        return summary, optax.tree.zeros_like({"metrics": state.metrics, "figures": state.figures})

    def update_batch_stats(
        self, state: TrainState, examples: Examples, step: Int[Array, ""]
    ) -> TrainState:
        """Updates the average's batch norm statistics, as the first pass of `step` would."""
        assert state.average is not None
        batch, draw, keys = self._prepare(state, step, examples)
        part = functools.partial(self._part, 0)
        _, (_, updated) = self._loss(
            state.average["params"],
            state.replace(variables=state.average),
            part(batch),
            lambda *view: part(draw(*view)),
            keys,
        )
        return state.replace(average={**state.average, "batch_stats": updated["batch_stats"]})

    def augmented(
        self, state: ChainState, key: PRNGKeyArray, examples: Examples, *view: Any
    ) -> Batch:
        """`view` has any further arguments of `Chain.apply`."""
        batch = Batch(
            inputs=to_float(examples.inputs),
            targets=jax.nn.one_hot(examples.labels, self.ensemble.num_outputs),
            labels=examples.labels,
            index=examples.index,
            group=examples.group,
            mask=jnp.ones_like(examples.labels, bool),
        )
        return self.augmentation.apply(state, key, batch, *view)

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

    def _prepare(
        self, state: TrainState, step: Array, examples: Examples
    ) -> tuple[Batch, Draw, Keys]:
        """Returns that step's augmented batch, a way to draw other views, and the model's keys."""
        key = jax.random.fold_in(jax.random.key(state.seed), step)
        augment_key, dropout_key, sample_key = jax.random.split(key, 3)
        draw = functools.partial(self.augmented, state.augment, augment_key, examples)
        return draw(), draw, {"dropout": dropout_key, "sample": sample_key}

    def _one_pass(
        self, state: TrainState, batch: Batch, draw: Draw, keys: Keys
    ) -> tuple[_Pass, PyTree, PyTree]:
        """Returns what the objective found, the updated statistics and the gradients."""
        differentiated = jax.grad(self._loss, has_aux=True)
        grads, (found, updated) = differentiated(
            state.variables["params"], state, batch, draw, keys
        )
        return found, updated, grads

    def _several_passes(
        self, state: TrainState, batch: Batch, draw: Draw, keys: Keys
    ) -> tuple[_Pass, PyTree, PyTree]:
        """Gives what `_one_pass` would, from `accumulate` smaller passes."""
        passes, params = self.accumulate, state.variables["params"]

        def add_pass(carry: PyTree, turn: PyTree) -> tuple[PyTree, _Pass]:
            (statistics, total), (number, own_keys) = carry, turn
            part = functools.partial(self._part, number)
            so_far = state.replace(variables={**statistics, "params": params})
            found, updated, grads = self._one_pass(
                so_far, part(batch), lambda *view: part(draw(*view)), own_keys
            )
            return (updated, optax.tree.add_scale(total, 1 / passes, grads)), found

        def join(x: Array) -> Array:
            return x.mean() if x.ndim == 1 else jax.lax.collapse(x.swapaxes(0, 1), 0, 2)

        turns = jnp.arange(passes), {name: jax.random.split(k, passes) for name, k in keys.items()}
        statistics = {name: value for name, value in state.variables.items() if name != "params"}
        (updated, grads), found = jax.lax.scan(
            add_pass, (statistics, optax.tree.zeros_like(params)), turns
        )
        return jax.tree.map(join, found), updated, grads

    def _part(self, number: int | Array, whole: Batch) -> Batch:
        """Pass i of n takes rows i, i + n, ..., so that each has some on every device."""
        return jax.tree.map(
            lambda x: x.reshape(-1, self.accumulate, *x.shape[1:])[:, number], whole
        )

    def _loss(
        self, params: PyTree, state: TrainState, batch: Batch, draw: Draw, keys: Keys
    ) -> tuple[Array, tuple[_Pass, dict[str, PyTree]]]:
        model = Learner(
            ensemble=self.ensemble,
            variables={**state.variables, "params": params},
            preprocess=self.preprocess,
            criterion=self.loss.checked,
            loaded=state.loaded,
            keys=keys,
            draw=draw,
        )
        loss, figures = self.objective.checked(batch, model)
        first = model.recorded()
        loss += first.sown_loss + self.ensemble.parameter_loss(params)
        return loss, (_Pass(loss, figures, first.batch, first.logits), first.statistics)

    def _logged_names(self, state: TrainState) -> list[str]:
        """Traces the objective once, to learn which figures it gives."""
        if type(self.objective) is Supervised:  # Tracing would delay the first step.
            return []
        numbers = jnp.zeros((2, self.problem.members), jnp.int32)
        inputs = jnp.zeros((*numbers.shape, *self.problem.input_shape))

        def figures() -> Figures:
            given = self._prepare(state, state.step, Examples(inputs, numbers, numbers, numbers))
            return self._loss(state.variables["params"], state, *given)[1][0].figures

        return [*jax.eval_shape(figures)]

    def _transformation(self, params: PyTree) -> optax.GradientTransformation:
        paths = traverse_util.flatten_dict(params)
        roles = traverse_util.unflatten_dict({path: self.ensemble.role(path) for path in paths})
        return self.optimizer.build(self.learning_rate, roles)
