"""The contracts of a predictor, of a wrapper around one, and of a calibrator."""

import abc
import dataclasses
import math
from collections.abc import Iterator
from typing import Any, ClassVar, Protocol

import flax.linen as nn
import jax
import numpy as np
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray

from ensmix.core.component import Component, Derived
from ensmix.core.dataset import DatasetInfo, Split
from ensmix.core.model import Model
from ensmix.core.types import Prediction
from ensmix.metrics.safeguards import Safeguards

State = dict[str, Any]


class FittingData(Protocol):
    """What a predictor may learn from. The test split is not on offer."""

    def split(self, name: str) -> Split:
        """Returns the split "train", "validation" or "calibration"."""

    def predict(self, predictor: "FittedPredictor", split: Split) -> Prediction:
        """Runs a predictor from `Predictor.bind` on a whole split, and returns NumPy arrays."""

    def features(self, model: Model, split: Split) -> np.ndarray:
        """Returns `model.features` of a whole split."""

    def embeddings(self, model: Model, split: Split) -> np.ndarray:
        """Returns `model.embedding` of a whole split."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Predictor(Component, abc.ABC):
    """Makes predictions with a trained model. Only `predict` is required. For example:

    def predict(self, model, state, key, inputs):
        members = jax.nn.log_softmax(model.logits(inputs))
        return Prediction(log_probs=members[:, 0], members=members)
    """

    needs_validation: ClassVar[bool] = False
    takes_vectors: ClassVar[bool] = False
    """Whether it hands its inputs on unchanged, so that an encoder's cached vectors will do."""
    keeps_examples: ClassVar[bool] = False
    """Whether its state holds training examples, so that a user's own must not be exported."""

    def check(self, ensemble: nn.Module, data: DatasetInfo) -> None:
        """Raises an `InputError` if it cannot work for such a run. Called before training."""
        return

    def prepare(self, model: Model, data: FittingData) -> State:
        """Returns what `predict` needs beside the model, as nested dictionaries of arrays.

        It is stored with the run, which can then predict without its data set.
        """
        return {}

    @abc.abstractmethod
    def predict(
        self, model: Model, state: State, key: PRNGKeyArray, inputs: Float[Array, "B ..."]
    ) -> Prediction:
        """Predicts a batch. It runs under `jax.jit`, and should be differentiable in `inputs`.

        Every batch gets the same key. Let all rows share what is drawn from it, and a prediction
        will not depend on the batch that it is in.
        """

    def known_to_attackers(self, state: State) -> State:
        """Returns the state from which an adversary takes gradients: by default, the real one."""
        return state

    def num_members(self, ensemble: nn.Module) -> int:
        """Returns S, the number of predictions that it gives beside their mean."""
        return ensemble.size

    @property
    def passes(self) -> int:
        """How many times an input goes through the model. Batches shrink to match."""
        return 1

    def bind(self, model: Model, state: State) -> "FittedPredictor":
        """Binds `predict` to its state, as a pytree, so that new weights need no recompiling."""
        return FittedPredictor(model, state, self)

    def parts(self) -> Iterator["Predictor"]:
        """Yields this predictor, and any inside it."""
        yield self


@dataclasses.dataclass(frozen=True, kw_only=True)
class Wrapper(Predictor):
    """A predictor around another, which both the config and the state hold under `inner`."""

    inner: Derived[Predictor]

    def check(self, ensemble: nn.Module, data: DatasetInfo) -> None:
        self.inner.check(ensemble, data)

    def num_members(self, ensemble: nn.Module) -> int:
        return self.inner.num_members(ensemble)

    def prepare(self, model: Model, data: FittingData) -> State:
        return {"inner": self.inner.prepare(model, data)}

    def known_to_attackers(self, state: State) -> State:
        return state | {"inner": self.inner.known_to_attackers(state["inner"])}

    @property
    def passes(self) -> int:
        return self.inner.passes

    def parts(self) -> Iterator[Predictor]:
        yield self
        yield from self.inner.parts()

    def on_variants(
        self, model: Model, state: State, key: PRNGKeyArray, variants: Float[Array, "B S ..."]
    ) -> Prediction:
        """Runs the inner predictor on S variants of each input in one pass, as `[B, S, ...]`."""
        inner = self.inner.predict(model, state["inner"], key, jax.lax.collapse(variants, 0, 2))
        return jax.tree.map(lambda x: x.reshape(*variants.shape[:2], *x.shape[1:]), inner)


class FittedPredictor(struct.PyTreeNode):
    """A predictor that is ready to be called."""

    model: Model
    state: State
    predictor: Predictor = struct.field(pytree_node=False)

    def __call__(self, key: PRNGKeyArray, inputs: Float[Array, "B ..."]) -> Prediction:
        return self.predictor.predict(self.model, self.state, key, inputs)

    @property
    def safeguards(self) -> Safeguards | None:
        """Its thresholds for prediction sets and referral, if it was calibrated for those."""
        return Safeguards.from_state(self.state)


def mean_of(members: Float[Array, "B S C"], scores: dict[str, Float[Array, "B S"]]) -> Prediction:
    """Averages S predictions, which are given as log-probabilities, and their scores."""
    return Prediction(
        log_probs=jax.nn.logsumexp(members, axis=1) - math.log(members.shape[1]),
        members=members,
        scores={name: values.mean(axis=1) for name, values in scores.items()},
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class Calibrator(Wrapper):
    """Sees only predictions, never the model, so it can be fitted again on any labelled data."""

    takes_vectors = True
    fitted_on: ClassVar[str]
    """The split that a run fits it on."""

    @abc.abstractmethod
    def fit(self, predictions: Prediction, held_out: Split) -> State:
        """Learns from the predictions for `held_out`, scores included. Runs on the host."""

    @abc.abstractmethod
    def apply(self, state: State, predictions: Prediction) -> Prediction:
        """Corrects a batch of predictions. Runs under `jax.jit`."""

    def after(self, inner: FittedPredictor, data: FittingData, held_out: Split) -> State:
        """Fits this stage after a predictor that is already fitted, and returns the state."""
        return {"inner": inner.state} | self.fit(data.predict(inner, held_out), held_out)

    def prepare(self, model: Model, data: FittingData) -> State:
        inner = self.inner.bind(model, self.inner.prepare(model, data))
        return self.after(inner, data, data.split(self.fitted_on))

    def predict(
        self, model: Model, state: State, key: PRNGKeyArray, inputs: Float[Array, "B ..."]
    ) -> Prediction:
        return self.apply(state, self.inner.predict(model, state["inner"], key, inputs))


def uncalibrated(bound: FittedPredictor) -> FittedPredictor:
    """Returns the predictor without its last stage, if that is a calibrator."""
    if isinstance(bound.predictor, Calibrator):
        return bound.predictor.inner.bind(bound.model, bound.state["inner"])
    return bound
